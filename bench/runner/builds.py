"""Build times, and the one-tool server."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median

from . import targets
from .generated import FIND, METHODS, RMCP, STDIO_ONLY, TOOLRACK, Project
from .load import over_http
from .process import first_answer_ms
from .rounds import Plan, ratio, table

HEADER = ["Measure", "Toolrack", "rmcp", "Ratio"]
# Each project's seconds, round by round.
Times = dict[Project, list[float]]


def row(name: str, unit: str, ours: list[float], theirs: list[float]) -> list[str]:
    return [name, f"{median(ours):.3g} {unit}", f"{median(theirs):.3g} {unit}", f"{ratio(ours, theirs):.2f}×"]


def beside_rmcp(plan: Plan, *ours: Project) -> list[Project]:
    earlier = [replace(project, before=plan.before) for project in ours if plan.before]
    return [*ours, *earlier, RMCP]


def time_each(plan: Plan, projects: list[Project], build: Callable[[Project], float]) -> Times:
    return dict(zip(projects, plan.shortened().interleave(projects, build), strict=True))


def compare(plan: Plan, name: str, times: Times, ours: Project, target: targets.Target | None) -> list[list[str]]:
    """Reports one measure to its target, and returns its rows: this tree's, and the earlier commit's."""
    rows = [row(name, "s", times[ours], times[RMCP])]
    before = None
    if plan.before:
        earlier = times[replace(ours, before=plan.before)]
        rows.append(row(f"Before, at {plan.before.commit}", "s", earlier, times[RMCP]))
        before = ratio(earlier, times[RMCP])
    if target:
        target.report(ratio(times[ours], times[RMCP]), before)
    return rows


def clean(plan: Plan) -> None:
    """Clean debug builds of a one-tool server, in at most three rounds."""
    times = time_each(plan, beside_rmcp(plan, TOOLRACK, STDIO_ONLY), partial(Project.clean_build, profile="dev"))
    rows = compare(plan, "`cargo build`", times, TOOLRACK, targets.CLEAN_DEBUG)
    rows += compare(plan, "With only `cli`", times, STDIO_ONLY, targets.CLEAN_ONLY_CLI)
    table("A clean debug build of a one-tool server", HEADER, rows)


def release(plan: Plan) -> None:
    """One clean release build of a one-tool server."""
    build = partial(Project.clean_build, profile="release")
    times = time_each(replace(plan, rounds=1), beside_rmcp(plan, TOOLRACK), build)
    rows = compare(plan, "`cargo build --release`", times, TOOLRACK, targets.CLEAN_RELEASE)
    table("A clean release build of a one-tool server", HEADER, rows)


def one_tool(plan: Plan) -> None:
    """Memory and startup of a one-tool server."""
    built = [project.release(1) for project in (TOOLRACK, RMCP)]
    memory = plan.interleave(built, lambda server: over_http(server, FIND, plan.seconds).peak_mb)
    startup = Plan(plan.rounds * 40, 0).interleave(built, lambda server: first_answer_ms(server, FIND))
    rows = [row("Peak memory under load", "MB", *memory), row("First answer on stdio", "ms", *startup)]
    table("A one-tool server", HEADER, rows)


def macros(plan: Plan) -> None:
    """Compiling 300 tools, in at most three rounds."""
    projects = beside_rmcp(plan, TOOLRACK)
    rows = []
    for command, target in [("check", targets.MANY_TOOLS_CHECK), ("build", None)]:
        for project in projects:
            project.rebuild(1, command)
        times = time_each(plan, projects, partial(Project.rebuild, tools=300, command=command))
        rows += compare(plan, f"`cargo {command}`", times, TOOLRACK, target)
    times = time_each(plan, projects, Project.edit)
    rows += compare(plan, "`cargo build` after one edit", times, TOOLRACK, targets.MANY_TOOLS_EDIT)
    table("300 three-argument tools", HEADER, rows)


def methods(plan: Plan) -> None:
    """Checking 300 methods, in at most three rounds."""
    # An earlier commit may have no methods.
    plan = replace(plan, before=None)
    projects = beside_rmcp(plan, METHODS)
    for project in projects:
        project.rebuild(1, "check")
    times = time_each(plan, projects, partial(Project.rebuild, tools=300, command="check"))
    rows = compare(plan, "`cargo check`", times, METHODS, targets.MANY_METHODS_CHECK)
    table("300 three-argument methods", HEADER, rows)
