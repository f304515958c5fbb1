"""An MCP server of a 2025 revision, which gives each client a session and holds its stream open."""

import json
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .workloads import ADD, OLDER_REVISION

RESULTS: dict[str, object] = {
    "initialize": {
        "protocolVersion": OLDER_REVISION,
        "capabilities": {"tools": {"listChanged": True}},
        "serverInfo": {"name": "legacy", "version": "1"},
    },
    "tools/list": {"tools": [{"name": ADD.params["name"], "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "Added."}]},
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        result = RESULTS.get(message["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "No such method."}}
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}).encode() if "id" in message else b""
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if message["method"] == "initialize":
            self.send_header("Mcp-Session-Id", uuid.uuid4().hex)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        # It returns when the client has gone.
        self.rfile.read()

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def legacy_upstream() -> Iterator[str]:
    """Serves on loopback, and gives its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()
