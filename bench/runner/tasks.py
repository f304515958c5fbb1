"""What tasks cost on each store, with many finished ones, and in a server that has none.

The task is the product's `deep_research` with an attachment, which it refuses before it sends anything.
"""

import json
import os
import socket
import sqlite3
import subprocess
import tempfile
import time
import urllib.request
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median

from . import servers
from .load import over_http, wrk
from .process import LOAD_CORE, Running, Server, pinned, serving
from .rounds import Plan, ratio, table
from .workloads import Workload, call

FINISHED = 10_000
EXTENSION: dict[str, object] = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
QUESTION = {"question": "Why is the sky blue?", "file_attachments": [{"path": "notes.txt"}]}
START = replace(call("deep_research", {"questions": [QUESTION]}, '"taskId"'), capabilities=EXTENSION)
RESULT = "File attachments are off"

# Polls a task that is known to be unfinished, and otherwise starts one.
SCRIPT = """
local waiting, threads = {{}}, {{}}
collected, wrong = 0, 0
function setup(thread) table.insert(threads, thread) end
function request()
  local id = table.remove(waiting, 1)
  if not id then return wrk.format("POST", nil, {start_headers}, {start}) end
  local headers = {get_headers}
  headers["Mcp-Name"] = id
  return wrk.format("POST", nil, headers, (string.gsub({get}, "TASK", id)))
end
function response(status, headers, body)
  local id = body:match('"taskId":"([^"]+)"')
  if id and body:find({result}, 1, true) then collected = collected + 1
  elseif id and not body:find('"failed"', 1, true) then table.insert(waiting, id)
  else wrong = wrong + 1 end
end
function done(summary)
  io.write(string.format("\\n[%d, %d, %d]", threads[1]:get("collected"), threads[1]:get("wrong"), summary.duration))
end
"""


def get(task_id: str, expected: str = RESULT) -> Workload:
    return Workload("tasks/get", {"taskId": task_id}, expected, {"Mcp-Name": task_id}, EXTENSION)


def start_and_collect(
    running: Running, seconds: int, start: Workload = START, result: str = RESULT
) -> tuple[int, float]:
    """How many tasks 32 connections finished, and in how many seconds."""
    poll = get("TASK")
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        texts = {"start": start.body, "get": poll.body, "result": result}
        quoted = {name: json.dumps(text) for name, text in texts.items()}
        script.write(SCRIPT.format(start_headers=start.lua_headers, get_headers=poll.lua_headers, **quoted))
        script.flush()
        url = f"http://127.0.0.1:{running.port}/mcp"
        command = ["wrk", "-t1", "-c32", f"-d{seconds}s", "--timeout", "30s", "-s", script.name, url]
        output = subprocess.check_output(pinned(LOAD_CORE, command), text=True)
    collected, wrong, microseconds = json.loads(output.splitlines()[-1])
    if wrong or not collected:
        raise RuntimeError(f"wrong answers under load:\n{output}")
    return collected, microseconds / 1e6


def finish_one(running: Running, start: Workload = START, result: str = RESULT) -> Workload:
    """Runs a task to its end, and returns the request for it."""
    request = urllib.request.Request(f"http://127.0.0.1:{running.port}/mcp", start.body.encode(), start.headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        poll = get(json.load(response)["result"]["taskId"], result)
    time.sleep(1)
    running.ask(poll)
    return poll


def per_second(server: Server, seconds: int, start: Workload = START, result: str = RESULT) -> float:
    with serving(server) as running:
        finish_one(running, start, result)
        collected, elapsed = start_and_collect(running, seconds, start, result)
    return collected / elapsed


def researcher(name: str, store: str, openrouter: socket.socket) -> Server:
    env = {
        "MCP_STORE_URL": store,
        "MCP_MAX_TASKS_PER_CALLER": "500",
        "OPENROUTER_API_KEY": "never-sent-anywhere",
        "OPENROUTER_BASE_URL": f"http://127.0.0.1:{openrouter.getsockname()[1]}",
    }
    return servers.product(name, "--domains", "search", env=env)


def on_each_store(plan: Plan, openrouter: socket.socket) -> None:
    stores = {"memory": "memory:", "SQLite": "sqlite://store.db", "Postgres": os.environ.get("BENCH_POSTGRES_URL")}
    subjects = [researcher(f"Toolrack, {name}", url, openrouter) for name, url in stores.items() if url]
    subjects.append(replace(servers.fastmcp("fastmcp-tasks", "with_tasks.py"), name="FastMCP, memory"))
    results = plan.interleave(subjects, lambda server: per_second(server, plan.seconds))
    rows = [[server.name, f"{median(own):,.0f}"] for server, own in zip(subjects, results, strict=True)]
    table("Tasks started and collected", ["Server and store", "A second"], rows)
    if not stores["Postgres"]:
        print("\nFor Postgres, set BENCH_POSTGRES_URL to a throwaway database on loopback.")


def with_many_finished(plan: Plan, openrouter: socket.socket) -> None:
    def measure(subject: tuple[int, Server, Workload]) -> tuple[float, float]:
        _, server, poll = subject
        began = time.perf_counter()
        with serving(server) as running:
            running.ask(poll)
            return (time.perf_counter() - began) * 1000, wrk(running, poll, plan.seconds).per_second

    # Only reads are measured here, and filling a file in memory is quick.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        subjects = []
        for wanted in (1, FINISHED):
            server, stored = researcher("Toolrack", f"sqlite://{folder}/{wanted}.db", openrouter), 1
            with serving(server) as running:
                while stored < wanted:
                    stored += start_and_collect(running, 1)[0]
                subjects.append((stored, server, finish_one(running)))
        results = plan.interleave(subjects, measure)
    rows = [
        [f"{stored:,}", f"{median(ms for ms, _ in own):.1f} ms", f"{median(polls for _, polls in own):,.0f}"]
        for (stored, _, _), own in zip(subjects, results, strict=True)
    ]
    table("Finished tasks in a SQLite store", ["Tasks", "From start to the first poll", "Polls a second"], rows)


def without_task_tools(plan: Plan) -> None:
    search = call("search_stocks", {"query": "a", "limit": 1}, '"total"')
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["--demo", "--domains", "screener"]
        subjects = [
            servers.product("Unset", *arguments),
            servers.product("A SQLite file", *arguments, env={"MCP_STORE_URL": f"sqlite://{folder}/store.db"}),
        ]
        results = plan.interleave(subjects, lambda server: over_http(server, search, plan.seconds).per_second)
        with closing(sqlite3.connect(Path(folder, "store.db"))) as store:
            if store.execute("SELECT * FROM toolrack_records").fetchall():
                raise SystemExit("a server with no task tool stored a record")
    rows = [
        [server.name, f"{median(own):,.0f}", f"{ratio(own, results[0]):.2f}"]
        for server, own in zip(subjects, results, strict=True)
    ]
    table("A server with no task tool", ["MCP_STORE_URL", "Calls a second", "Ratio"], rows)


def tasks(plan: Plan) -> None:
    """Tasks a second on each store, and what finished tasks and an unused store cost."""
    plan = replace(plan, rounds=min(plan.rounds, 3))
    with socket.create_server(("127.0.0.1", 0)) as openrouter:
        on_each_store(plan, openrouter)
        with_many_finished(plan, openrouter)
    without_task_tools(plan)
