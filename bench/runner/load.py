"""Puts load on a server, always on loopback and for a fixed time."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .process import LOAD_CORE, SERVER_CORE, Running, Server, environment, pinned, serving
from .workloads import Workload

SCRIPT = """
wrk.method = "POST"
wrk.body = io.open({body}):read("*a")
{headers}
function done(summary, latency)
  local e = summary.errors
  io.write(string.format('\\n[%d, %d, %d, %d, %d]', summary.requests, summary.duration, summary.bytes,
    latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@dataclass(frozen=True)
class Sample:
    calls: int
    per_second: float
    cpu_us: float
    p99_ms: float
    peak_mb: float


def rates(samples: list[Sample]) -> list[float]:
    return [sample.per_second for sample in samples]


def wrk(running: Running, workload: Workload, seconds: int, connections: int = 32) -> Sample:
    answer_size = running.ask(workload)
    with tempfile.TemporaryDirectory() as folder:
        body, script = Path(folder, "body"), Path(folder, "script.lua")
        body.write_text(workload.body)
        headers = "\n".join(f'wrk.headers["{name}"] = "{value}"' for name, value in workload.headers.items())
        script.write_text(SCRIPT.format(body=json.dumps(str(body)), headers=headers))
        url = f"http://127.0.0.1:{running.port}/mcp"
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", str(script), url]
        cpu_before = running.cpu_seconds()
        output = subprocess.run(pinned(LOAD_CORE, command), check=True, capture_output=True, text=True).stdout
        cpu = running.cpu_seconds() - cpu_before
    calls, microseconds, received, p99, errors = json.loads(output.splitlines()[-1])
    # Reading bodies would slow wrk down. A tool error has status 200, but not the checked answer's size.
    if errors or not calls or abs(received - calls * answer_size) > connections * answer_size:
        raise RuntimeError(f"wrong answers under load; one right answer has {answer_size} bytes:\n{output}")
    return Sample(calls, calls / microseconds * 1e6, cpu / calls * 1e6, p99 / 1000, running.memory_mb())


def over_http(server: Server, workload: Workload, seconds: int) -> Sample:
    with serving(server) as running:
        return wrk(running, workload, seconds)


def over_stdio(driver: Path, server: Server, workload: Workload, seconds: int) -> float:
    """Calls a second, one at a time."""
    command = [str(driver), str(seconds), workload.body, workload.expected]
    command += pinned(SERVER_CORE, [*server.command, "stdio"])
    with tempfile.TemporaryDirectory() as home:
        return float(subprocess.check_output(pinned(LOAD_CORE, command), env=environment(server, home)))
