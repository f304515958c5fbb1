"""A stand-in for GitHub on loopback, which signs one user in without a page and counts its requests."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

USER = {"id": 1, "login": "bench"}


class GitHub(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.paths: list[str] = []

    def wait_until_quiet(self) -> None:
        """Lets the calls that a load left unanswered finish, so that their requests are not counted later."""
        seen = -1
        while seen < (seen := len(self.paths)):
            time.sleep(0.3)

    def handle_error(self, request: object, client_address: object) -> None:
        """The servers are killed with their connections open."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: GitHub

    def log_message(self, format: str, *args: object) -> None:
        pass

    def answer(self, status: int, body: object, headers: dict[str, str] | None = None) -> None:
        self.server.paths.append(self.path)
        content = json.dumps(body).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/login/oauth/authorize":
            query = dict(parse_qsl(url.query))
            answer = urlencode({"code": secrets.token_hex(8), "state": query["state"]})
            self.answer(302, None, {"Location": f"{query['redirect_uri']}?{answer}"})
        else:
            self.answer(200, USER if url.path == "/api/v3/user" else [], {"X-OAuth-Scopes": "user"})

    def do_POST(self) -> None:
        """The token endpoint, of an app whose tokens expire."""
        self.rfile.read(int(self.headers["Content-Length"]))
        tokens = {name: secrets.token_hex(20) for name in ("access_token", "refresh_token")}
        self.answer(200, {**tokens, "token_type": "bearer", "scope": "user", "expires_in": 28_800})


@contextmanager
def running_github() -> Iterator[GitHub]:
    with GitHub() as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
