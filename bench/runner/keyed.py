"""Load of `at_most_once` calls, each with a key of its own."""

import json
import secrets
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

from .deployed import EXPOSED, SECRET
from .process import Running
from .workloads import Workload, call

CALLERS = 8
API_KEYS = ",".join(f"caller{number}:{SECRET}-{number}" for number in range(CALLERS))
SETTINGS = EXPOSED | {"RUST_LOG": "warn", "MCP_API_KEYS": API_KEYS}

# wrk does not say which request a reply is for, so the tool returns the key, and each key must come back once.
SCRIPT = """
local threads, unanswered, sent = {{}}, {{}}, 0
local headers = {headers}
right, refused, wrong = 0, 0, nil
function setup(thread) table.insert(threads, thread) end
function request()
  sent = sent + 1
  local key = "{prefix}-" .. sent
  unanswered[key] = true
  headers["Authorization"] = "Bearer {secret}-" .. sent % {callers}
  return wrk.format("POST", nil, headers, (string.gsub({body}, "KEY", key)))
end
function response(status, _, body)
  local key = body:match('"text":"([^"]+)"')
  if status == 200 and unanswered[key] and not body:find('"isError":true', 1, true) then
    unanswered[key] = nil
    right = right + 1
  elseif status == 503 then refused = refused + 1
  else wrong = wrong or status .. " " .. body end
end
function done(summary)
  local thread, e = threads[1], summary.errors
  io.write(thread:get("wrong") or "", string.format("\\n[%d, %d, %d, %d]", thread:get("right"), thread:get("refused"),
    (thread:get("wrong") and 1 or 0) + e.connect + e.read + e.write + e.timeout, summary.duration))
end
"""


@dataclass(frozen=True)
class Answers:
    right: int
    per_second: float
    refused: int = 0


def keyed_call(key: str) -> Workload:
    return call("pay_once", {"label": key, "ms": 0, "idempotency_key": key}, f'"text":"{key}"')


def keyed_load(replicas: Sequence[Running], connections: int, seconds: int) -> Answers:
    """Keeps that many calls going on each replica. A 503 is counted as refused, and any other error ends the run."""
    template = keyed_call("KEY")
    values = {"headers": template.lua_headers, "body": json.dumps(template.body), "secret": SECRET, "callers": CALLERS}
    with tempfile.TemporaryDirectory() as folder:
        loads = []
        for replica in replicas:
            with open(f"{folder}/{replica.port}.lua", "w") as script:
                script.write(SCRIPT.format(prefix=secrets.token_hex(8), **values))
            command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", script.name]
            url = f"http://127.0.0.1:{replica.port}/mcp"
            loads.append(subprocess.Popen([*command, url], stdout=subprocess.PIPE, text=True))
        outputs = [load.communicate()[0] for load in loads]
    total = Answers(0, 0)
    for replica, output in zip(replicas, outputs, strict=True):
        right, refused, errors, microseconds = json.loads(output.splitlines()[-1])
        if errors:
            raise RuntimeError(f"wrong answers under load:\n{output}\n{replica.log.read_text()[-2000:]}")
        total = Answers(total.right + right, total.per_second + right / microseconds * 1e6, total.refused + refused)
    return total
