"""What idle sessions and listeners cost."""

import http.client
import json
import time
from contextlib import ExitStack, closing
from statistics import median

from . import servers
from .process import Running, Server, allow_many_connections, serving
from .rounds import Plan, table
from .workloads import ADD, Workload

SESSIONS = 100_000
LISTENERS = 1_000
LISTEN = Workload("subscriptions/listen", {"notifications": {"resourceSubscriptions": ["bench://news"]}}, "")
ANNOUNCE = Workload("prompts/get", {"name": "announce"}, "Announced.")


def open_sessions(running: Running, count: int) -> None:
    params = {"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
    ids = set()
    with closing(http.client.HTTPConnection("127.0.0.1", running.port, timeout=60)) as connection:
        for _ in range(count):
            connection.request("POST", "/mcp", body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            response.read()
            ids.add(response.headers["Mcp-Session-Id"])
    if len(ids) != count:
        raise RuntimeError(f"{count} handshakes gave {len(ids)} sessions")


def expect(stream: http.client.HTTPResponse, method: str) -> None:
    line = next(line for line in stream if line.startswith(b"data:"))
    if json.loads(line.removeprefix(b"data:")).get("method") != method:
        raise RuntimeError(f"wrong event: {line!r}")


def listen(server: Server) -> tuple[float, float]:
    """The kilobytes of one listener, and the milliseconds until all have heard of a change."""
    with serving(server) as running, ExitStack() as stack:
        running.ask(ADD)
        before, streams = running.memory_mb("VmRSS"), []
        for _ in range(LISTENERS):
            connection = stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", running.port, timeout=60)))
            connection.request("POST", "/mcp", LISTEN.body, LISTEN.headers)
            streams.append(connection.getresponse())
            expect(streams[-1], "notifications/subscriptions/acknowledged")
        started = time.perf_counter()
        running.ask(ANNOUNCE)
        for stream in streams:
            expect(stream, "notifications/resources/updated")
        elapsed = time.perf_counter() - started
        return (running.memory_mb() - before) * 1000 / LISTENERS, elapsed * 1000


def clients(plan: Plan) -> None:
    """100,000 sessions, and 1,000 listeners."""
    allow_many_connections()
    server = servers.rust("Toolrack")
    with serving(server) as running:
        open_sessions(running, 1_000)
        early = running.memory_mb("VmRSS")
        open_sessions(running, SESSIONS)
        late = running.memory_mb("VmRSS")
    sizes, delays = zip(*(listen(server) for _ in range(plan.rounds)), strict=True)
    rows = [
        [f"Memory before and after {SESSIONS:,} `initialize` requests", f"{early:.1f} MB, {late:.1f} MB"],
        [f"Memory for each of {LISTENERS:,} listeners", f"{median(sizes):.0f} KB"],
        ["Until all of them have read of a change", f"{median(delays):.0f} ms"],
    ]
    table("Sessions and listeners", ["Measure", "Result"], rows)
