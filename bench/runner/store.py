"""Keyed calls and tasks on Postgres, near and far, and tasks on SQLite.

The server is the example `conformance`, because `toolrack-server` has no `at_most_once` tool.
"""

import json
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from statistics import median

from . import servers, targets, tasks
from .before import REPOSITORY, Before
from .deployed import SECRET
from .keyed import SETTINGS, Answers, keyed_call, keyed_load
from .postgres import FLOOR_CONNECTIONS, Postgres, running_postgres
from .process import Running, Server, serving
from .proxy import Proxy, delaying
from .rounds import Plan, ratio, table
from .workloads import Workload, call

RELEASED = "a8dd6dc"
ROUND_TRIP_SECONDS = 0.02
IN_A_ROW = 36
COMPUTED = "Computed it."


@dataclass(frozen=True)
class Subject:
    name: str
    connections: int
    # With none, it is the floor.
    replicas: int = 1
    is_far: bool = True
    is_pooled: bool = False


FAR_FLOOR = Subject("The floor, 20 ms away", FLOOR_CONNECTIONS, replicas=0)
FAR = Subject("128 at once, 20 ms away", 128)
POOLED = Subject("The same, through PgBouncer", 128, is_pooled=True)
ONE = Subject("32 at once, 20 ms away", 32)
THREE = Subject("The same on each of three replicas", 32, replicas=3)
LOCAL_FLOOR = Subject("The floor, on a local Postgres", FLOOR_CONNECTIONS, replicas=0, is_far=False)
LOCAL = Subject("128 at once, on a local Postgres", 128, is_far=False)
SUBJECTS = [FAR_FLOOR, FAR, POOLED, ONE, THREE, LOCAL_FLOOR, LOCAL]


@dataclass(frozen=True)
class Sample:
    answers: Answers
    round_trips: int
    connections: int


def computing(seconds: int) -> Workload:
    start = call("slow_compute", {"seconds": seconds, "label": "it"}, '"taskId"')
    return replace(start, capabilities=tasks.EXTENSION)


@contextmanager
def replicas_of(server: Server, count: int, postgres: Postgres, port: int) -> Iterator[list[Running]]:
    """On an empty database, whose tables the first call makes. No call may have run twice by the end."""
    # The tool adds each call's label to this file, which is kept off the database's disk.
    with postgres.database() as name, tempfile.NamedTemporaryFile("r", dir="/dev/shm") as journal:
        server = replace(server, env=SETTINGS | {"MCP_STORE_URL": postgres.url(port, name), "JOURNAL": journal.name})
        with ExitStack() as stack:
            replicas = [stack.enter_context(serving(server, on_one_core=False)) for _ in range(count)]
            for replica in replicas:
                pay(replica)
            yield replicas
        labels = journal.readlines()
        if len(labels) < count or len(labels) != len(set(labels)):
            raise RuntimeError(f"the tool ran {len(labels)} times for {len(set(labels))} keys")


def send(running: Running, workload: Workload) -> bytes:
    authorization = {"Authorization": f"Bearer {SECRET}-0"}
    return running.post(replace(workload, extra_headers=workload.extra_headers | authorization))[1]


def pay(running: Running) -> None:
    send(running, keyed_call(secrets.token_hex(8)))


def start_task(running: Running, seconds: int) -> str:
    return str(json.loads(send(running, computing(seconds)))["result"]["taskId"])


def round_trips_of(action: Callable[[], object], proxy: Proxy, times: int) -> float:
    """The mean of that many in a row, after as many again have opened connections and prepared statements."""
    for _ in range(2):
        before = proxy.round_trips
        for _ in range(times):
            action()
            proxy.wait_until_quiet()
    return (proxy.round_trips - before) / times


def count_round_trips(server: Server, postgres: Postgres, times: int) -> tuple[float, float, float]:
    """Prints the table, and returns the figures of a keyed call, a task, and a poll of a running task."""
    with (
        delaying(postgres.port, ROUND_TRIP_SECONDS) as proxy,
        replicas_of(server, 1, postgres, proxy.port) as [running],
    ):
        keyed = round_trips_of(lambda: pay(running), proxy, times)
        ids: list[str] = []
        task = round_trips_of(lambda: ids.append(start_task(running, 0)), proxy, times)
        collect = round_trips_of(lambda: send(running, tasks.get(ids.pop(0), COMPUTED)), proxy, times)
        working = tasks.get(start_task(running, 600), '"status":"working"')
        poll = round_trips_of(lambda: send(running, working), proxy, times)
    rows = {
        "A keyed call": keyed,
        "A task, from start to end": task,
        "A poll of a running task, on its own replica": poll,
        "The first poll of a finished one": collect,
    }
    table("Round trips to Postgres", ["For", "Round trips"], [[name, f"{mean:.2f}"] for name, mean in rows.items()])
    return keyed, task, poll


def measure(subject: Subject, server: Server, postgres: Postgres, seconds: int) -> Sample:
    upstream = postgres.pooler_port if subject.is_pooled else postgres.port
    with delaying(upstream, ROUND_TRIP_SECONDS) as proxy:
        port = proxy.port if subject.is_far else upstream
        if not subject.replicas:
            return Sample(Answers(*postgres.floor(port, seconds)), proxy.round_trips, proxy.connections)
        with replicas_of(server, subject.replicas, postgres, port) as replicas:
            keyed_load(replicas, subject.connections, 1)
            # The calls that the warm-up left unanswered must not take time from the measure.
            proxy.wait_until_quiet()
            before = proxy.round_trips
            answers = keyed_load(replicas, subject.connections, seconds)
            return Sample(answers, proxy.round_trips - before, proxy.connections)


def measure_rates(server: Server, postgres: Postgres, plan: Plan) -> dict[Subject, list[float]]:
    """Prints the table, and returns each subject's calls a second, round by round."""
    results = plan.interleave(SUBJECTS, lambda subject: measure(subject, server, postgres, plan.seconds))
    rates = {it: [sample.answers.per_second for sample in own] for it, own in zip(SUBJECTS, results, strict=True)}
    rows = []
    for subject, samples in zip(SUBJECTS, results, strict=True):
        traffic = [
            f"{median(sample.round_trips for sample in samples) / plan.seconds:,.0f}",
            str(max(sample.connections for sample in samples)),
        ]
        rows.append(
            [
                subject.name,
                f"{median(rates[subject]):,.0f}",
                f"{ratio(rates[subject], rates[FAR_FLOOR if subject.is_far else LOCAL_FLOOR]):.2f}×",
                str(sum(sample.answers.refused for sample in samples)),
                *(traffic if subject.is_far else ["", ""]),
            ]
        )
    header = ["Load", "Calls a second", "To the floor", "Refused", "Round trips a second", "Connections opened"]
    table("Keyed calls on Postgres", header, rows)
    return rates


def on_sqlite(server: Server, seconds: int) -> float:
    env = {"MCP_STORE_URL": "sqlite://store.db", "MCP_MAX_TASKS_PER_CALLER": "500"}
    return tasks.per_second(replace(server, env=env), seconds, computing(0), COMPUTED)


def store(plan: Plan) -> None:
    """Round trips to Postgres, and keyed calls a second there, 20 ms away and local."""
    server = servers.conformance()
    with running_postgres() as postgres:
        keyed, task, poll = count_round_trips(server, postgres, IN_A_ROW)
        rates = measure_rates(server, postgres, replace(plan.shortened(), seconds=2 * plan.seconds))
    # The fraction is what a server does every few seconds, such as renewing its leases.
    targets.KEYED_ROUND_TRIPS.report(round(keyed))
    targets.TASK_ROUND_TRIPS.report(round(task))
    targets.POLL_ROUND_TRIPS.report(round(poll))
    targets.KEYED_FAR.report(ratio(rates[FAR], rates[FAR_FLOOR]))
    targets.KEYED_REPLICAS.report(ratio(rates[THREE], rates[ONE]))
    targets.KEYED_LOCAL.report(ratio(rates[LOCAL], rates[LOCAL_FLOOR]))


def sqlite(plan: Plan) -> None:
    """Tasks a second on SQLite, beside the released build."""
    server = servers.conformance()
    subjects = [server, Before.check_out(RELEASED).version_of(server, servers.CONFORMANCE)]
    ours, released = plan.shortened().interleave(subjects, lambda subject: on_sqlite(subject, plan.seconds))
    rows = [[subject.name, f"{median(own):,.0f}"] for subject, own in zip(subjects, [ours, released], strict=True)]
    table("Tasks started and collected, on SQLite", ["Server", "A second"], rows)
    targets.SQLITE_TASKS.report(ratio(ours, released))


def store_smoke(plan: Plan) -> None:
    """Runs `store` and `sqlite` once, on the example that `cargo test --workspace` built, with no targets."""
    server = Server("Toolrack", [str(REPOSITORY / "target/debug/examples/conformance")])
    with running_postgres() as postgres:
        count_round_trips(server, postgres, 2)
        if not all(measure_rates(server, postgres, replace(plan, rounds=1))[LOCAL]):
            raise RuntimeError("no keyed call was answered")
    on_sqlite(server, plan.seconds)
    print("Every answer was right.")
