import argparse

from . import (
    builds,
    calls,
    clients,
    deployed,
    events,
    files,
    gateway,
    growth,
    hostile,
    screener,
    sign_in,
    store,
    targets,
    tasks,
    tool_list,
    tool_search,
    workbench,
    workers,
)
from .before import Before
from .rounds import Plan

EVERYTHING = [
    deployed.add,
    calls.shapes,
    calls.run_time,
    calls.receivers,
    calls.waiting,
    calls.full,
    hostile.hostile,
    clients.clients,
    builds.clean,
    builds.release,
    builds.one_tool,
    builds.macros,
    builds.methods,
    growth.tools,
    growth.keys,
    growth.inputs,
    growth.soak,
    workbench.lenses,
    screener.searches,
    tool_list.tool_list,
    gateway.gateway,
    tool_search.tool_search,
    tasks.tasks,
    store.store,
    store.sqlite,
    sign_in.sign_in,
    events.events,
    files.files,
    workers.workers,
]
WITH_TARGETS = [
    deployed.add,
    calls.receivers,
    hostile.hostile,
    builds.clean,
    builds.release,
    builds.macros,
    builds.methods,
]
SMOKE_TESTS = [calls.smoke, store.store_smoke, sign_in.sign_in_smoke, events.events_smoke]
PARTS = {part.__name__: part for part in [*EVERYTHING, *SMOKE_TESTS]}

parser = argparse.ArgumentParser(
    prog="bench/run",
    description="Needs Linux, two cores, wrk, openssl, micromamba, PgBouncer, Python 3.11 and Node 24 or later.",
    epilog="parts:\n" + "\n".join(f"  {name:11} {part.__doc__}" for name, part in PARTS.items()),
    formatter_class=argparse.RawDescriptionHelpFormatter,
)
parser.add_argument(
    "parts", nargs="*", metavar="PART", help="by default all but the smoke tests, or with --before those that use it"
)
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--seconds", type=int, default=2, help="of load, for each server in each round")
parser.add_argument(
    "--before", metavar="REV", help="also measure this commit, in add, hostile, clean, release and macros"
)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - PARTS.keys():
    parser.error(f"unknown part: {', '.join(unknown)}")

before = Before.check_out(arguments.before) if arguments.before else None
for part in [PARTS[name] for name in arguments.parts] or (WITH_TARGETS if before else EVERYTHING):
    part(Plan(arguments.rounds, arguments.seconds, before))
targets.conclude()
