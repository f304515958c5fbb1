"""Has version 1 of the official Python client answer a question over HTTP.

python older_client.py CONFORMANCE_URL
"""

import asyncio
import sys

from mcp import ClientSession, types
from mcp.client.streamable_http import streamable_http_client


async def fill_in(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": "Ada"})


async def main(url: str) -> None:
    async with (
        streamable_http_client(url) as streams,
        ClientSession(streams[0], streams[1], elicitation_callback=fill_in) as session,
    ):
        await session.initialize()
        result = await session.call_tool("test_input_required_result_elicitation")
    assert result.content == [types.TextContent(type="text", text="Hello, Ada!")], result
    print("Python client 1.30 answered")


asyncio.run(main(sys.argv[1]))
