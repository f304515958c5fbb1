"""Build times, and the one-tool server."""

from functools import partial
from statistics import median

from . import targets
from .generated import FIND, RMCP, STDIO_ONLY, TOOLRACK, Project
from .load import over_http
from .process import first_answer_ms
from .rounds import Plan, ratio, table

# Two builds of one project differ by about this much.
LEVEL = 1.05
PROJECTS = [TOOLRACK, RMCP]
HEADER = ["Measure", "Toolrack", "rmcp", "Ratio"]


def row(name: str, unit: str, ours: list[float], theirs: list[float]) -> list[str]:
    return [name, f"{median(ours):.3g} {unit}", f"{median(theirs):.3g} {unit}", f"{ratio(ours, theirs):.2f}×"]


def clean(plan: Plan) -> None:
    """Clean debug builds of a one-tool server, in at most three rounds."""
    build = partial(Project.clean_build, profile="dev")
    ours, theirs, stdio_only = plan.shortened().interleave([*PROJECTS, STDIO_ONLY], build)
    rows = [row("`cargo build`", "s", ours, theirs), row("The same, with only stdio", "s", stdio_only, theirs)]
    table("A clean debug build of a one-tool server", HEADER, rows)
    targets.at_most("One tool: a clean build, to rmcp's", ratio(ours, theirs), LEVEL, 1)
    targets.at_most("The same with only stdio", ratio(stdio_only, theirs), LEVEL, 0.5)


def release(plan: Plan) -> None:
    """One clean release build of a one-tool server."""
    times = Plan(1, 0).interleave(PROJECTS, partial(Project.clean_build, profile="release"))
    table("A clean release build of a one-tool server", HEADER, [row("`cargo build --release`", "s", *times)])


def one_tool(plan: Plan) -> None:
    """Memory and startup of a one-tool server."""
    built = [project.release(1) for project in PROJECTS]
    memory = plan.interleave(built, lambda server: over_http(server, FIND, plan.seconds).peak_mb)
    startup = Plan(plan.rounds * 40, 0).interleave(built, lambda server: first_answer_ms(server, FIND))
    rows = [row("Peak memory under load", "MB", *memory), row("First answer on stdio", "ms", *startup)]
    table("A one-tool server", HEADER, rows)
    targets.at_most("One tool: the first answer, to rmcp's", ratio(*startup), 1.3, 1)


def macros(plan: Plan) -> None:
    """Compiling 300 tools, in at most three rounds."""
    times = {}
    for command in ("check", "build"):
        for project in PROJECTS:
            project.rebuild(1, command)
        rebuild = partial(Project.rebuild, tools=300, command=command)
        times[f"`cargo {command}`"] = plan.shortened().interleave(PROJECTS, rebuild)
    times["`cargo build` after one edit"] = plan.shortened().interleave(PROJECTS, Project.edit)
    table("300 three-argument tools", HEADER, [row(name, "s", *own) for name, own in times.items()])
    for name, own in times.items():
        targets.at_most(f"300 tools: {name}, to rmcp's", ratio(*own), 0.3, 0.2)
