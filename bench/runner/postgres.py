"""A throwaway Postgres with a PgBouncer in front of it, and the floor that `pgbench` sets there."""

import re
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .before import REPOSITORY

# Both programs stop when the shell's input closes.
START = """
set -euo pipefail
source .ci/lib.sh
start_postgres
start_pgbouncer
echo "$postgres_password $postgres_port ${pgbouncer_url##*:} $(command -v pgbench)"
read -r || true
"""

FLOOR_CONNECTIONS = 8
FLOOR_TABLE = "CREATE TABLE calls (key BIGINT PRIMARY KEY, status TEXT NOT NULL, result TEXT)"
FLOOR_SCRIPT = r"""
\set key random(1, 9000000000000000000)
INSERT INTO calls (key, status) VALUES (:key, 'working');
UPDATE calls SET status = 'completed', result = 'Paid.' WHERE key = :key;
"""


@dataclass(frozen=True)
class Postgres:
    password: str
    port: int
    pooler_port: int
    programs: Path

    def url(self, port: int, database: str) -> str:
        return f"postgres://toolrack:{self.password}@127.0.0.1:{port}/{database}"

    def execute(self, database: str, statement: str) -> None:
        command = [str(self.programs / "psql"), "-Xq", "-c", statement, self.url(self.port, database)]
        subprocess.run(command, env={}, check=True)

    @contextmanager
    def database(self) -> Iterator[str]:
        """The name of an empty one. It is dropped afterwards, so that no vacuum slows the next measure."""
        name = f"bench_{secrets.token_hex(8)}"
        self.execute("postgres", f"CREATE DATABASE {name}")
        yield name
        self.execute("postgres", f"DROP DATABASE {name} WITH (FORCE)")

    def floor(self, port: int, seconds: int) -> tuple[int, float]:
        """How many times it committed an insert and then an update, and how many times a second."""
        # A thread stands still while it prepares a statement, so each connection has its own.
        clients = [f"--client={FLOOR_CONNECTIONS}", f"--jobs={FLOOR_CONNECTIONS}", f"--time={seconds}"]
        command = [str(self.programs / "pgbench"), "--no-vacuum", "--protocol=prepared", "--file=-", *clients]
        with self.database() as name:
            self.execute(name, FLOOR_TABLE)
            output = subprocess.check_output([*command, self.url(port, name)], input=FLOOR_SCRIPT, env={}, text=True)
        if not (found := re.search(r"actually processed: (\d+).*tps = ([\d.]+)", output, re.DOTALL)):
            raise RuntimeError(f"pgbench gave no rate:\n{output}")
        return int(found[1]), float(found[2])


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    command = ["bash", "-c", START]
    with subprocess.Popen(command, cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shell:
        assert shell.stdout
        if not (line := shell.stdout.readline().strip()):
            raise RuntimeError("Postgres or PgBouncer did not start")
        password, port, pooler_port, pgbench = line.split(maxsplit=3)
        yield Postgres(password, int(port), int(pooler_port), Path(pgbench).parent)
