"""A task that ends at once, on FastMCP with its default store, which is memory."""

import os

from fastmcp import FastMCP
from fastmcp_tasks import TasksExtension

mcp = FastMCP("bench")
mcp.add_extension(TasksExtension())


@mcp.tool(task=True)
async def deep_research(questions: list[dict[str, object]]) -> str:
    """Declines."""
    return "File attachments are off."


mcp.run(
    transport="http",
    host="127.0.0.1",
    port=int(os.environ["PORT"]),
    path="/mcp",
    stateless_http=True,
    json_response=True,
    log_level="warning",
    show_banner=False,
)
