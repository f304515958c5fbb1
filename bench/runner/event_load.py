"""Subscribers that count what they get, and callers that emit. They parse as little as they can."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from .workloads import Workload, call

EVENT = "order.shipped"
SECRET = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
OCCURRENCE = b'"eventId"'
CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
TIMEOUT_SECONDS = 60


@dataclass
class Deliveries:
    count: int = 0
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def add(self, count: int) -> None:
        self.count += count
        self.changed.set()

    async def reach(self, count: int) -> None:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while self.count < count:
                self.changed.clear()
                await self.changed.wait()


class Receiver(asyncio.Protocol):
    """One connection to the receiver of webhooks."""

    def __init__(self, deliveries: Deliveries) -> None:
        self.deliveries = deliveries
        self.unread = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.unread += data
        head, _, body = self.unread.partition(b"\r\n\r\n")
        length = CONTENT_LENGTH.search(head)
        if not length or not body or len(body) < int(length[1]):
            return
        self.unread = b""
        if OCCURRENCE in body:
            self.transport.write(b"HTTP/1.1 204 No Content\r\n\r\n")
            self.deliveries.add(1)
        else:
            answer = json.dumps({"challenge": json.loads(body)["challenge"]}).encode()
            self.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(answer), answer))


def request_of(workload: Workload) -> bytes:
    headers = {"Host": "127.0.0.1", "Content-Length": len(workload.body), **workload.headers}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST /mcp HTTP/1.1\r\n{lines}\r\n{workload.body}".encode()


class Caller:
    """Sends requests one after another, on one connection."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    async def send(self, workload: Workload) -> None:
        self.writer.write(request_of(workload))
        length = CONTENT_LENGTH.search(await self.reader.readuntil(b"\r\n\r\n"))
        body = await (self.reader.readexactly(int(length[1])) if length else self.reader.readuntil(b"\r\n0\r\n\r\n"))
        if workload.expected.encode() not in body or b'"isError":true' in body:
            raise RuntimeError(f"wrong answer: {body[:400]!r}")

    async def ship(self, count: int) -> None:
        await self.send(call("ship_orders", {"first": 1, "count": count, "region": "eu"}, '"result"'))

    async def subscribe(self, url: str) -> None:
        delivery = {"mode": "webhook", "url": url, "secret": SECRET}
        params: dict[str, object] = {"name": EVENT, "arguments": {"region": "eu"}, "delivery": delivery}
        await self.send(Workload("events/subscribe", params, '"refreshBefore"'))


@asynccontextmanager
async def calling(port: int) -> AsyncIterator[Caller]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        yield Caller(reader, writer)
    finally:
        writer.close()


@asynccontextmanager
async def streaming(port: int, deliveries: Deliveries) -> AsyncIterator[None]:
    async def count(reader: asyncio.StreamReader) -> None:
        # The word may be split between two reads.
        tail = b""
        while data := await reader.read(1 << 20):
            data = tail + data
            deliveries.add(data.count(OCCURRENCE))
            tail = data[1 - len(OCCURRENCE) :]

    async with calling(port) as caller:
        caller.writer.write(request_of(Workload("events/stream", {"name": EVENT, "arguments": {"region": "eu"}}, "")))
        await asyncio.wait_for(caller.reader.readuntil(b"notifications/events/active"), TIMEOUT_SECONDS)
        counting = asyncio.create_task(count(caller.reader))
        try:
            yield
        finally:
            counting.cancel()


async def deliveries_a_second(caller: Caller, deliveries: Deliveries, subscribers: int, seconds: float) -> float:
    """Emits 100 events at a time, and stays at most two calls ahead of the deliveries."""
    began, before, expected = time.perf_counter(), deliveries.count, deliveries.count
    while time.perf_counter() < began + seconds:
        await caller.ship(100)
        await deliveries.reach(expected)
        expected += 100 * subscribers
    await deliveries.reach(expected)
    if deliveries.count != expected:
        raise RuntimeError(f"{deliveries.count - expected} events came twice")
    return (expected - before) / (time.perf_counter() - began)
