"""A FastMCP server: on stdio, or with a port over HTTP."""

import asyncio
import sys

from fastmcp import Context, FastMCP
from mcp import types

server = FastMCP("python")
waits: list[str] = []


@server.tool
def add(a: int, b: int) -> dict[str, int]:
    """Adds two numbers."""
    return {"sum": a + b}


@server.tool
async def count(ctx: Context) -> str:
    """Counts to three."""
    for step in (1, 2, 3):
        await ctx.report_progress(step, 3)
    return "Counted."


@server.tool
def greet(ctx: Context) -> str | types.InputRequiredResult:
    """Asks for a name."""
    answer = (ctx.input_responses or {}).get("who")
    if isinstance(answer, types.ElicitResult) and answer.content:
        return f"Hello {answer.content['name']}"
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    params = types.ElicitRequestFormParams(message="Who?", requested_schema=schema)
    return types.InputRequiredResult(input_requests={"who": types.ElicitRequest(params=params)})


@server.tool
async def wait() -> None:
    """Waits until it is cancelled."""
    waits.append("started")
    try:
        await asyncio.Event().wait()
    finally:
        waits.append("cancelled")


@server.tool
def last_wait() -> str:
    """Says what became of the last wait."""
    return waits[-1] if waits else "none"


@server.prompt
def review(topic: str) -> str:
    """Asks for a review."""
    return f"Review {topic}"


@server.resource(f"py-{'http' if sys.argv[1:] else 'stdio'}://notes/{{name}}")
def note(name: str) -> str:
    """A note."""
    return f"Note {name}"


if sys.argv[1:]:
    server.run(transport="http", host="127.0.0.1", port=int(sys.argv[1]), log_level="warning", show_banner=False)
else:
    server.run(show_banner=False)
