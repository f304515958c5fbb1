"""Calls of other shapes, beside the Rust peers. No server has a log or credentials here."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median

from . import servers, targets
from .deployed import SECRET, WITH_A_KEY, Subject, bearing, measure
from .load import Sample, over_http, over_stdio, rates, wrk
from .process import Server, allow_many_connections, serving
from .rounds import Plan, ratio, table
from .workloads import ADD, LIST, Workload, call, echo, order

AT_RUN_TIME = replace(ADD, params=ADD.params | {"name": "sum_numbers"})
STOCK = call("list_stock", {"count": 10_000}, '"sku":"SKU-009999"')
WAIT = call("wait_briefly", {"ms": 20}, "Waited.")
WAITING = 1_000


def shapes(plan: Plan) -> None:
    """Larger calls, a list, and stdio, on the Rust servers with 50 tools."""
    subjects = [servers.rust(name) for name in ("Toolrack", "flymcprust", "rmcp")]
    driver = servers.build("stdio-load")

    def http_rate(workload: Workload, server: Server) -> float:
        return over_http(server, workload, plan.seconds).per_second

    def large_rate(server: Server) -> float:
        with serving(server) as running:
            return wrk(running, STOCK, plan.seconds, connections=4).per_second

    measures: dict[str, Callable[[Server], float]] = {
        "Nested, bounded arguments": partial(http_rate, order(5)),
        "64 KiB argument and result": partial(http_rate, echo(64 * 1024)),
        "A 1 MB typed result": large_rate,
        "`tools/list` of 50 tools": partial(http_rate, LIST),
        "`add_numbers` over stdio": partial(over_stdio, driver, workload=ADD, seconds=plan.seconds),
    }
    rows = []
    for name, rate_of in measures.items():
        ours, *peers = results = plan.interleave(subjects, rate_of)
        medians = [f"{float(f'{median(result):.3g}'):,.0f}" for result in results]
        rows.append([name, *medians, *(f"{ratio(ours, peer):.2f}×" for peer in peers)])
    table("Other requests, a second", ["Request", *(s.name for s in subjects), "To flymcprust", "To rmcp"], rows)


def run_time(plan: Plan) -> None:
    """A tool made at run time, beside a linked one."""
    server = servers.variant("run-time")
    made, linked = plan.interleave([AT_RUN_TIME, ADD], lambda workload: over_http(server, workload, plan.seconds))
    rows = [["Calls a second, to a linked tool's", f"{ratio(rates(made), rates(linked)):.2f}×"]]
    table("A tool made at run time", ["Measure", "Result"], rows)


def receivers(plan: Plan) -> None:
    """A method and a mounted method, beside a free function."""
    server = servers.variant("mounted")
    workloads = [replace(ADD, params=ADD.params | {"name": name}) for name in ("add_freely", "add", "staging_add")]
    free, method, mounted = plan.interleave(workloads, lambda workload: over_http(server, workload, plan.seconds))
    targets.METHOD_TO_FUNCTION.report(ratio(rates(method), rates(free)))
    targets.MOUNTED_TO_FUNCTION.report(ratio(rates(mounted), rates(free)))


def waiting(plan: Plan) -> None:
    """1,000 calls at once, which each wait 20 ms."""
    allow_many_connections()
    # One caller may have three quarters of the calls in flight.
    subjects = [servers.variant("plain", {"MCP_MAX_IN_FLIGHT": "2048"}), servers.rust("rmcp")]

    def load(server: Server) -> Sample:
        with serving(server) as running:
            return wrk(running, WAIT, 2 * plan.seconds, connections=WAITING)

    results = plan.interleave(subjects, load)
    rows = [["Calls a second", *(f"{round(median(rates(own)), -2):,.0f}" for own in results)]]
    for name, field, unit in [("CPU a call", "cpu_us", "µs"), ("p99", "p99_ms", "ms"), ("Memory", "peak_mb", "MB")]:
        ours, theirs = ([getattr(sample, field) for sample in own] for own in results)
        rows.append([name, f"{median(ours):.1f} {unit}", f"{median(theirs):.1f} {unit}"])
    table(f"{WAITING:,} calls that each wait 20 ms", ["Measure", "Toolrack", "rmcp"], rows)


def full(plan: Plan) -> None:
    """The memory of the whole server, as deployed."""
    mix = [
        ADD,
        Workload("tools/list", {}, '"run_lens"'),
        call("get_available_stocks", {}, "Available Stocks"),
        call("list_lenses", {}, '"has_more"'),
    ]
    env = WITH_A_KEY | {"WORKBENCH_DATABASE_URL": "sqlite://workbench.db"}
    with serving(servers.product("every domain", "--demo", env=env)) as running:
        peak = [wrk(running, bearing(SECRET, workload), plan.seconds).peak_mb for workload in mix][-1]
    table("The full server under load", ["Measure", "Result"], [["Peak memory", f"{peak:.0f} MB"]])


def smoke(plan: Plan) -> None:
    """Runs every request against an unoptimised Toolrack, and checks only the answers."""
    server = servers.rust("Toolrack", "dev")
    for workload in (order(5), echo(64 * 1024), LIST, WAIT):
        over_http(server, workload, plan.seconds)
    with serving(servers.variant("run-time", profile="dev")) as running:
        running.ask(AT_RUN_TIME)
        running.ask(STOCK)
    for variant, is_modern in [("plain", False), ("router", True)]:
        workload = replace(bearing(SECRET), is_modern=is_modern)
        measure(Subject(servers.variant(variant, WITH_A_KEY, "dev"), workload), plan.seconds)
    over_stdio(servers.build("stdio-load", "dev"), server, ADD, plan.seconds)
    print("Every answer was right.")
