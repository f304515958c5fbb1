"""Prints `SERVER TOOL` for each tool that Codex finds. Its app server lists them without asking a model."""

import json
import subprocess
import sys
from typing import Any

codex = subprocess.Popen(["codex", "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(method: str, params: dict[str, Any]) -> dict[str, Any]:
    print(json.dumps({"id": method, "method": method, "params": params}), file=codex.stdin, flush=True)
    for line in codex.stdout or []:
        message = json.loads(line)
        if message.get("id") == method:
            return dict(message.get("result") or sys.exit(f"Codex refused {method}: {message}"))
    sys.exit(f"Codex exited before it answered {method}")


with codex:
    ask("initialize", {"clientInfo": {"name": "check", "version": "1"}})
    for server in ask("mcpServerStatus/list", {})["data"]:
        for tool in server["tools"]:
            print(server["name"], tool)
    codex.communicate()
