"""The requests that are sent, and what a right answer to each contains."""

import json
from dataclasses import dataclass, field

REVISION, OLDER_REVISION = "2026-07-28", "2025-11-25"


@dataclass(frozen=True)
class Workload:
    method: str
    params: dict[str, object]
    expected: str
    extra_headers: dict[str, str] = field(default_factory=dict)
    capabilities: dict[str, object] = field(default_factory=dict)
    is_modern: bool = True

    @property
    def body(self) -> str:
        meta = {
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientCapabilities": self.capabilities,
        }
        params = {**self.params, "_meta": meta} if self.is_modern else self.params
        request = {"jsonrpc": "2.0", "id": 1, "method": self.method, "params": params}
        return json.dumps(request, separators=(",", ":"))

    @property
    def headers(self) -> dict[str, str]:
        name = {"Mcp-Name": str(self.params["name"])} if "name" in self.params else {}
        mirrors = {"MCP-Protocol-Version": REVISION, "Mcp-Method": self.method, **name}
        return {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            **(mirrors if self.is_modern else {"MCP-Protocol-Version": OLDER_REVISION}),
            **self.extra_headers,
        }

    @property
    def lua_headers(self) -> str:
        """The headers as a table, for a script of wrk's."""
        return "{" + ", ".join(f'["{name}"] = "{value}"' for name, value in self.headers.items()) + "}"


def call(tool: str, arguments: dict[str, object], expected: str) -> Workload:
    return Workload("tools/call", {"name": tool, "arguments": arguments}, expected)


def order(lines: int) -> Workload:
    customer = {"name": "Example Trading", "country": "DE", "tier": "gold"}
    items = [{"sku": f"SKU-{index:06}", "quantity": 2, "cents": 1250} for index in range(lines)]
    return call("quote_order", {"customer": customer, "lines": items}, f'"cents":{lines * 2250}')


def echo(size: int) -> Workload:
    sentence = "The quick brown fox jumps over the lazy dog, twice, and then rests.\n"
    text = (sentence * (size // len(sentence) + 1))[:size]
    return call("echo_text", {"text": text}, json.dumps(text))


ADD = call("add_numbers", {"a": 1200.25, "b": 34.5}, "1234.75")
LIST = Workload("tools/list", {}, '"find_44"')
