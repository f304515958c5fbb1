"""A caller of the servers in sessions.json, who reaches them directly or through the gateway."""

import hashlib
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client

HERE = Path(__file__).parent
GRAPH = "memory://knowledge-graph"


@dataclass
class Caller:
    name: str
    era: str
    data: Path
    questions: list[dict[str, object]] = field(default_factory=list)
    heard: list[object] = field(default_factory=list)

    @property
    def key(self) -> str:
        """What `${caller.key}` stands for."""
        return hashlib.sha256(f"key:{self.name}".encode()).hexdigest()[:32]

    @property
    def folder(self) -> Path:
        return self.data / self.key

    async def fill_in(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        self.questions.append(params.model_dump(mode="json", exclude_none=True, exclude={"meta", "elicitation_id"}))
        if params.mode == "url":
            return types.ElicitResult(action="accept")
        if "interpretation" in params.requested_schema["properties"]:
            return types.ElicitResult(action="accept", content={"interpretation": "historical"})
        return types.ElicitResult(action="accept", content={"name": self.name})

    async def sample(self, context: object, params: types.CreateMessageRequestParams) -> types.CreateMessageResult:
        self.questions.append(params.model_dump(mode="json", exclude_none=True, exclude={"meta"}))
        return types.CreateMessageResult(role="assistant", model="scripted", content=types.TextContent(text=self.name))

    async def hear(self, message: object) -> None:
        self.heard.append(message)

    def client(self, server: Transport | StdioServerParameters, era: str) -> Client:
        return Client(
            server,
            mode=era,
            cache=None,
            log_level="debug",
            elicitation_callback=self.fill_in,
            sampling_callback=self.sample,
            message_handler=self.hear,
        )

    def directly(self, domain: str) -> Client:
        """Starts the entry's program as the gateway would."""
        text = (HERE / "sessions.json").read_text()
        text = text.replace("${DATA_DIR}", str(self.data)).replace("${caller.key}", self.key)
        entry = json.loads(text)["mcpServers"][domain]
        program = StdioServerParameters(command=entry["command"], args=entry["args"], env=entry.get("env"), cwd=HERE)
        return self.client(program, "legacy")

    @asynccontextmanager
    async def through(self, url: str) -> AsyncIterator[Client]:
        headers = {"Authorization": f"Bearer {self.name}-made-up-key-0123456789"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=120) as http,
            self.client(streamable_http_client(url, http_client=http), self.era) as client,
        ):
            yield client
