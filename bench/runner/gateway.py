"""The gateway beside FastMCP's, in front of one fast upstream that shares the load's core."""

import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

from . import servers
from .legacy_upstream import legacy_upstream
from .load import wrk
from .process import LOAD_CORE, Running, Server, pinned, serving
from .rounds import Plan, ratio, table
from .workloads import ADD, Workload, call

OPERATIONS = 200
CALLERS = 200
MAX_SESSION_KB = 100
# With more at once, few of the calls through FastMCP's proxy would finish within the run.
CONNECTIONS = 8
HEALTH = call("get_health", {"note": "a b", "limit": 5}, "status")


@dataclass(frozen=True)
class Figures:
    per_second: float
    alone_ms: float
    startup_ms: float
    idle_mb: float


def content(schema: dict[str, object]) -> dict[str, object]:
    return {"content": {"application/json": {"schema": schema}}}


def document() -> dict[str, object]:
    """Only `get_health` is called. Each of the others has a schema of its own, with 12 fields."""
    text = {"type": "string", "maxLength": 200, "description": "Some text about the thing."}
    query = [
        {"name": "note", "in": "query", "schema": text},
        {"name": "limit", "in": "query", "schema": {"type": "integer", "minimum": 1}},
    ]
    answer = {"200": {"description": "Its health.", **content({"type": "object"})}}
    paths: dict[str, object] = {
        "/health": {"get": {"operationId": "get_health", "parameters": query, "responses": answer}}
    }
    schemas: dict[str, object] = {"Address": {"type": "object", "properties": {"street": text, "city": text}}}
    for n in range(1, OPERATIONS):
        fields = {f"field_{at}": text for at in range(11)}
        address = {"address": {"$ref": "#/components/schemas/Address"}}
        schemas[f"Thing{n}"] = {"type": "object", "properties": {**fields, **address}}
        thing = content({"$ref": f"#/components/schemas/Thing{n}"})
        operation = {
            "operationId": f"put_thing_{n}",
            "summary": "Replaces a thing.",
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": text}, *query],
            "requestBody": {"required": True, **thing},
            "responses": {"200": {"description": "The thing.", **thing}},
        }
        paths[f"/things{n}/{{id}}"] = {"put": operation}
    info = {"title": "Things", "version": "1"}
    return {"openapi": "3.1.0", "info": info, "paths": paths, "components": {"schemas": schemas}}


def measure(workload: Workload, seconds: int, domain: str, server: Server) -> Figures:
    if server.name == "Toolrack":
        workload = replace(workload, params={**workload.params, "name": f"{domain}_{workload.params['name']}"})
    began = time.perf_counter()
    with serving(server) as running:
        running.ask(workload)
        startup_ms, idle_mb = (time.perf_counter() - began) * 1000, running.memory_mb("VmRSS")
        alone = wrk(running, workload, 1, connections=1)
        loaded = wrk(running, workload, seconds, connections=CONNECTIONS)
        return Figures(loaded.per_second, 1000 / alone.per_second, startup_ms, idle_mb)


def direct_rate(up: Running, way: str, seconds: int, connections: int) -> float:
    """Requests a second that the upstream answers when it gets what the gateway would send it."""
    if way == "proxy":
        return wrk(up, ADD, seconds, connections=connections).per_second
    url = f"http://127.0.0.1:{up.port}/health?note=a%20b&limit=5"
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", url]
    output = subprocess.check_output(pinned(LOAD_CORE, command), text=True)
    if "Non-2xx" in output or "Socket errors" in output:
        raise RuntimeError(f"wrong answers under load:\n{output}")
    return float(re.findall(r"Requests/sec: *([\d.]+)", output)[0])


def session_kb(url: str, expected: str) -> float:
    """How much the gateway grows for each caller who has made one call to the MCP server at `url`."""
    keys = [f"a-made-up-key-for-caller-{n:04}" for n in range(CALLERS + 1)]
    workload = replace(ADD, params={**ADD.params, "name": f"proxy_{ADD.params['name']}"}, expected=expected)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "mcp.json")
        file.write_text(json.dumps({"mcpServers": {"proxy": {"url": url}}}))
        env = {"MCP_GATEWAY_FILE": str(file), "MCP_API_KEYS": ",".join(f"c{n}:{key}" for n, key in enumerate(keys))}
        with serving(servers.product("Toolrack", "--domains", "proxy", env=env)) as running:

            def megabytes_after(callers: list[str]) -> float:
                for key in callers:
                    running.ask(replace(workload, extra_headers={"Authorization": f"Bearer {key}"}))
                # A session reads its lists and opens its stream after it has started.
                time.sleep(1)
                return running.memory_mb("VmRSS")

            before = megabytes_after(keys[:1])
            return (megabytes_after(keys[1:]) - before) * 1000 / CALLERS


def verdict(is_met: bool) -> str:
    return "met" if is_met else "missed"


def gateway(plan: Plan) -> None:
    """Through a proxy and through OpenAPI, in at most three rounds."""
    plan = plan.shortened()
    peer = [servers.fastmcp().command[0], str(servers.BENCH / "servers/fastmcp/gateway_peer.py")]
    rows, floors = [], []
    with tempfile.TemporaryDirectory() as folder, serving(servers.product("upstream", "--domains", "basics")) as up:
        for thread in Path(f"/proc/{up.pid}/task").iterdir():
            # A thread that only served startup may have ended since.
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), {LOAD_CORE})
        url, file, api = f"http://127.0.0.1:{up.port}", Path(folder, "mcp.json"), Path(folder, "api.json")
        api.write_text(json.dumps(document()))
        entries = {
            "proxy": {"url": f"{url}/mcp"},
            "openapi": {"openapi": str(api), "url": url},
        }
        file.write_text(json.dumps({"mcpServers": entries}))
        for way, workload, env in [("proxy", ADD, {}), ("openapi", HEALTH, {"DOCUMENT": str(api)})]:
            direct_ms = 1000 / direct_rate(up, way, 1, connections=1)
            subjects = [
                servers.product("Toolrack", "--domains", way, env={"MCP_GATEWAY_FILE": str(file)}),
                Server("FastMCP", peer, {"UPSTREAM": url, "FASTMCP_TELEMETRY_MODE": "off", **env}),
            ]
            results = plan.interleave(subjects, partial(measure, workload, plan.seconds, way))
            ours = [it.per_second for it in results[0]]
            direct = median(direct_rate(up, way, plan.seconds, CONNECTIONS) for _ in ours)
            share = median(ours) / direct
            floors.append([way, f"{direct:,.0f}", f"{median(ours):,.0f}", f"{share:.0%}", verdict(share >= 0.5)])
            for server, own in zip(subjects, results, strict=True):
                rates = [it.per_second for it in own]
                rows.append(
                    [
                        f"{server.name}, {way}",
                        f"{median(rates):,.0f}",
                        f"{ratio(ours, rates):.1f}×",
                        f"{median(it.alone_ms for it in own) - direct_ms:.2f} ms",
                        f"{median(it.startup_ms for it in own):,.0f} ms",
                        f"{median(it.idle_mb for it in own):.1f} MB",
                    ]
                )
        with legacy_upstream() as legacy:
            sessions = {"2026": session_kb(f"{url}/mcp", ADD.expected), "2025": session_kb(legacy, "Added.")}
    header = ["Gateway", "Calls a second", "Toolrack is", "Added latency", "To first answer", "Memory then"]
    table(f"In front of an MCP server, and of an API with {OPERATIONS} operations", header, rows)
    table("Against the direct rate", ["Path", "Directly", "Through the gateway", "Share", "Goal of 50%"], floors)
    table(
        f"The HTTP sessions of {CALLERS} callers",
        ["Upstream's revision", "Memory for each", f"Goal of {MAX_SESSION_KB} KB"],
        [[era, f"{kb:.0f} KB", verdict(kb < MAX_SESSION_KB)] for era, kb in sessions.items()],
    )
