"""Events by stream and by webhook beside the TypeScript SDK's, and on a distant Postgres."""

import asyncio
import os
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from statistics import median

from . import servers, targets
from .event_load import Deliveries, Receiver, calling, deliveries_a_second, streaming
from .postgres import running_postgres
from .process import LOAD_CORE, Server, allow_many_connections, serving
from .proxy import Proxy, delaying
from .rounds import Plan, ratio, table
from .store import ROUND_TRIP_SECONDS

SETTINGS = {"MCP_STATE_KEY": "a key that is only for the benchmark", "MCP_RATE_LIMIT": "0"}
SUBSCRIBERS = 10
CALLERS = 128
IDLE_STREAMS = 1000


@contextmanager
def on_the_load_core() -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {LOAD_CORE})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


async def deliver(server: Server, by_webhook: bool, seconds: int) -> float:
    deliveries = Deliveries()
    receiver = await asyncio.get_running_loop().create_server(lambda: Receiver(deliveries), "127.0.0.1", backlog=4096)
    origin = f"http://127.0.0.1:{receiver.sockets[0].getsockname()[1]}"
    env = SETTINGS | {"MCP_STORE_URL": "memory:", "MCP_WEBHOOK_TRUSTED_ORIGINS": origin}
    async with AsyncExitStack() as stack:
        stack.callback(receiver.close)
        running = stack.enter_context(serving(replace(server, env=env)))
        stack.enter_context(on_the_load_core())
        caller = await stack.enter_async_context(calling(running.port))
        for number in range(SUBSCRIBERS):
            if by_webhook:
                await caller.subscribe(f"{origin}/{number}")
            else:
                await stack.enter_async_context(streaming(running.port, deliveries))
        await deliveries_a_second(caller, deliveries, SUBSCRIBERS, 1)
        return await deliveries_a_second(caller, deliveries, SUBSCRIBERS, seconds)


async def emit_concurrently(emitting_port: int, streaming_port: int, seconds: int) -> float:
    """Events a second, each from a call of its own, until a stream on another replica has them all."""
    deliveries = Deliveries()

    async def ship_until(end: float) -> int:
        count = 0
        async with calling(emitting_port) as caller:
            while time.perf_counter() < end:
                await caller.ship(1)
                count += 1
        return count

    async def measure(duration: int) -> float:
        began, before = time.perf_counter(), deliveries.count
        count = sum(await asyncio.gather(*(ship_until(began + duration) for _ in range(CALLERS))))
        await deliveries.reach(before + count)
        return count / (time.perf_counter() - began)

    async with streaming(streaming_port, deliveries):
        await measure(1)
        return await measure(seconds)


async def idle_round_trips(port: int, proxy: Proxy, streams: int, seconds: int) -> float:
    """Round trips to the store a second, while this many streams are open."""
    async with AsyncExitStack() as stack:
        for first in range(0, streams, 100):
            opening = [streaming(port, Deliveries()) for _ in range(min(100, streams - first))]
            await asyncio.gather(*map(stack.enter_async_context, opening))
        before = proxy.round_trips
        await asyncio.sleep(seconds)
        return (proxy.round_trips - before) / seconds


def in_memory(plan: Plan, subjects: list[Server]) -> list[list[list[float]]]:
    """The rates by stream, and then those by webhook."""
    rates = [
        plan.interleave(subjects, lambda server: asyncio.run(deliver(server, False, plan.seconds))),
        plan.interleave(subjects, lambda server: asyncio.run(deliver(server, True, plan.seconds))),
    ]
    rows = [[it.name, *(f"{median(mode[index]):,.0f}" for mode in rates)] for index, it in enumerate(subjects)]
    table("Events in memory: deliveries a second", ["Server", "By stream", "By webhook"], rows)
    return rates


def on_postgres(plan: Plan, server: Server) -> tuple[float, float]:
    """Events a second on a direct connection, and the round trips a second that each idle stream adds."""
    allow_many_connections()
    results = []
    with running_postgres() as postgres:
        for port in (postgres.port, postgres.pooler_port):
            with postgres.database() as name, delaying(port, ROUND_TRIP_SECONDS) as proxy:
                replica = replace(server, env={"MCP_STORE_URL": postgres.url(proxy.port, name), "MCP_RATE_LIMIT": "0"})
                with serving(replica, on_one_core=False) as one, serving(replica, on_one_core=False) as two:
                    rate = median(
                        asyncio.run(emit_concurrently(one.port, two.port, 2 * plan.seconds)) for _ in range(plan.rounds)
                    )
                    idle = [
                        asyncio.run(idle_round_trips(two.port, proxy, streams, 2 * plan.seconds))
                        for streams in (1, IDLE_STREAMS)
                    ]
                    results.append((rate, *idle))
    header = ["Route", "Events a second", "Round trips a second, one idle stream", f"The same, {IDLE_STREAMS:,}"]
    rows = [
        [route, f"{rate:,.0f}", f"{one:.1f}", f"{many:.1f}"]
        for route, (rate, one, many) in zip(["Direct", "Through PgBouncer"], results, strict=True)
    ]
    table("Events on Postgres, 20 ms away", header, rows)
    rate, with_one, with_many = results[0]
    return rate, round((with_many - with_one) / IDLE_STREAMS, 2)


def events(plan: Plan) -> None:
    """Events by stream and by webhook, and on a distant Postgres."""
    server = servers.events()
    by_stream, by_webhook = in_memory(plan, [server, servers.typescript("events.ts")])
    targets.EVENTS_BY_STREAM.report(ratio(*by_stream))
    targets.EVENTS_BY_WEBHOOK.report(ratio(*by_webhook))
    rate, of_each_stream = on_postgres(plan.shortened(), server)
    targets.EVENTS_FAR.report(rate)
    targets.IDLE_STREAM_ROUND_TRIPS.report(of_each_stream)


def events_smoke(plan: Plan) -> None:
    """Toolrack's side of `events` in memory, on the example that `cargo test --workspace` has built."""
    server = Server("Toolrack", [str(servers.BENCH.parent / "target/debug/examples/events")])
    in_memory(replace(plan, rounds=1), [server])
