"""Sends a file in and gets one back with the official Python client, in both eras, over HTTP and stdio.

FILES_KEY=... SCRATCH=... python files.py MCP_URL PROGRAM
"""

import asyncio
import os
import sys
import urllib.request
from pathlib import Path
from typing import Literal

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

Mode = Literal["auto", "legacy"]
MODES: list[Mode] = ["auto", "legacy"]
TABLE = b"tea,350\n" * 700_000
SCRATCH = Path(os.environ["SCRATCH"])


def transfer(url: str, body: bytes | None = None) -> bytes:
    """With no credentials, which a link does not need. It fails on an error's status."""
    with urllib.request.urlopen(urllib.request.Request(url, body, method="PUT" if body else "GET")) as response:
        return bytes(response.read())


async def joined(client: Client, file: object) -> bytes:
    counted = (await client.call_tool("count_lines", {"table": file})).content[0]
    assert isinstance(counted, types.TextContent) and counted.text == "prices.csv has 700000 lines.", counted
    link = (await client.call_tool("join_files", {"parts": [file, file], "name": "twice.csv"})).content[1]
    assert isinstance(link, types.ResourceLink) and link.name == "twice.csv", link
    return await asyncio.to_thread(transfer, str(link.uri))


async def over_http(url: str, mode: Mode) -> None:
    headers = {"Authorization": f"Bearer {os.environ['FILES_KEY']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        await client.list_tools()
        created = (await client.call_tool("create_upload", {"file_name": "prices.csv"})).structured_content
        await asyncio.to_thread(transfer, created["upload_url"], TABLE)
        assert await joined(client, created["file"]) == TABLE * 2


async def on_stdio(program: str, mode: Mode) -> None:
    project = SCRATCH / "python"
    project.mkdir(exist_ok=True)
    (project / "prices.csv").write_bytes(TABLE)

    async def roots(context: object) -> types.ListRootsResult:
        return types.ListRootsResult.model_validate({"roots": [{"uri": project.as_uri()}]})

    env = {"RUST_LOG": "error", "TMPDIR": str(SCRATCH)}
    server = StdioServerParameters(command=program, args=["stdio"], env=env, cwd=project)
    async with Client(server, mode=mode, list_roots_callback=roots) as client:
        file = {"download_url": (project / "prices.csv").as_uri(), "file_id": "prices"}
        assert await joined(client, file) == TABLE * 2


async def main(url: str, program: str) -> None:
    for mode in MODES:
        await over_http(url, mode)
        await on_stdio(program, mode)
    print("The Python client sends files and gets them back.")


asyncio.run(main(*sys.argv[1:]))
