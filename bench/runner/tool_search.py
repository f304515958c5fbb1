"""How fast `search_tools` is, how often it finds the right tool in MetaTool, and how much a model must read."""

import csv
import json
import os
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from typing import Any

from . import servers, targets
from .process import SERVER_CORE, Server, environment, pinned, serving
from .rounds import Plan, table
from .workloads import LIST, Workload, call

TOOLS = 5_000
SEARCHES = 100
VERBS = ["list", "get", "create", "update", "delete", "archive", "restore", "export", "import", "merge"]
NOUNS = ["account", "invoice", "order", "customer", "ticket", "project", "message", "channel", "report", "budget"]
# Every description has the first of these, so every query matches every tool.
QUERIES = {"4 words": "record export customer invoice", "21 words": " ".join(["record", *VERBS, *NOUNS])}

EXAMPLES = 3
# The check of the gateway locks the versions of the reference servers.
REFERENCE_FOLDER = servers.BENCH.parent / ".ci/gateway"
REFERENCE_SERVERS = {"everything": ["stdio"], "filesystem": ["."], "memory": [], "sequential-thinking": []}
# A model wrote these, as steps of tasks for those servers. They measure the size of a reply, not its ranking.
REFERENCE_QUERIES = [
    "read a text file",
    "write a new file",
    "replace a line in a file",
    "list the files in a folder",
    "find files by name",
    "rename a file",
    "size and modification date of a file",
    "create a directory",
    "remember a fact about a person",
    "link two entities",
    "search the knowledge graph",
    "delete an observation",
    "add two numbers",
    "show environment variables",
    "think through a problem step by step",
    "run a long operation with progress",
]

Ask = Callable[[Workload], dict[str, Any]]
Search = Callable[[str], list[str]]
# Each name's description, and the requests of its examples.
Tools = dict[str, tuple[str, list[str]]]


@contextmanager
def on_stdio(server: Server) -> Iterator[Ask]:
    """Gives a function from a request to its result."""
    with tempfile.TemporaryDirectory() as home, open(Path(home, "log"), "w+") as log:
        command, env = pinned(SERVER_CORE, [*server.command, "stdio"]), environment(server, home)
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=env, cwd=home, stdin=pipe, stdout=pipe, stderr=log) as process:

            def ask(workload: Workload) -> dict[str, Any]:
                assert process.stdin and process.stdout
                process.stdin.write(workload.body.encode() + b"\n")
                process.stdin.flush()
                if not (reply := process.stdout.readline()):
                    raise RuntimeError(f"{server.name} has ended:\n{Path(log.name).read_text()}")
                return dict(json.loads(reply)["result"])

            yield ask
        if "embeddings API fails" in (logged := Path(log.name).read_text()):
            raise RuntimeError(f"some searches had no embeddings:\n{logged}")


def search_reply(ask: Ask, query: str) -> str:
    return str(ask(call("search_tools", {"query": query}, ""))["content"][0]["text"])


def names_in(reply: str) -> list[str]:
    return [] if reply.startswith("No tool matches") else [tool["name"] for tool in json.loads(reply)]


@contextmanager
def searching(tools: Tools, env: dict[str, str] | None = None) -> Iterator[Search]:
    """A server of these tools."""
    binary = str(servers.build("bench-tool-search"))
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(tools, file)
        file.flush()
        with on_stdio(Server("Toolrack", [binary], {"TOOLS": file.name} | (env or {}))) as ask:
            yield lambda query: names_in(search_reply(ask, query))


def milliseconds(search: Search, query: str) -> float:
    began = time.perf_counter()
    if len(search(query)) != 5:
        raise RuntimeError(f"wrong answer for {query!r}")
    return (time.perf_counter() - began) * 1000


def speed(plan: Plan) -> None:
    words = random.Random(0)
    names = [f"{VERBS[n % len(VERBS)]}_{NOUNS[n // len(VERBS) % len(NOUNS)]}_{n}" for n in range(TOOLS)]
    tools: Tools = {name: (" ".join(["Record", *words.choices(VERBS + NOUNS, k=30)]), []) for name in names}
    began = time.perf_counter()
    with searching(tools) as search:
        search(names[0])
        rows = [["From start to the first answer", f"{(time.perf_counter() - began) * 1000:.0f} ms"]]
        for name, query in QUERIES.items():
            times = [milliseconds(search, query) for _ in range(plan.rounds * SEARCHES)]
            rows.append([f"A search of {name}", f"{median(times):.2f} ms"])
    table(f"Tool search among {TOOLS:,} tools that all match", ["Measure", "Time"], rows)


def accuracy(search: Search, labelled: list[tuple[str, str]]) -> tuple[float, float]:
    """How often each query's tool comes first, and in the first five, in percent."""
    found = [(right, search(query)) for query, right in labelled]
    first, in_five = (100 * mean(right in names[:most] for right, names in found) for most in (1, 5))
    return first, in_five


def accuracy_with_embeddings(tools: Tools, labelled: list[tuple[str, str]]) -> tuple[float, float]:
    with serving(servers.embeddings(), on_one_core=False) as api:
        url = f"http://127.0.0.1:{api.port}/v1"
        with searching(tools, {"MCP_EMBEDDINGS_URL": url, "MCP_EMBEDDINGS_MODEL": "all-MiniLM-L6-v2"}) as search:
            # No tool has this word, so it matches only once all of them are embedded.
            deadline = time.monotonic() + 300
            while not search("zzyzx"):
                if time.monotonic() > deadline:
                    raise RuntimeError("the tools were not embedded")
                time.sleep(0.1)
            return accuracy(search, labelled)


def ranking(metatool: Path) -> None:
    def legal(name: str) -> str:
        return re.sub(r"[^\w-]", "_", name)

    described = json.loads((metatool / "dataset/plugin_des.json").read_text(encoding="utf-8"))
    plain: Tools = {legal(name): (description, []) for name, description in described.items()}
    with open(metatool / "dataset/data/all_clean_data.csv", newline="", encoding="utf-8") as file:
        labelled = [(row["Query"], legal(row["Tool"])) for row in csv.DictReader(file)]

    chance = random.Random(0)
    with_examples: Tools = {}
    for name, (description, _) in plain.items():
        own = sorted({query for query, right in labelled if right == name})
        with_examples[name] = (description, chance.sample(own, EXAMPLES))
    examples = {request for _, requests in with_examples.values() for request in requests}
    unseen = [(query, right) for query, right in labelled if query not in examples]

    with searching(plain) as search:
        by_words = accuracy(search, labelled)
    by_meaning = accuracy_with_embeddings(plain, labelled)
    with searching(with_examples) as search:
        by_examples = accuracy(search, unseen)
    rows = [
        [name, f"{len(queries):,}", *(f"{share:.1f}%" for share in shares)]
        for name, queries, shares in [
            ("Descriptions", labelled, by_words),
            ("Descriptions, with embeddings", labelled, by_meaning),
            (f"Descriptions and {EXAMPLES} examples", unseen, by_examples),
        ]
    ]
    table("Tool search on MetaTool", ["Tools", "Queries", "Right tool first", "In the first five"], rows)
    targets.MEANING_FIRST.report(by_meaning[0])
    targets.MEANING_IN_FIVE.report(by_meaning[1])
    targets.EXAMPLES_FIRST.report(by_examples[0])
    targets.EXAMPLES_IN_FIVE.report(by_examples[1])


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def reference_servers() -> dict[str, object]:
    """The gateway's entries for them."""
    if not (REFERENCE_FOLDER / "node_modules").exists():
        subprocess.run(["npm", "ci", "--silent", "--ignore-scripts"], cwd=REFERENCE_FOLDER, check=True)
    packages = REFERENCE_FOLDER / "node_modules/@modelcontextprotocol"
    return {
        name.replace("-", "_"): {"command": "node", "args": [str(packages / f"server-{name}/dist/index.js"), *more]}
        for name, more in REFERENCE_SERVERS.items()
    }


def sizes() -> None:
    entries = reference_servers()
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"mcpServers": entries}, file)
        file.flush()
        gateway = servers.product("Toolrack", env={"MCP_GATEWAY_FILE": file.name, "MCP_DOMAINS": ",".join(entries)})
        with on_stdio(gateway) as ask:
            listed = {tool["name"]: tool for tool in ask(LIST)["tools"]}
        with on_stdio(replace(gateway, env=gateway.env | {"MCP_TOOL_SEARCH": "true"})) as ask:
            replies = [search_reply(ask, query) for query in REFERENCE_QUERIES]
    # A reply with no match counts as it is on both sides.
    full = [compact([listed[name] for name in names]) if (names := names_in(reply)) else reply for reply in replies]
    reply_size, full_size = mean(map(len, replies)), mean(map(len, full))

    rows = [
        [f"A search's reply, among the {len(listed)} tools of the reference servers", f"{reply_size:,.0f}"],
        ["The full definitions of the same matches", f"{full_size:,.0f}"],
    ]
    table("What a model reads", ["Measure", "Characters"], rows)
    targets.SEARCH_REPLY.report(reply_size / full_size)


def tool_search(plan: Plan) -> None:
    """Tool search among 5,000 tools, the size of its replies, and MetaTool if BENCH_METATOOL names a checkout."""
    servers.build("bench-tool-search")
    speed(plan)
    sizes()
    if metatool := os.environ.get("BENCH_METATOOL"):
        ranking(Path(metatool))
    else:
        print("\nFor the ranking, set BENCH_METATOOL to a checkout of HowieHwong/MetaTool.")
