"""`add_numbers` as people deploy it, beside peers that have no log, no credentials and no rate limit."""

import time
from dataclasses import dataclass, replace
from statistics import median

from . import chart, servers, targets
from .issuer import issuing
from .load import Sample, rates, wrk
from .process import Server, serving
from .rounds import Plan, ratio, table
from .workloads import ADD, Workload

SECRET = "benchmark-key-0123456789"
PUBLIC_URL = "http://127.0.0.1"
# The limiter does all its work for each call, and never has to refuse one.
EXPOSED = {"RUST_LOG": "info", "MCP_PUBLIC_URL": PUBLIC_URL, "MCP_RATE_LIMIT": "1000000"}
WITH_A_KEY = EXPOSED | {"MCP_API_KEYS": f"bench:{SECRET}"}
BASICS = ("--domains", "basics")


@dataclass(frozen=True)
class Subject:
    server: Server
    workload: Workload = ADD
    warm_up: int = 0


def bearing(token: str, workload: Workload = ADD) -> Workload:
    return replace(workload, extra_headers={"Authorization": f"Bearer {token}"})


def measure(subject: Subject, seconds: int) -> Sample:
    workload = subject.workload
    with serving(subject.server) as running:
        if not workload.is_modern:
            workload = running.in_a_session(workload)
        if subject.warm_up:
            wrk(running, workload, subject.warm_up)
        sample = wrk(running, workload, seconds)
        if subject.server.env.get("RUST_LOG") == "info":
            time.sleep(0.1)
            if (lines := running.log.read_bytes().count(b"add_numbers")) < sample.calls:
                raise RuntimeError(f"{subject.server.name} logged {lines} of {sample.calls} calls")
        return sample


def add(plan: Plan) -> None:
    """`add_numbers` as deployed, and on every other server."""
    keyed = bearing(SECRET)
    with issuing(f"{PUBLIC_URL}/mcp") as (issuer, token):
        with_oauth = EXPOSED | {"MCP_OAUTH_ISSUER": issuer}
        embedded = replace(servers.variant("router", WITH_A_KEY), name="Through `router()`")
        subjects = [
            Subject(servers.product("Toolrack", *BASICS, env=WITH_A_KEY), keyed),
            Subject(servers.rust("rmcp")),
            Subject(servers.rust("flymcprust")),
            Subject(servers.rust("floor")),
            Subject(servers.product("In a 2025 session", *BASICS, env=WITH_A_KEY), replace(keyed, is_modern=False)),
            Subject(servers.product("With an OAuth token", *BASICS, env=with_oauth), bearing(token)),
            Subject(embedded, keyed),
            Subject(servers.product("With no log, key or limiter", *BASICS)),
            Subject(replace(servers.variant("plain", WITH_A_KEY), name="Built as the peers are"), keyed),
            Subject(servers.typescript(), warm_up=2),
            Subject(servers.fastmcp(), warm_up=2),
        ]
        if plan.before:
            subjects.insert(1, Subject(plan.before.version_of(subjects[0].server), keyed))
        results = plan.interleave(subjects, lambda subject: measure(subject, plan.seconds))
    by_name = {subject.server.name: rates(samples) for subject, samples in zip(subjects, results, strict=True)}
    ours, rmcp, flymcprust, floor = (by_name[name] for name in ("Toolrack", "rmcp", "flymcprust", "floor"))
    table(
        "add_numbers over HTTP",
        ["Server", "Calls a second", "To rmcp", "CPU a call", "p99", "Peak memory"],
        [
            [
                subject.server.name,
                f"{round(median(rates(samples)), -2):,.0f}",
                f"{ratio(rates(samples), rmcp):.2f}×",
                f"{median(sample.cpu_us for sample in samples):.1f} µs",
                f"{median(sample.p99_ms for sample in samples):.2f} ms",
                f"{median(sample.peak_mb for sample in samples):.1f} MB",
            ]
            for subject, samples in zip(subjects, results, strict=True)
        ],
    )
    for target, peer in [(targets.ADD_TO_FLOOR, floor), (targets.ADD_TO_FLYMCPRUST, flymcprust)]:
        target.report(ratio(ours, peer), ratio(rates(results[1]), peer) if plan.before else None)

    bars = {"Toolrack": ours, "bare axum": floor, "flymcprust": flymcprust, "rmcp": rmcp}
    bars |= {name: by_name[name] for name in ("TypeScript SDK", "FastMCP")}
    title = "add_numbers over HTTP: calls a second on one core"
    path = servers.BENCH.parent / "docs/images/calls.svg"
    chart.write(path, title, {name: median(own) for name, own in bars.items()}, "Toolrack")
