"""Asks three reference servers the same things directly and through the gateway, and compares the answers.

python check_answers.py GATEWAY_URL DATA_DIR
"""

import asyncio
import difflib
import json
import re
import shutil
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from callers import GRAPH, Caller
from check_gateway import wait_for_tool
from mcp import Client, MCPError, types

Json = Any
Calls = list[tuple[str, dict[str, object]]]

# These are compared only in the list of tools.
NOT_CALLED = {
    "gzip-file-as-resource": "It fetches from the network, so the entry excludes it.",
    "get-env": "It shows the environment, which check_sessions.py reads.",
    "toggle-simulated-logging": "It logs at random, so check_sessions.py calls it.",
    "toggle-subscriber-updates": "It starts a timer, so check_sessions.py calls it.",
}


def calls(domain: str, caller: Caller) -> Calls:
    name, folder = caller.name, caller.folder
    note, relation = f"{folder}/notes/{name}.txt", {"from": name, "to": "tea", "relationType": "likes"}
    entities = [{"name": it, "entityType": "thing", "observations": [f"of {name}"]} for it in (name, "tea")]
    by_domain: dict[str, Calls] = {
        "everything": [
            ("echo", {"message": f"{name} é\n`echo`"}),
            ("get-sum", {"a": 2, "b": 0.5}),
            ("get-annotated-message", {"messageType": "success", "includeImage": True}),
            ("get-resource-links", {"count": 3}),
            ("get-resource-reference", {"resourceType": "Text", "resourceId": 2}),
            ("get-structured-content", {"location": "Chicago"}),
            ("get-tiny-image", {}),
            ("trigger-long-running-operation", {"duration": 0.3, "steps": 3}),
            ("trigger-elicitation-request", {}),
            ("trigger-sampling-request", {"prompt": name}),
            # The client accepts without opening it.
            ("trigger-url-elicitation", {"url": "http://127.0.0.1/", "elicitationId": name}),
            ("simulate-research-query", {"topic": name, "ambiguous": True}),
        ],
        "files": [
            ("list_allowed_directories", {}),
            ("create_directory", {"path": f"{folder}/notes"}),
            ("write_file", {"path": note, "content": f"one\n{name}\n"}),
            ("edit_file", {"path": note, "edits": [{"oldText": "one", "newText": "two"}]}),
            ("read_file", {"path": note}),
            ("read_text_file", {"path": note, "head": 1}),
            ("read_text_file", {"path": f"{caller.data}/outside.txt"}),
            ("read_multiple_files", {"paths": [note, f"{folder}/missing"]}),
            ("get_file_info", {"path": note}),
            ("move_file", {"source": note, "destination": f"{folder}/a.png"}),
            ("read_media_file", {"path": f"{folder}/a.png"}),
            ("list_directory", {"path": str(folder)}),
            ("list_directory_with_sizes", {"path": f"{folder}/notes"}),
            ("directory_tree", {"path": str(folder)}),
            ("search_files", {"path": str(folder), "pattern": "*.png"}),
        ],
        "memory": [
            ("create_entities", {"entities": entities}),
            ("create_relations", {"relations": [relation]}),
            ("add_observations", {"observations": [{"entityName": "tea", "contents": ["hot"]}]}),
            ("add_observations", {"observations": [{"entityName": "coffee", "contents": ["hot"]}]}),
            ("search_nodes", {"query": "hot"}),
            ("open_nodes", {"names": [name]}),
            ("delete_observations", {"deletions": [{"entityName": "tea", "observations": ["hot"]}]}),
            ("delete_relations", {"relations": [relation]}),
            ("delete_entities", {"entityNames": ["tea"]}),
            ("read_graph", {}),
        ],
    }
    return by_domain[domain]


async def answer(request: Awaitable[Any]) -> Json:
    try:
        result = await request
    except MCPError as error:
        return {"error": error.code}
    # The client's revision decides these, whichever server it speaks to.
    dumped = result.model_dump(
        mode="json", by_alias=True, exclude_none=True, exclude={"result_type", "ttl_ms", "cache_scope"}
    )
    dumped.get("_meta", {}).pop("io.modelcontextprotocol/serverInfo", None)
    text = json.dumps({key: value for key, value in dumped.items() if value != {}})
    return json.loads(re.sub(r"(created at |(?:created|modified|accessed): )(?:(?!\\n)[^\"])*", r"\1TIME", text))


async def answers(client: Client, domain: str, prefix: str, caller: Caller) -> Json:
    """All that one server says, with each list's items under the server's own names."""
    wanted = calls(domain, caller)
    for tool, _ in wanted:
        await wait_for_tool(client, prefix + tool)
    said: Json = {}
    for kind, key, request in [
        ("tools", "name", client.list_tools),
        ("prompts", "name", client.list_prompts),
        ("resources", "uri", client.list_resources),
        ("resourceTemplates", "uriTemplate", client.list_resource_templates),
    ]:
        for item in (await answer(request())).get(kind, []):
            said[f"{kind}: {item[key].removeprefix(prefix)}"] = item
    listed = {label.removeprefix("tools: ") for label in said if label.startswith("tools: ")}
    assert listed - set(NOT_CALLED) == {tool for tool, _ in wanted}, (domain, listed)
    said.pop("tools: gzip-file-as-resource", None)

    for number, (tool, arguments) in enumerate(wanted):
        result = await answer(client.call_tool(prefix + tool, arguments))
        said[f"call {number}: {tool}"] = result
    uris = [label.removeprefix("resources: ") for label in said if label.startswith("resources: ")]
    assert domain != "memory" or uris == [GRAPH]
    if domain == "everything":
        uris.append("demo://resource/dynamic/text/3")
        for prompt, values in [
            ("simple-prompt", {}),
            ("args-prompt", {"city": "Lima"}),
            ("completable-prompt", {"department": "Sales", "name": "Eve"}),
            ("resource-prompt", {"resourceType": "Text", "resourceId": "1"}),
        ]:
            said[f"get: {prompt}"] = await answer(client.get_prompt(prefix + prompt, values))
        reference = types.PromptReference(name=f"{prefix}completable-prompt")
        typed = {"name": "name", "value": ""}
        said["complete"] = await answer(client.complete(reference, typed, {"department": "Sales"}))
        said["questions"] = {str(it.get("message", "sampling")): it for it in caller.questions}
    for uri in uris:
        said[f"read: {uri}"] = await answer(client.read_resource(uri))
    return said


# Each function below is one way in which the gateway's answers may differ. It changes the direct answer
# into the gateway's, or checks the gateway's and takes it out of the comparison.


def names(label: str, direct: Json, through: Json, domain: str) -> None:
    """Names get the entry's prefix, so that two servers cannot clash. A resource's name becomes its title."""
    kind = label.split(":")[0]
    if kind in ("tools", "prompts"):
        direct["name"] = f"{domain}_{direct['name']}"
    elif kind in ("resources", "resourceTemplates"):
        direct.setdefault("title", direct["name"])
        direct["name"] = f"{domain}_" + re.sub(r"[^\w-]+", "_", direct["name"])


def defaults(label: str, direct: Json, through: Json, domain: str) -> None:
    """Lists are written as for our own tools: hints keep their meaning but not their spelling, the title is
    among the annotations too, for older clients, and a prompt has `arguments` even if there are none."""
    if label.startswith("tools: "):
        direct["annotations"]["title"] = direct["title"]
        for tool in (direct, through):
            is_read_only = tool["annotations"].get("readOnlyHint", False)
            implied = {"readOnlyHint": False, "destructiveHint": not is_read_only, "idempotentHint": is_read_only}
            tool["annotations"] = implied | tool["annotations"]
    elif label.startswith("prompts: "):
        direct.setdefault("arguments", [])


def failures(label: str, direct: Json, through: Json, domain: str) -> None:
    """A failed result starts with a code, as all of ours do, and has it in `_meta`."""
    if direct.get("isError") and "toolrack/error" in through.get("_meta", {}):
        direct["content"][0]["text"] = f"UPSTREAM_ERROR: {direct['content'][0]['text']}"
        del through["_meta"]


def tasks(label: str, direct: Json, through: Json, domain: str) -> None:
    """The gateway runs a 2025 task for its client. This client has no such tasks, so directly it is refused."""
    if label.startswith("tools: "):
        direct.pop("execution", None)
    elif label.endswith(": simulate-research-query"):
        assert direct["isError"] and "**Clarification**: historical" in through["content"][0]["text"], through
        direct.clear()
        through.clear()
    elif label == "questions":
        del through[next(message for message in through if message.startswith("The research query"))]


DIFFERENCES: list[Callable[[str, Json, Json, str], None]] = [names, defaults, failures, tasks]
DOMAINS = ["everything", "files", "memory"]


def compare(domain: str, direct: Json, through: Json, needed: set[str]) -> list[str]:
    for label in direct.keys() & through.keys():
        for difference in DIFFERENCES:
            before = json.dumps([direct[label], through[label]])
            difference(label, direct[label], through[label], domain)
            if json.dumps([direct[label], through[label]]) != before:
                needed.add(difference.__name__)
    if direct == through:
        return []
    texts = [json.dumps(it, indent=1, sort_keys=True).splitlines() for it in (direct, through)]
    return list(difflib.unified_diff(texts[0], texts[1], f"{domain} directly", "through the gateway", lineterm=""))


async def ask_directly(caller: Caller, domain: str) -> Json:
    async with caller.directly(domain) as client:
        return await answers(client, domain, "", caller)


async def ask_gateway(caller: Caller, domain: str, gateway: str) -> Json:
    async with caller.through(f"{gateway}/{domain}/mcp") as client:
        return await answers(client, domain, f"{domain}_", caller)


async def main(gateway: str, data: str) -> None:
    callers = [Caller("ada", "auto", Path(data)), Caller("bob", "legacy", Path(data))]
    pairs = [(caller, domain) for caller in callers for domain in DOMAINS]
    direct = [await ask_directly(caller, domain) for caller, domain in pairs]
    for caller in callers:
        shutil.rmtree(caller.folder)
        caller.folder.with_suffix(".jsonl").unlink()
        caller.questions.clear()
    # Each was alone with their servers before, so anything of the other's would now be a difference.
    through = await asyncio.gather(*(ask_gateway(caller, domain, gateway) for caller, domain in pairs))
    needed: set[str] = set()
    for (caller, domain), expected, got in zip(pairs, direct, through, strict=True):
        lines = compare(domain, expected, got, needed)
        assert not lines, "\n".join([f"for {caller.name}:", *lines])
    assert needed == {it.__name__ for it in DIFFERENCES}, f"only these differences are left: {needed}"
    print(f"{sum(map(len, direct))} answers differ only in {len(DIFFERENCES)} known ways")


asyncio.run(main(*sys.argv[1:]))
