"""An earlier commit, to measure beside the working tree. Its files and its servers are kept between runs."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .process import Server

REPOSITORY = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Before:
    commit: str

    @staticmethod
    def check_out(revision: str) -> "Before":
        resolve = ["git", "rev-parse", "--short=12", "--verify", f"{revision}^{{commit}}"]
        before = Before(subprocess.check_output(resolve, cwd=REPOSITORY, text=True).strip())
        if not before.root.exists():
            partial = before.root.with_suffix(".partial")
            partial.mkdir(parents=True, exist_ok=True)
            archive = subprocess.check_output(["git", "archive", before.commit], cwd=REPOSITORY)
            subprocess.run(["tar", "-x"], input=archive, cwd=partial, check=True)
            # The timed builds are offline.
            subprocess.run(["cargo", "fetch", "--quiet", "--locked"], cwd=partial / "bench", check=True)
            partial.rename(before.root)
        return before

    @property
    def root(self) -> Path:
        return REPOSITORY / "bench/target/before" / self.commit

    def version_of(self, server: Server, selection: Sequence[str] = ()) -> Server:
        """The same release build with the same arguments and settings, from this commit.

        `selection` tells Cargo what to build, unless that is the package of the binary's name.
        """
        current, *arguments = server.command
        binary = self.build(Path(current), selection or ["-p", Path(current).name])
        return replace(server, name=f"Before, at {self.commit}", command=[str(binary), *arguments])

    def build(self, current: Path, selection: Sequence[str]) -> Path:
        binary = self.root / current.name
        if binary.exists():
            return binary
        release = next(folder for folder in current.parents if folder.name == "release")
        workspace = self.root / release.parents[1].relative_to(REPOSITORY)
        target = workspace / "target"
        # Starting from the working tree's build spares compiling the dependencies again. Cargo goes by
        # the times of files, so it would take that build's crates for this commit's unless these are newer.
        shutil.rmtree(target, ignore_errors=True)
        sources = list(self.root.rglob("*.rs"))
        shutil.copytree(release, target / "release")
        for source in sources:
            os.utime(source)
        command = ["cargo", "build", "--quiet", "--locked", "--release", *selection]
        subprocess.run([*command, "--target-dir", str(target)], cwd=workspace, check=True)
        (target / "release" / current.relative_to(release)).rename(binary)
        shutil.rmtree(target)
        return binary
