"""Edits the new server in this folder, while it is connected through its entry in .cursor/mcp.json.

The argument is the number of saves to time, each against one `cargo build` of a like change.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

SOURCE = Path("src/hello/get_greeting.rs")
ORIGINAL = SOURCE.read_text()


class Client:
    """Starts the entry as a desktop app would: in another folder, with a bare environment."""

    def __init__(self) -> None:
        entry = json.loads(Path(".cursor/mcp.json").read_text())["mcpServers"]["shop"]
        # These keep the build offline, and the same as the one that is there.
        kept = {k: v for k, v in os.environ.items() if k.startswith("CARGO_")}
        self.process = subprocess.Popen(
            [entry["command"], *entry["args"]],
            cwd="/",
            env=kept | entry["env"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.notifications: list[str] = []
        info = {"name": "check", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
        self.request("initialize", hello | {"clientInfo": info})

    def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(message), file=self.process.stdin, flush=True)
        while "id" not in (reply := json.loads(self.process.stdout.readline())):
            self.notifications.append(reply["method"])
        return dict(reply["result"])

    def greet(self) -> str:
        params = {"name": "get_greeting", "arguments": {"name": "Ada"}}
        return str(self.request("tools/call", params)["content"][0]["text"])

    def close(self) -> None:
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0


def save(greeting: str) -> None:
    SOURCE.write_text(ORIGINAL.replace("Hello, {name}", greeting))


def check() -> None:
    client = Client()
    assert client.greet() == "Hello, Ada!"
    save("Welcome, {nmae}")
    errors = client.greet()
    assert "cannot find value `nmae`" in errors and SOURCE.name in errors, errors
    save("Welcome, {name}")
    assert client.greet() == "Welcome, Ada!"
    assert "notifications/tools/list_changed" in client.notifications
    client.close()


def measure(saves: int) -> None:
    builds, answers = [], []
    for number in range(saves):
        began = time.monotonic()
        save(f"Built {number}, {{name}}")
        subprocess.run(["cargo", "build", "--quiet"], check=True)
        builds.append(time.monotonic() - began)

        client = Client()
        began = time.monotonic()
        save(f"Saved {number}, {{name}}")
        assert client.greet() == f"Saved {number}, Ada!"
        answers.append(time.monotonic() - began)
        client.close()
    more = [answer - build for answer, build in zip(answers, builds, strict=True)]
    series = {"cargo build": builds, "save to answer": answers, "difference": more}
    for name, times in series.items():
        spread = f"{min(times):.3f} to {max(times):.3f}"
        print(f"{name}: median {statistics.median(times):.3f} s, {spread}")


check()
if saves := int(sys.argv[1]):
    measure(saves)
SOURCE.write_text(ORIGINAL)
