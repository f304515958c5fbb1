"""The screener's peak memory when many searches of a large index come at once."""

import json
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Barrier, Thread

from . import servers
from .process import Server, serving
from .rounds import Plan, table
from .workloads import call

STOCKS, SEARCHES, LIMIT_MIB = 20_000, 400, 100
LISTED = [{"name": f"Example Company {n}", "slug": f"example-{n}"} for n in range(STOCKS)]
INDEX = json.dumps({"available_stocks": LISTED}).encode()
SEARCH = call("search_stocks", {"query": "company 1999"}, '"total":11')


class Bucket(BaseHTTPRequestHandler):
    """Answers every key with the index, as late as a bucket across a network would."""

    def do_GET(self) -> None:
        time.sleep(0.05)
        body = b"" if self.headers["If-None-Match"] == '"1"' else INDEX
        self.send_response(200 if body else 304)
        self.send_header("ETag", '"1"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Listener(ThreadingHTTPServer):
    request_queue_size = SEARCHES


@contextmanager
def bucket() -> Iterator[dict[str, str]]:
    with Listener(("127.0.0.1", 0), Bucket) as listener:
        Thread(target=listener.serve_forever, daemon=True).start()
        try:
            names = dict.fromkeys(["R2_ACCESS_KEY_ID", "R2_SECRET_ACCESS_KEY", "R2_BUCKET_NAME"], "benchmark")
            yield names | {"R2_ENDPOINT": f"http://127.0.0.1:{listener.server_port}"}
        finally:
            listener.shutdown()


@contextmanager
def folder() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as root:
        Path(root, "stocks").mkdir()
        Path(root, "stocks/index.json").write_bytes(INDEX)
        yield {"SCREENER_DIR": root}


def peak_mib(server: Server) -> float:
    with serving(server) as running, ThreadPoolExecutor(SEARCHES) as clients:
        together = Barrier(SEARCHES, timeout=60)

        def search(_: int) -> None:
            together.wait()
            running.ask(SEARCH)

        list(clients.map(search, range(SEARCHES)))
        return running.memory_mb() * 1e6 / 2**20


def searches(plan: Plan) -> None:
    """The screener's peak memory under 400 searches at once. Fails at 100 MiB."""
    with bucket() as in_bucket, folder() as in_folder:
        sources = {"A bucket": in_bucket, "A folder": in_folder}
        subjects = [servers.product(name, "--domains", "screener", env=env) for name, env in sources.items()]
        peaks = [max(own) for own in plan.interleave(subjects, peak_mib)]
    rows = [[name, f"{peak:.0f} MiB"] for name, peak in zip(sources, peaks, strict=True)]
    table(f"{SEARCHES} searches of {STOCKS:,} stocks at once", ["Source", "Highest peak"], rows)
    if max(peaks) >= LIMIT_MIB:
        raise SystemExit(f"the screener must stay under {LIMIT_MIB} MiB")
