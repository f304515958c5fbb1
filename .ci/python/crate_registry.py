"""crate_registry.py PORT: a Cargo registry that takes two crates at once, and then refuses every other try."""

import hashlib
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

ADDRESS = f"http://127.0.0.1:{sys.argv[1]}"
files = {"config.json": json.dumps({"dl": ADDRESS + "/{crate}.crate", "api": ADDRESS}).encode()}
verdicts = iter([True, True, *[False, True] * 10])


class Registry(BaseHTTPRequestHandler):
    def reply(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        file = files.get(self.path.rsplit("/", 1)[1])
        self.reply(200 if file else 404, file or b"")

    def do_PUT(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        end = 4 + int.from_bytes(body[:4], "little")
        package, crate = json.loads(body[4:end]), body[end + 4 :]
        name = package["name"]
        if name in files:
            return self.reply(400, b'{"errors": [{"detail": "that version exists"}]}')
        if not next(verdicts):
            return self.reply(429, b'{"errors": [{"detail": "too many new crates"}]}')
        dependencies = [{**dependency, "req": dependency["version_req"]} for dependency in package["deps"]]
        entry = {"name": name, "vers": package["vers"], "deps": dependencies, "features": {}}
        files[name] = json.dumps({**entry, "cksum": hashlib.sha256(crate).hexdigest()}).encode()
        files[f"{name}.crate"] = crate
        print(name, flush=True)
        self.reply(200, b"{}")


HTTPServer(("127.0.0.1", int(sys.argv[1])), Registry).serve_forever()
