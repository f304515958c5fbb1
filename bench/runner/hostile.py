"""The server's peak memory under the worst that its default limits admit."""

import asyncio
import contextlib
import random
from collections import Counter
from dataclasses import replace

from . import servers, targets
from .process import Server, allow_many_connections, serving
from .rounds import Plan, table

MIB = 1024 * 1024
# The threads of a machine with 64 cores, and the arenas that glibc allows there.
MANY_CORES = {"TOKIO_WORKER_THREADS": "64", "GLIBC_TUNABLES": "glibc.malloc.arena_max=512"}
# How many clients, their request, and how often each sends it.
Load = tuple[int, bytes, int]


def call(luggage: bytes, ms: int = 500, headers: bytes = b"") -> bytes:
    return post(b"hold_luggage", b'{"ms":%d,"luggage":%s}' % (ms, luggage), headers)


def post(tool: bytes, arguments: bytes, headers: bytes = b"") -> bytes:
    body = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"%s","arguments":%s}}' % (tool, arguments)
    head = b"POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    return head + headers + b"content-length: %d\r\n\r\n" % len(body) + body


def array(item: bytes, size: int) -> bytes:
    return b"[" + b",".join([item] * ((size - 200) // (len(item) + 1))) + b"]"


async def send(port: int, request: bytes, times: int, statuses: Counter[str]) -> None:
    for _ in range(times):
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with contextlib.closing(writer):
                for start in range(0, len(request), MIB // 4):
                    writer.write(request[start : start + MIB // 4])
                    await writer.drain()
                line = await asyncio.wait_for(reader.readline(), 60)
                statuses[line[9:12].decode() or "closed"] += 1
                # The rest of the reply stays unread for a while.
                await asyncio.sleep(random.random() / 2)
        except OSError:
            statuses["reset"] += 1
            await asyncio.sleep(random.random() / 2)


async def apply(port: int, loads: list[Load]) -> Counter[str]:
    statuses: Counter[str] = Counter()
    await asyncio.gather(
        *(send(port, request, times, statuses) for count, request, times in loads for _ in range(count))
    )
    return statuses


def peak_mb(server: Server, loads: list[Load]) -> float:
    with serving(server, on_one_core=False) as running:
        statuses = asyncio.run(apply(running.port, loads))
        if not statuses.keys() & {"200", "408", "413"}:
            raise RuntimeError(f"the load did not reach the server: {statuses}")
        return running.memory_mb()


def hostile(plan: Plan) -> None:
    """Memory under hostile load, in one run."""
    allow_many_connections()
    text = call(b'"' + b"x" * (4 * MIB - 200) + b'"')
    nested = call(array(b"[0]", 650_000))
    objects = call(array(b'{"a":0}', 1_050_000))
    padding = b"cookie: " + b"x" * 16_000 + b"\r\n"
    stalled = call(b'"' + b"x" * 16_000 + b'"', headers=padding)[:-1]
    results = "50 clients, each slow to read a result of 10 MB"
    cases: dict[str, list[Load]] = {
        "200 clients, each sending 4 MiB strings": [(200, text, 3)],
        "200 clients, each sending 4 MiB of `[[0],[0],...]`": [(200, call(array(b"[0]", 4 * MIB)), 2)],
        "6 clients, sending the most numbers that the budget admits": [(6, call(array(b"0", 1_500_000)), 15)],
        "6 clients, sending the most arrays": [(6, nested, 15)],
        "6 clients, sending the most objects": [(6, objects, 15)],
        "200 clients, sending a twentieth as many objects": [(200, call(array(b'{"a":0}', 52_000), ms=100), 15)],
        results: [(50, post(b"claim_luggage", b'{"ms":500,"bytes":10000000}'), 6)],
        "1,980 stalled requests, and 53 clients with large ones": [(1980, stalled, 1), (50, text, 6), (3, objects, 30)],
    }

    def highest_peak(title: str, server: Server) -> float:
        subjects = [replace(server, env={"VARIANT": "lobby"} | env) for env in ({}, MANY_CORES)]
        peaks = {name: [peak_mb(subject, loads) for subject in subjects] for name, loads in cases.items()}
        rows = [[name, *(f"{peak:.0f} MB" for peak in own)] for name, own in peaks.items()]
        table(f"Hostile load, {title}", ["Load", "This machine", "As on 64 cores"], rows)
        # With a thread each, those calls themselves allocate 500 MB at once, which no limit of the server's covers.
        peaks[results].pop()
        return max(max(own) for own in peaks.values())

    peak = highest_peak("with mimalloc, as `toolrack-server` has", servers.rust("Toolrack-mimalloc"))
    plain = servers.rust("Toolrack")
    highest_peak("with the system's allocator", plain)
    before = None
    if plan.before:
        before = highest_peak(f"before, at {plan.before.commit}", plan.before.version_of(plain))
    targets.HOSTILE_LOAD.report(peak, before)
