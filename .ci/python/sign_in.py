"""Signs in with the official Python client. Prints the link for the browser, and then a tool's answer.

python sign_in.py ENDPOINT SERVICE [METADATA_DOCUMENT]
"""

import asyncio
import sys

from mcp import Client, types
from mcp.client.oauth import BrowserAuth, ServerSettings


async def print_link(url: str) -> None:
    print(url, flush=True)


async def main(endpoint: str, service: str, document: str | None = None) -> None:
    # The document lists this path, where the default has a hash of the issuer.
    listed = ServerSettings(redirect_uri="http://127.0.0.1:0/callback", allow_fixed_redirect_uri=True)
    auth = BrowserAuth(
        "Registered client",
        client_metadata_url=document,
        server_settings={endpoint: listed} if document else None,
        open_url=print_link,
    )
    async with Client(endpoint, auth=auth) as client:
        result = await client.call_tool("send_note", {"service": service, "note": ""})
    [content] = result.content
    assert not result.is_error and isinstance(content, types.TextContent), result
    print(content.text)


asyncio.run(main(*sys.argv[1:]))
