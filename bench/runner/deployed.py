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
        results = plan.interleave(subjects, lambda subject: measure(subject, plan.seconds))
    ours, rmcp, flymcprust, floor, in_a_session, with_a_token, through_router, *_, typescript, fastmcp = (
        rates(samples) for samples in results
    )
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
    targets.at_least("`add_numbers` as deployed, to rmcp", ratio(ours, rmcp), 3, 4)
    targets.at_least("The same, to flymcprust", ratio(ours, flymcprust), 1.3, 1.3)
    targets.at_least("The same, to the floor", ratio(ours, floor), 0, 0.7)
    targets.at_least("In a 2025 session, to rmcp", ratio(in_a_session, rmcp), 2.5, 3)
    targets.at_least("With an OAuth token, to rmcp", ratio(with_a_token, rmcp), 2.5, 3)
    targets.at_least("Through `router()`, to rmcp", ratio(through_router, rmcp), 1.7, 2.5)

    bars = {"Toolrack": ours, "bare axum": floor, "flymcprust": flymcprust, "rmcp": rmcp}
    bars |= {"TypeScript SDK": typescript, "FastMCP": fastmcp}
    title = "add_numbers over HTTP: calls a second on one core"
    path = servers.BENCH.parent / "docs/images/calls.svg"
    chart.write(path, title, {name: median(own) for name, own in bars.items()}, "Toolrack")
