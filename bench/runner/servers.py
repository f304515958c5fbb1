"""Builds or installs each server."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from .process import Server

BENCH = Path(__file__).resolve().parent.parent
TARGET = BENCH / "target"
CONFORMANCE = ["-p", "toolrack", "--example", "conformance", "--features", "postgres,skills,sqlite"]


@cache
def build(package: str, profile: str = "release", workspace: Path = BENCH) -> Path:
    """One package at a time, so that no server gets another's features."""
    target = workspace / "target"
    command = [
        "cargo",
        "build",
        "--quiet",
        "--locked",
        "--profile",
        profile,
        "-p",
        package,
        "--target-dir",
        str(target),
    ]
    subprocess.run(command, cwd=workspace, check=True)
    return target / ("debug" if profile == "dev" else profile) / package


def rust(name: str, profile: str = "release") -> Server:
    return Server(name, [str(build(f"bench-{name.lower()}", profile))])


def variant(name: str, env: dict[str, str] | None = None, profile: str = "release") -> Server:
    """Toolrack's 50-tool server, in one of the forms that its `main` has."""
    return Server("Toolrack", rust("Toolrack", profile).command, {"VARIANT": name} | (env or {}))


def product(name: str, *arguments: str, env: dict[str, str] | None = None) -> Server:
    """The binary that people deploy."""
    return Server(name, [str(build("toolrack-server", workspace=BENCH.parent)), *arguments], env or {})


def conformance() -> Server:
    """The example that has a keyed tool and a task, with both SQL stores and sign-in."""
    target = BENCH.parent / "target"
    command = ["cargo", "build", "--quiet", "--locked", "--release", *CONFORMANCE, "--target-dir", str(target)]
    # The released build, which `CONFORMANCE` also selects, has no such feature.
    subprocess.run([*command, "--features", "sign-in"], cwd=BENCH.parent, check=True)
    return Server("Toolrack", [str(target / "release/examples/conformance")])


def events() -> Server:
    """The example that has one event."""
    target = BENCH.parent / "target"
    command = ["cargo", "build", "--quiet", "--locked", "--release", "-p", "toolrack", "--example", "events"]
    subprocess.run(
        [*command, "--features", "events,postgres", "--target-dir", str(target)], cwd=BENCH.parent, check=True
    )
    return Server("Toolrack", [str(target / "release/examples/events")])


def typescript(script: str = "server.ts") -> Server:
    folder = BENCH / "servers/typescript"
    if not (folder / "node_modules").exists():
        subprocess.run(["npm", "install", "--silent", "--no-package-lock"], cwd=folder, check=True)
    return Server("TypeScript SDK", ["node", str(folder / script)])


def in_venv(name: str, script: str, installed: str) -> list[str]:
    """The command for a Python server. Its requirements are installed unless they have made `installed`."""
    folder, venv = BENCH / "servers" / name, TARGET / name
    if not (venv / installed).exists():
        subprocess.run([sys.executable, "-m", "venv", str(venv)], check=True)
        subprocess.run([str(venv / "bin/pip"), "install", "-q", "-r", str(folder / "requirements.txt")], check=True)
    return [str(venv / "bin/python"), str(folder / script)]


def fastmcp(name: str = "fastmcp", script: str = "server.py") -> Server:
    return Server("FastMCP", in_venv(name, script, "bin/fastmcp"))


def embeddings() -> Server:
    """all-MiniLM-L6-v2 behind OpenAI's embeddings API. Its first start downloads the model."""
    # The download needs the caller's way to the hub.
    env = {"HF_HOME": str(TARGET / "huggingface"), **os.environ, "CACHE": str(TARGET / "embeddings/vectors.db")}
    return Server("MiniLM", in_venv("embeddings", "minilm.py", "bin/hf"), env)
