"""A loopback proxy that stands in for the network between a server and its database."""

import asyncio
import selectors
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

MIN_QUIET_SECONDS = 0.04


@dataclass
class Proxy:
    """A round trip is counted when a client sends on a connection that has answered since it last sent."""

    upstream_port: int
    round_trip_seconds: float
    port: int = 0
    round_trips: int = 0
    connections: int = 0
    last_delivery: float = 0

    def wait_until_quiet(self) -> None:
        """Lets work that goes on after a reply finish. It gives up on traffic that never stops."""
        deadline = time.monotonic() + 2
        quiet = max(2 * self.round_trip_seconds, MIN_QUIET_SECONDS)
        while time.monotonic() < deadline:
            time.sleep(quiet)
            if time.monotonic() - self.last_delivery > quiet:
                return

    async def serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        self.connections += 1
        is_answered = True

        def on_request() -> None:
            nonlocal is_answered
            self.round_trips += is_answered
            is_answered = False

        def on_reply() -> None:
            nonlocal is_answered
            is_answered = True

        # TCP's handshake takes a round trip too.
        await asyncio.sleep(self.round_trip_seconds)
        from_database, to_database = await asyncio.open_connection("127.0.0.1", self.upstream_port)
        await asyncio.gather(
            self.relay(from_client, to_database, on_read=on_request),
            self.relay(from_database, to_client, on_delivery=on_reply),
        )

    async def relay(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        on_read: Callable[[], None] = lambda: None,
        on_delivery: Callable[[], None] = lambda: None,
    ) -> None:
        """Goes on reading while earlier bytes wait, so that pipelined messages share one delay."""
        # Timers that are due at the same moment run in any order, so the bytes are kept in a queue.
        waiting: deque[bytes] = deque()

        def deliver() -> None:
            data = waiting.popleft()
            self.last_delivery = time.monotonic()
            if not writer.is_closing():
                on_delivery()
                writer.write(data)

        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                on_read()
                waiting.append(data)
                asyncio.get_running_loop().call_later(self.round_trip_seconds / 2, deliver)
        await asyncio.sleep(self.round_trip_seconds / 2)
        writer.close()


@contextmanager
def delaying(upstream_port: int, round_trip_seconds: float) -> Iterator[Proxy]:
    proxy = Proxy(upstream_port, round_trip_seconds)
    # epoll rounds each wait up to a whole millisecond, and select does not.
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selectors.SelectSelector())) as runner:
        listener = runner.run(asyncio.start_server(proxy.serve, "127.0.0.1", 0))
        proxy.port = listener.sockets[0].getsockname()[1]
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield proxy
        finally:
            # The clients have gone, and their connections take this long to close at both ends.
            proxy.wait_until_quiet()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            listener.close()
