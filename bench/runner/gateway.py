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
from .load import wrk
from .process import LOAD_CORE, Server, pinned, serving
from .rounds import Plan, ratio, table
from .workloads import ADD, Workload, call

OPERATIONS = 200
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
        # With more at once, few of the calls through FastMCP's proxy would finish within the run.
        loaded = wrk(running, workload, seconds, connections=8)
        return Figures(loaded.per_second, 1000 / alone.per_second, startup_ms, idle_mb)


def get_ms(url: str) -> float:
    output = subprocess.check_output(pinned(LOAD_CORE, ["wrk", "-t1", "-c1", "-d1s", url]), text=True)
    return 1000 / float(re.findall(r"Requests/sec: *([\d.]+)", output)[0])


def gateway(plan: Plan) -> None:
    """Through a proxy and through OpenAPI, in at most three rounds."""
    plan = plan.shortened()
    peer = [servers.fastmcp().command[0], str(servers.BENCH / "servers/fastmcp/gateway_peer.py")]
    rows = []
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
        ways = [
            ("proxy", ADD, {}, 1000 / wrk(up, ADD, 1, connections=1).per_second),
            ("openapi", HEALTH, {"DOCUMENT": str(api)}, get_ms(f"{url}/health")),
        ]
        for way, workload, env, direct_ms in ways:
            subjects = [
                servers.product("Toolrack", "--domains", way, env={"MCP_GATEWAY_FILE": str(file)}),
                Server("FastMCP", peer, {"UPSTREAM": url, "FASTMCP_TELEMETRY_MODE": "off", **env}),
            ]
            results = plan.interleave(subjects, partial(measure, workload, plan.seconds, way))
            ours = [it.per_second for it in results[0]]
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
    header = ["Gateway", "Calls a second", "Toolrack is", "Added latency", "To first answer", "Memory then"]
    table(f"In front of an MCP server, and of an API with {OPERATIONS} operations", header, rows)
