"""Build times, and the one-tool server."""

from collections.abc import Callable
from functools import partial
from statistics import median

from .generated import FIND, RMCP, TOOLRACK, Project
from .load import over_http
from .process import first_answer_ms
from .rounds import Plan, ratio, table

PROJECTS = [TOOLRACK, RMCP]
HEADER = ["Measure", "Toolrack", "rmcp", "Ratio"]


def compare(plan: Plan, name: str, unit: str, measure: Callable[[Project], float]) -> list[str]:
    ours, theirs = plan.interleave(PROJECTS, measure)
    return [name, f"{median(ours):.3g} {unit}", f"{median(theirs):.3g} {unit}", f"{ratio(ours, theirs):.2f}×"]


def clean(plan: Plan) -> None:
    """Clean debug builds of a one-tool server."""
    row = compare(plan, "`cargo build`", "s", partial(Project.clean_build, profile="dev"))
    table("A clean debug build of a one-tool server", HEADER, [row])


def release(plan: Plan) -> None:
    """Clean release builds of a one-tool server."""
    row = compare(plan, "`cargo build --release`", "s", partial(Project.clean_build, profile="release"))
    table("A clean release build of a one-tool server", HEADER, [row])


def one_tool(plan: Plan) -> None:
    """Memory and startup of a one-tool server."""
    built = {project: project.release(1) for project in PROJECTS}
    rows = [
        compare(plan, "Peak memory under load", "MB", lambda p: over_http(built[p], FIND, plan.seconds).peak_mb),
        compare(Plan(plan.rounds * 20, 0), "First answer on stdio", "ms", lambda p: first_answer_ms(built[p], FIND)),
    ]
    table("A one-tool server", HEADER, rows)


def macros(plan: Plan) -> None:
    """Compiling 300 tools."""
    rows = []
    for command in ("check", "build"):
        for project in PROJECTS:
            project.rebuild(1, command)
        rows.append(compare(plan, f"`cargo {command}`", "s", partial(Project.rebuild, tools=300, command=command)))
    table("300 three-argument tools", HEADER, rows)
