"""How fast `search_tools` is among 5,000 tools, and how often it finds the right one in MetaTool."""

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
from pathlib import Path
from statistics import median

from . import servers
from .process import SERVER_CORE, Server, environment, pinned
from .rounds import Plan, table
from .workloads import call

TOOLS = 5_000
SEARCHES = 100
VERBS = ["list", "get", "create", "update", "delete", "archive", "restore", "export", "import", "merge"]
NOUNS = ["account", "invoice", "order", "customer", "ticket", "project", "message", "channel", "report", "budget"]
# Every description has the first of these, so every query matches every tool.
QUERIES = {"4 words": "record export customer invoice", "21 words": " ".join(["record", *VERBS, *NOUNS])}

Search = Callable[[str], list[str]]


@contextmanager
def searching(tools: dict[str, str]) -> Iterator[Search]:
    """A server of these tools, on stdio."""
    binary = str(servers.build("bench-tool-search"))
    with tempfile.TemporaryDirectory() as home:
        Path(home, "tools.json").write_text(json.dumps(tools))
        server = Server("Toolrack", [binary, "stdio"], {"TOOLS": str(Path(home, "tools.json"))})
        command, env = pinned(SERVER_CORE, server.command), environment(server, home)
        with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

            def search(query: str) -> list[str]:
                assert process.stdin and process.stdout
                process.stdin.write(call("search_tools", {"query": query}, "").body.encode() + b"\n")
                process.stdin.flush()
                text = json.loads(process.stdout.readline())["result"]["content"][0]["text"]
                return [] if text.startswith("No tool matches") else [tool["name"] for tool in json.loads(text)]

            yield search


def milliseconds(search: Search, query: str) -> float:
    began = time.perf_counter()
    if len(search(query)) != 5:
        raise RuntimeError(f"wrong answer for {query!r}")
    return (time.perf_counter() - began) * 1000


def speed(plan: Plan) -> None:
    words = random.Random(0)
    names = [f"{VERBS[n % len(VERBS)]}_{NOUNS[n // len(VERBS) % len(NOUNS)]}_{n}" for n in range(TOOLS)]
    tools = {name: " ".join(["Record", *words.choices(VERBS + NOUNS, k=30)]) for name in names}
    began = time.perf_counter()
    with searching(tools) as search:
        search(names[0])
        rows = [["From start to the first answer", f"{(time.perf_counter() - began) * 1000:.0f} ms"]]
        for name, query in QUERIES.items():
            times = [milliseconds(search, query) for _ in range(plan.rounds * SEARCHES)]
            rows.append([f"A search of {name}", f"{median(times):.2f} ms"])
    table(f"Tool search among {TOOLS:,} tools that all match", ["Measure", "Time"], rows)


def ranking(metatool: Path) -> None:
    def legal(name: str) -> str:
        return re.sub(r"[^\w-]", "_", name)

    described = json.loads((metatool / "dataset/plugin_des.json").read_text(encoding="utf-8"))
    with open(metatool / "dataset/data/all_clean_data.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    with searching({legal(name): description for name, description in described.items()}) as search:
        found = [(legal(row["Tool"]), search(row["Query"])) for row in rows]
    hits = [sum(right in names[:most] for right, names in found) for most in (1, 5)]
    cells = [f"{len(rows):,}", *(f"{count:,} ({count / len(rows):.1%})" for count in hits)]
    table("Tool search on MetaTool", ["Queries", "Right tool first", "In the first five"], [cells])


def tool_search(plan: Plan) -> None:
    """Tool search among 5,000 tools, and on MetaTool if BENCH_METATOOL names a checkout of it."""
    servers.build("bench-tool-search")
    speed(plan)
    if metatool := os.environ.get("BENCH_METATOOL"):
        ranking(Path(metatool))
    else:
        print("\nFor the ranking, set BENCH_METATOOL to a checkout of HowieHwong/MetaTool.")
