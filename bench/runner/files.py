"""A large file in and out, beside plain axum, and many files at once."""

import http.client
import json
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median
from typing import Any
from urllib.parse import urlsplit

from . import servers, targets
from .process import LOAD_CORE, Running, Server, serving
from .rounds import Plan, ratio, table
from .workloads import call

MEGABYTE = b"tea,35000\n" * 100_000
LARGE_MB = 1000
MANY_FILES = 50
EACH_MB = 20


@dataclass(frozen=True)
class RoundTrip:
    in_per_second: float
    out_per_second: float
    more_memory_mb: float


def toolrack() -> Server:
    target = servers.BENCH.parent / "target"
    command = ["cargo", "build", "--quiet", "--locked", "--release", "--target-dir", str(target)]
    subprocess.run(
        [*command, "-p", "toolrack", "--example", "files", "--features", "files"], cwd=target.parent, check=True
    )
    return Server("Toolrack", [str(target / "release/examples/files")])


@contextmanager
def response_to(url: str, method: str, megabytes: int = 0) -> Iterator[http.client.HTTPResponse]:
    parts = urlsplit(url)
    connection = http.client.HTTPConnection("127.0.0.1", parts.port, timeout=300)
    try:
        headers = {"Content-Length": str(megabytes * len(MEGABYTE)), "Content-Type": "text/csv"}
        connection.request(method, f"{parts.path}?{parts.query}", [MEGABYTE] * megabytes, headers)
        response = connection.getresponse()
        if response.status not in (200, 201):
            raise RuntimeError(f"wrong answer: {response.status} {response.read(400)!r}")
        yield response
    finally:
        connection.close()


def upload(url: str, megabytes: int) -> float:
    """In megabytes a second."""
    started = time.perf_counter()
    with response_to(url, "PUT", megabytes):
        return megabytes / (time.perf_counter() - started)


def download(url: str, megabytes: int) -> float:
    """In megabytes a second. Every byte is checked."""
    started = time.perf_counter()
    with response_to(url, "GET") as response:
        if any(response.read(len(MEGABYTE)) != MEGABYTE for _ in range(megabytes)) or response.read(1):
            raise RuntimeError("the file has changed")
        return megabytes / (time.perf_counter() - started)


def result_of(running: Running, tool: str, arguments: dict[str, Any], expected: str) -> dict[str, Any]:
    return dict(json.loads(running.post(call(tool, arguments, expected))[1])["result"])


def create_upload(running: Running) -> dict[str, Any]:
    return dict(result_of(running, "create_upload", {}, "upload_url")["structuredContent"])


def transfer(running: Running, is_floor: bool, megabytes: int) -> tuple[float, float]:
    if is_floor:
        url = f"http://127.0.0.1:{running.port}/file"
        return upload(url, megabytes), download(url, megabytes)
    created = create_upload(running)
    rate_in = upload(created["upload_url"], megabytes)
    joined = result_of(running, "join_files", {"parts": [created["file"]], "name": "copy.csv"}, "resource_link")
    return rate_in, download(joined["content"][1]["uri"], megabytes)


@contextmanager
def with_own_folder(server: Server) -> Iterator[Running]:
    # The server's working folder is a temporary one, which goes with it.
    with serving(Server(server.name, ["sh", "-c", 'TMPDIR=$PWD exec "$@"', "sh", *server.command])) as running:
        yield running


def round_trip(server: Server) -> RoundTrip:
    is_floor = server.name != "Toolrack"
    with with_own_folder(server) as running:
        transfer(running, is_floor, 0)
        before = running.memory_mb("VmRSS")
        rate_in, rate_out = transfer(running, is_floor, LARGE_MB)
        return RoundTrip(rate_in, rate_out, running.memory_mb() - before)


def many_at_once(server: Server) -> float:
    """The memory that they add. Each call reads its whole file."""
    with with_own_folder(server) as running, ThreadPoolExecutor(MANY_FILES) as threads:
        transfer(running, False, 0)
        before = running.memory_mb("VmRSS")
        links = [create_upload(running) for _ in range(MANY_FILES)]
        list(threads.map(lambda link: upload(link["upload_url"], EACH_MB), links))
        lines = f"has {EACH_MB * 100_000} lines"
        list(threads.map(lambda link: result_of(running, "count_lines", {"table": link["file"]}, lines), links))
        return running.memory_mb() - before


def files(plan: Plan) -> None:
    """A file of 1 GB in and out, beside plain axum, and 50 files of 20 MB at once."""
    subjects = [toolrack(), servers.rust("files-floor")]
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {LOAD_CORE})
    try:
        ours, floor = plan.shortened().interleave(subjects, round_trip)
        many = max(many_at_once(subjects[0]) for _ in range(plan.shortened().rounds))
    finally:
        os.sched_setaffinity(0, cores)
    rows = [
        [
            name,
            f"{median(it.in_per_second for it in trips):.0f}",
            f"{median(it.out_per_second for it in trips):.0f}",
            f"{max(it.more_memory_mb for it in trips):.1f}",
        ]
        for name, trips in [("Toolrack", ours), ("Plain axum", floor)]
    ]
    table("A file of 1 GB", ["Server", "In, MB/s", "Out, MB/s", "More memory, MB"], rows)
    targets.FILE_IN.report(ratio((it.in_per_second for it in ours), (it.in_per_second for it in floor)))
    targets.FILE_OUT.report(ratio((it.out_per_second for it in ours), (it.out_per_second for it in floor)))
    targets.FILE_MEMORY.report(max(it.more_memory_mb for it in ours))
    targets.MANY_FILES_MEMORY.report(many)
