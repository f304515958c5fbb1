"""Starts one server on one core, and reads what it has used."""

import http.client
import os
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from .workloads import OLDER_REVISION, Workload

SERVER_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Server:
    name: str
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Running:
    pid: int
    port: int
    log: Path

    def post(self, workload: Workload) -> tuple[http.client.HTTPResponse, bytes]:
        """Sends one request, and checks the answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("POST", "/mcp", workload.body, workload.headers)
            response = connection.getresponse()
            body = response.read()
        finally:
            connection.close()
        if response.status != 200 or workload.expected not in body.decode():
            raise RuntimeError(f"wrong answer: {response.status} {body[:400]!r}")
        return response, body

    def in_a_session(self, workload: Workload) -> Workload:
        """The same request, from a client that has shaken hands."""
        hello = {"protocolVersion": OLDER_REVISION, "capabilities": {"elicitation": {}}}
        response, _ = self.post(replace(workload, method="initialize", params=dict(hello), expected=OLDER_REVISION))
        session = {"Mcp-Session-Id": dict(response.getheaders())["mcp-session-id"]}
        return replace(workload, extra_headers=workload.extra_headers | session)

    def ask(self, workload: Workload) -> int:
        """The size of a right answer on the wire."""
        response, body = self.post(workload)
        head = "HTTP/1.1 200 OK\r\n" + "".join(f"{name}: {value}\r\n" for name, value in response.getheaders())
        framing = f"{len(body):x}\r\n\r\n0\r\n\r\n" if response.chunked else ""
        return len(head + "\r\n" + framing) + len(body)

    def memory_mb(self, which: str = "VmHWM") -> float:
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(which)) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def pinned(core: int, command: list[str]) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *command]


def environment(server: Server, home: str) -> dict[str, str]:
    """Nothing of the caller's own settings, and no update check, reaches a server."""
    usual = {"PATH": os.environ["PATH"], "HOME": home, "RUST_LOG": "warn", "FASTMCP_CHECK_FOR_UPDATES": "off"}
    return usual | server.env


@contextmanager
def serving(server: Server, on_one_core: bool = True) -> Iterator[Running]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as home, open(Path(home, "log"), "w") as log:
        env = environment(server, home) | {"PORT": str(port)}
        command = pinned(SERVER_CORE, server.command) if on_one_core else server.command
        process = subprocess.Popen(command, env=env, cwd=home, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 60
            while not listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{server.name} did not start:\n{Path(home, 'log').read_text()}")
                time.sleep(0.0001)
            yield Running(process.pid, port, Path(log.name))
        finally:
            process.kill()
            process.wait()


def allow_many_connections() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(8192, most_files), most_files))


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def first_answer_ms(server: Server, workload: Workload) -> float:
    """From starting the process to its first answer on stdio."""
    with tempfile.TemporaryDirectory() as home:
        started = time.perf_counter()
        with subprocess.Popen(
            [*server.command, "stdio"], env=environment(server, home), stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as process:
            assert process.stdin and process.stdout
            process.stdin.write(workload.body.encode() + b"\n")
            process.stdin.flush()
            reply = process.stdout.readline().decode()
            elapsed = time.perf_counter() - started
    if workload.expected not in reply:
        raise RuntimeError(f"wrong answer from {server.name}: {reply[:400]}")
    return elapsed * 1000
