"""FastMCP in front of UPSTREAM: as a proxy, or with DOCUMENT from OpenAPI. Stateless, JSON replies."""

import json
import os
from pathlib import Path

import httpx2
from fastmcp import FastMCP
from fastmcp.server import create_proxy

upstream = os.environ["UPSTREAM"]
if document := os.environ.get("DOCUMENT"):
    mcp = FastMCP.from_openapi(json.loads(Path(document).read_text()), httpx2.AsyncClient(base_url=upstream))
else:
    mcp = create_proxy(f"{upstream}/mcp")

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
