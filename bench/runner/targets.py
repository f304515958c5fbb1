"""What Toolrack must reach, and what it aims for. The parts report here, and the run ends with the verdict."""

from dataclasses import dataclass

from .rounds import table


@dataclass(frozen=True)
class Target:
    name: str
    least: float
    goal: float | None
    unit: str = "×"
    is_ceiling: bool = True

    def report(self, value: float, before: float | None = None) -> None:
        RESULTS.append((self, value, before))

    def is_met(self, value: float, limit: float) -> bool:
        return value <= limit if self.is_ceiling else value >= limit


ADD_TO_FLOOR = Target("`add_numbers` as deployed, to the floor", 0.75, 0.9, is_ceiling=False)
ADD_TO_FLYMCPRUST = Target("`add_numbers` as deployed, to flymcprust", 1.35, 1.7, is_ceiling=False)
# The goal is the same rate, and the least allows for the noise between rounds.
METHOD_TO_FUNCTION = Target("A method's calls a second, to a free function's", 0.95, 1.0, is_ceiling=False)
MOUNTED_TO_FUNCTION = Target("A mounted method's calls a second, to a free function's", 0.95, 1.0, is_ceiling=False)
CLEAN_DEBUG = Target("One tool: a clean debug build, to rmcp's", 1.0, 0.8)
CLEAN_RELEASE = Target("One tool: a clean release build, to rmcp's", 1.1, 0.9)
CLEAN_ONLY_CLI = Target("One tool: a clean debug build with only `cli`, to rmcp's", 0.8, 0.6)
MANY_TOOLS_CHECK = Target("300 tools: `cargo check`, to rmcp's", 0.24, 0.2)
MANY_METHODS_CHECK = Target("300 methods: `cargo check`, to rmcp's", 0.3, None)
MANY_TOOLS_EDIT = Target("300 tools: `cargo build` after one edit, to rmcp's", 0.29, 0.2)
HOSTILE_LOAD = Target("Hostile load, with `toolrack-server`'s allocator", 512, None, " MB")
TOOL_LIST = Target("Characters in `tools/list` of `toolrack-server`", 55_000, 40_000, "")
KEYED_ROUND_TRIPS = Target("Round trips to Postgres: a keyed call", 3, 2, "")
TASK_ROUND_TRIPS = Target("Round trips to Postgres: a task", 3, 2, "")
POLL_ROUND_TRIPS = Target("Round trips to Postgres: a poll on its own replica", 0, 0, "")
KEYED_FAR = Target("Keyed calls at 20 ms, 128 at once, to the floor", 3.5, 8, is_ceiling=False)
KEYED_REPLICAS = Target("Keyed calls at 20 ms on three replicas, to one", 2.3, 3, is_ceiling=False)
KEYED_LOCAL = Target("Keyed calls on a local Postgres, to the floor", 0.5, 1, is_ceiling=False)
SQLITE_TASKS = Target("Tasks on SQLite, to the released build", 4, 10, is_ceiling=False)
SIGNED_IN_TO_KEY = Target("Signed-in calls a second, to an API key's", 0.9, None, is_ceiling=False)
SIGNED_IN_ROUND_TRIPS = Target("Round trips to the store in 1,000 signed-in calls", 0, None, "")
SIGNED_IN_PROVIDER_REQUESTS = Target("Requests to the provider in 1,000 signed-in calls", 0, None, "")
MEANING_FIRST = Target("MetaTool with embeddings: the right tool first", 51, 60, "%", is_ceiling=False)
MEANING_IN_FIVE = Target("MetaTool with embeddings: in the first five", 72, 80, "%", is_ceiling=False)
EXAMPLES_FIRST = Target("MetaTool with examples: the right tool first", 50, 55, "%", is_ceiling=False)
EXAMPLES_IN_FIVE = Target("MetaTool with examples: in the first five", 72, 78, "%", is_ceiling=False)
SEARCH_REPLY = Target("A search's reply, to the full definitions of its matches", 1 / 2, 1 / 3)
TOOLS_LIST = Target("`tools/list` of `toolrack-server`, in thousands of characters", 55, 40, "")
EVENTS_BY_STREAM = Target("Events delivered by stream, to the TypeScript SDK's", 2, None, is_ceiling=False)
EVENTS_BY_WEBHOOK = Target("Events delivered by webhook, to the TypeScript SDK's", 2, None, is_ceiling=False)
EVENTS_FAR = Target("Events a second on Postgres at 20 ms, 128 calls at once", 1000, None, "", is_ceiling=False)
IDLE_STREAM_ROUND_TRIPS = Target("Round trips to Postgres a second, for each idle stream", 0, None, "")
FILE_IN = Target("A file of 1 GB coming in, to plain axum's rate", 0.5, None, is_ceiling=False)
FILE_OUT = Target("A file of 1 GB going out, to plain axum's rate", 0.5, None, is_ceiling=False)
FILE_MEMORY = Target("The memory that a file of 1 GB adds", 20, None, " MB")
# The default of MCP_MAX_BUFFERED_BYTES.
MANY_FILES_MEMORY = Target("The memory that 50 files of 20 MB add at once", 134, None, " MB")

RESULTS: list[tuple[Target, float, float | None]] = []


def conclude() -> None:
    def figure(target: Target, value: float | None) -> str:
        return "" if value is None else f"{float(f'{value:.3g}'):g}{target.unit}"

    def verdict(target: Target, value: float, limit: float | None) -> str:
        return figure(target, limit) + ("" if limit is None or target.is_met(value, limit) else ", **missed**")

    rows = [
        [it.name, figure(it, before), figure(it, value), verdict(it, value, it.least), verdict(it, value, it.goal)]
        for it, value, before in RESULTS
    ]
    if rows:
        table("Targets", ["Measure", "Before", "Result", "Least", "Goal"], rows)
    if missed := [it.name for it, value, _ in RESULTS if not it.is_met(value, it.least)]:
        raise SystemExit(f"missed: {'; '.join(missed)}")
