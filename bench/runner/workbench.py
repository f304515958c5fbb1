"""The workbench on a SQLite file of 100,000 lenses, all of which the caller can see."""

import random
import sqlite3
import string
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from . import servers
from .process import Running, serving
from .rounds import Plan, table
from .workloads import Workload, call

LENSES = 100_000
SEARCHES = 24
OWNER = str(uuid.UUID(int=0))
FORMAT_1 = servers.BENCH.parent / "domains/workbench/migrations/0001.sql"


def fill(file: Path) -> str:
    """Writes format 1, so that the server builds its own indexes. Returns a phrase of one lens alone."""
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(5_000)]
    with closing(sqlite3.connect(file)) as db, db:
        db.executescript(FORMAT_1.read_text())
        db.execute("UPDATE workbench_format SET version = 1")
        db.execute("INSERT INTO lensers VALUES (?, 'local')", [OWNER])
        for n in range(LENSES):
            # A lens and its version share an id, which is random as real ones are.
            key = str(uuid.UUID(int=chance.getrandbits(128) if n else 0))
            body = "explain " + " ".join(chance.choices(words, k=30))
            db.execute(
                "INSERT INTO lenses VALUES (?, ?, 'private', 'published', NULL, ?, ?, ?, ?, NULL, ?, ?)",
                [key, OWNER, key, n, n, f"Lens {n}", f"lens {n}", body],
            )
            db.execute("INSERT INTO lens_versions VALUES (?, ?, 1, ?, '[]', ?)", [key, key, n, body])
    return body[-30:]


def alone(running: Running, workload: Workload) -> float:
    """Milliseconds for one call."""
    started = time.perf_counter()
    running.ask(workload)
    return (time.perf_counter() - started) * 1000


def beside(running: Running, workload: Workload, search: Workload) -> float:
    """Milliseconds for a call that arrives just after the searches."""
    with ThreadPoolExecutor(SEARCHES) as threads:
        searches = [threads.submit(running.ask, search) for _ in range(SEARCHES)]
        time.sleep(0.05)
        if all(each.done() for each in searches):
            raise RuntimeError("the searches ended before the call began")
        elapsed = alone(running, workload)
        for each in searches:
            each.result()
    return elapsed


def lenses(plan: Plan) -> None:
    """The workbench with 100,000 lenses."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "workbench.db")
        rare = fill(file)
        env = {"WORKBENCH_DATABASE_URL": f"sqlite://{file}", "WORKBENCH_QUOTA_BYTES": "0"}
        server = servers.product("workbench", "--domains", "basics,lens", env=env)
        oldest, everything, last = '"Lens 0"', f'"total":{LENSES}', {"offset": LENSES - 20}
        get = call("get_lens", {"lens_id": OWNER}, oldest)
        broad = call("search_lenses", {"query": "explain"}, everything)
        calls = {
            "`get_lens`": get,
            "`list_lenses`, first page": call("list_lenses", {}, everything),
            "`list_lenses`, middle page": call("list_lenses", {"offset": LENSES // 2}, f'"Lens {LENSES // 2 - 1}"'),
            "`list_lenses`, last page": call("list_lenses", {**last}, oldest),
            "`search_lenses`, one match": call("search_lenses", {"query": rare}, '"total":1,'),
            "`search_lenses`, all match": broad,
            "`search_lenses`, all match, last page": call("search_lenses", {"query": "explain", **last}, oldest),
            "`create_lens`": call("create_lens", {"title": "New", "template_body": "words " * 40}, '"New"'),
        }
        started = time.perf_counter()
        with serving(server) as running:
            times = {"First start, which migrates from format 1": (time.perf_counter() - started) * 1000}
            running.ask(get)
            crowded = [beside(running, get, broad) for _ in range(plan.rounds)]
            times[f"`get_lens` beside {SEARCHES} searches that match all"] = median(crowded)
            # In turn, because the last one adds lenses.
            for name, workload in calls.items():
                times[name] = median(plan.interleave([workload], partial(alone, running))[0])
    table(f"{LENSES:,} lenses", ["Call", "Time"], [[name, f"{ms:,.1f} ms"] for name, ms in times.items()])
