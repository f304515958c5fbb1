"""Calls every upstream of mcp.json through the gateway, with the official Python client in both eras.

python check_gateway.py GATEWAY_URL PRISM_URL
"""

import asyncio
import http.client
import sys
from collections.abc import Awaitable, Callable

from mcp import Client, types

SERVERS = ["py_stdio", "py_http", "ts_stdio", "ts_http", "ts_2025"]
IDS = [1, 2]
OPERATIONS: dict[str, dict[str, object]] = {
    "shop_paths": {"simple": 1, "label": 2, "matrix": 3},
    "shop_queries": dict.fromkeys(["repeated", "commas", "pipes", "X-Ids"], IDS) | {"deep": {"from": 1, "to": 2}},
    "shop_json": {"from": 1, "to": 2, "note": None},
    "shop_form": {"name": "é & co", "count": 2},
    "shop_multipart": {"name": "Ada", "file": {"text": "Hello", "name": "a.txt"}},
    "pets_findPetsByStatus": {"status": ["sold", "pending"]},
    "pets_getPetById": {"petId": 7},
    "pets_uploadFile": {"petId": 7, "file": {"base64": "AAE="}},
    "pets_placeOrder": {"petId": 7, "shipDate": "2025-01-31T09:30:00Z", "complete": True},
    "pets_loginUser": {"username": "ada", "password": "a b&c"},
}


async def fill_in(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": "Ada"})


async def text(client: Client, tool: str, arguments: dict[str, object] | None = None) -> str:
    result = await client.call_tool(tool, arguments or {})
    block = result.content[0]
    assert isinstance(block, types.TextContent) and not result.is_error, (tool, block)
    return block.text


async def eventually(what: str, holds: Callable[[], Awaitable[bool]]) -> None:
    for _ in range(900):
        if await holds():
            return
        await asyncio.sleep(0.1)
    raise AssertionError(f"never so: {what}")


async def wait_for_tool(client: Client, name: str) -> None:
    async def is_listed() -> bool:
        return any(tool.name == name for tool in (await client.list_tools()).tools)

    await eventually(f"{name} is listed", is_listed)


async def check_server(client: Client, domain: str, era: str) -> None:
    await wait_for_tool(client, f"{domain}_add")
    added = await client.call_tool(f"{domain}_add", {"a": 2, "b": "3"})
    assert added.structured_content == {"sum": 5}, added

    steps: list[float] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        steps.append(progress)

    await client.call_tool(f"{domain}_count", {}, progress_callback=note)
    assert steps == [1, 2, 3], (domain, steps)

    assert await text(client, f"{domain}_greet") == "Hello Ada"

    prompt = await client.get_prompt(f"{domain}_review", {"topic": "this"})
    assert "'Review this'" in str(prompt.messages), prompt
    read = await client.read_resource(f"{domain.replace('_', '-')}://notes/one")
    assert "'Note one'" in str(read.contents), read

    async def last_wait_is(state: str) -> bool:
        return await text(client, f"{domain}_last_wait") == state

    waiting = asyncio.create_task(client.call_tool(f"{domain}_wait", {}))
    await eventually(f"{domain} waits", lambda: last_wait_is("started"))
    waiting.cancel()
    await eventually(f"{domain} is cancelled", lambda: last_wait_is("cancelled"))

    if domain in ("ts_stdio", "ts_2025"):
        await text(client, f"{domain}_grow", {"name": era})
        await wait_for_tool(client, f"{domain}_{era}")


def prism_status(url: str, query: str) -> int:
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    connection.request("GET", f"/queries?{query}", headers={"X-Api-Key": "any", "X-Ids": "1,2"})
    return connection.getresponse().status


async def main(gateway: str, prism: str) -> None:
    query = "repeated=1&repeated=2&commas=1,2&pipes=1%7C2"
    assert prism_status(prism, f"{query}&deep[from]=1&deep[to]=2") == 200
    assert prism_status(prism, f"{query}&from=1&to=2") == 422, "Prism must refuse a wrong style"

    for era in ("auto", "legacy"):
        async with Client(f"{gateway}/mcp", mode=era, elicitation_callback=fill_in) as client:
            for domain in SERVERS:
                await check_server(client, domain, era)
            for tool, arguments in OPERATIONS.items():
                await text(client, tool, arguments)
        print(f"{era}: {len(SERVERS)} servers and {len(OPERATIONS)} operations passed")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
