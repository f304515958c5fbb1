"""Two callers use the servers of sessions.json at once, and see nothing of each other's.

python check_sessions.py GATEWAY_URL DATA_DIR
"""

import asyncio
import json
import sys
from pathlib import Path

from callers import GRAPH, Caller
from check_gateway import eventually, text, wait_for_tool
from mcp import Client, types

DOCUMENT = "demo://resource/static/document/features.md"


async def branch(client: Client, name: str) -> list[str]:
    thought = {"thought": "Hm.", "thoughtNumber": 2, "totalThoughts": 2, "nextThoughtNeeded": False}
    said = await text(client, "thinking_sequentialthinking", {**thought, "branchFromThought": 1, "branchId": name})
    return list(json.loads(said)["branches"])


async def remember(client: Client, name: str) -> None:
    entity = {"name": name, "entityType": "secret", "observations": []}
    await text(client, "memory_create_entities", {"entities": [entity]})


async def use_all(client: Client, caller: Caller) -> None:
    _, _, environment, branches = await asyncio.gather(
        remember(client, caller.name),
        text(client, "files_write_file", {"path": f"{caller.folder}/own.txt", "content": caller.name}),
        text(client, "everything_get-env"),
        branch(client, caller.name),
    )
    assert json.loads(environment)["CALLER"] == caller.key
    assert branches == [caller.name]
    toggled = await text(client, "everything_toggle-simulated-logging")
    assert toggled.startswith("Started"), toggled

    async def has_log() -> bool:
        return any(isinstance(it, types.LoggingMessageNotification) for it in caller.heard)

    # Its level is random, and a 2025 client over HTTP gets no `debug` messages.
    if caller.era != "legacy":
        await eventually("a log message comes", has_log)


async def see_only_own(client: Client, caller: Caller, other: Caller) -> None:
    contents = (await client.read_resource(GRAPH)).contents[0]
    assert isinstance(contents, types.TextResourceContents), contents
    graph = json.loads(contents.text)
    assert [entity["name"] for entity in graph["entities"]] == [caller.name], graph
    assert await text(client, "files_read_text_file", {"path": f"{caller.folder}/own.txt"}) == caller.name
    for path in (other.folder / "own.txt", other.folder.with_suffix(".jsonl")):
        refused = await client.call_tool("files_read_text_file", {"path": str(path)})
        assert path.exists() and refused.is_error and "Access denied" in str(refused), refused
    assert await branch(client, "next") == [caller.name, "next"]


def updates(caller: Caller) -> list[str]:
    return [it.params.uri for it in caller.heard if isinstance(it, types.ResourceUpdatedNotification)]


async def hear_only_own(modern: Client, legacy: Client, legacy_caller: Caller) -> None:
    async def has_heard() -> bool:
        return bool(updates(legacy_caller))

    for uri in (GRAPH, DOCUMENT):
        await legacy.subscribe_resource(uri)
    async with modern.listen(resource_subscriptions=[GRAPH]) as changes:
        await remember(modern, "more")
        assert GRAPH in str(await anext(changes))
    # Had the other caller been told of that change, it would have come before this one.
    await text(legacy, "everything_toggle-subscriber-updates")
    await eventually("a 2025 client hears of a change", has_heard)
    assert set(updates(legacy_caller)) == {DOCUMENT}, legacy_caller.heard


async def main(gateway: str, data: str) -> None:
    cat, dan = Caller("cat", "auto", Path(data)), Caller("dan", "legacy", Path(data))
    async with cat.through(f"{gateway}/mcp") as modern, dan.through(f"{gateway}/mcp") as legacy:
        for tool in ("everything_echo", "files_write_file", "memory_read_graph", "thinking_sequentialthinking"):
            await wait_for_tool(modern, tool)
        await asyncio.gather(use_all(modern, cat), use_all(legacy, dan))
        await asyncio.gather(see_only_own(modern, cat, dan), see_only_own(legacy, dan, cat))
        await hear_only_own(modern, legacy, dan)
    print("two callers saw nothing of each other's")


asyncio.run(main(*sys.argv[1:]))
