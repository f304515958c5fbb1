"""Servers with any number of three-argument tools, as a user would write them, with Cargo's default profiles."""

import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from .before import Before
from .process import Server
from .servers import BENCH, TARGET
from .workloads import call

FIND = call("find_0", {"query": "bolts", "limit": 5, "exact": True}, "bolts 5 true 0")

MANIFEST = """[package]
name = "generated"
edition = "2024"
[workspace]
# Toolrack comes by path here. This has Cargo build it as it does a crate from a registry or from git.
[profile.dev.package."*"]
incremental = false
[dependencies]
"""
DEPENDENCIES = {
    "Toolrack": 'toolrack = { path = "ROOT/runtime" }',
    "methods": 'toolrack = { path = "ROOT/runtime" }',
    "stdio": 'toolrack = { path = "ROOT/runtime", default-features = false, features = ["cli"] }',
    "rmcp": """axum = { version = "0.8", default-features = false, features = ["http1", "tokio"] }
rmcp = { version = "=3.17.1", features = ["transport-io", "transport-streamable-http-server"] }
schemars = "1"
serde = { version = "1", features = ["derive"] }
tokio = { version = "1", features = ["macros", "net", "rt-multi-thread"] }""",
}

ARGUMENTS = """
    /// What to look for.
    query: String,
    /// The most matches.
    limit: u32,
    /// Whether to match whole words.
    exact: bool,
"""


def toolrack_source(tools: int, as_methods: bool = False) -> str:
    options, receiver = ("", "&self,") if as_methods else ('(domain = "bench")', "")
    functions = "".join(
        f"/// Finds items.\n#[mcp_tool{options}]\nasync fn find_{n}({receiver}{ARGUMENTS}) -> String {{\n"
        f'    format!("{{query}} {{limit}} {{exact}} {n}")\n}}\n'
        for n in range(tools)
    )
    if as_methods:
        functions = f"#[mcp_tools]\nimpl Bench {{\n{functions}}}\n"
    return f"use toolrack::prelude::*;\n/// Tools.\n#[mcp_domain]\nstruct Bench;\n{functions}toolrack::main!();\n"


def rmcp_source(tools: int) -> str:
    derive = "#[derive(serde::Deserialize, schemars::JsonSchema)]"
    structs = "".join(f"{derive}\nstruct Find{n} {{{ARGUMENTS}}}\n" for n in range(tools))
    methods = "".join(
        f"/// Finds items.\n#[tool]\nasync fn find_{n}(&self, Parameters(p): Parameters<Find{n}>) -> String {{\n"
        f'    format!("{{}} {{}} {{}} {n}", p.query, p.limit, p.exact)\n}}\n'
        for n in range(tools)
    )
    return f"""mod serve;
use rmcp::handler::server::{{router::tool::ToolRouter, wrapper::Parameters}};
use rmcp::{{ServerHandler, tool, tool_handler, tool_router}};
struct Bench {{ router: ToolRouter<Self> }}
{structs}
#[tool_router]
impl Bench {{ {methods} }}
#[tool_handler(router = self.router)]
impl ServerHandler for Bench {{}}
#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {{
    serve::serve(Bench {{ router: Bench::tool_router() }}).await
}}
"""


@dataclass(frozen=True)
class Project:
    framework: str
    before: Before | None = None

    @property
    def folder(self) -> Path:
        suffix = f"-{self.before.commit}" if self.before else ""
        return TARGET / "generated" / (self.framework.lower() + suffix)

    def write(self, tools: int) -> None:
        (self.folder / "src").mkdir(parents=True, exist_ok=True)
        root = self.before.root if self.before else BENCH.parent
        (self.folder / "Cargo.toml").write_text(MANIFEST + DEPENDENCIES[self.framework].replace("ROOT", str(root)))
        shutil.copy(root / "bench/Cargo.lock", self.folder)
        if self.framework == "rmcp":
            shutil.copy(BENCH / "servers/rmcp/src/serve.rs", self.folder / "src")
            source = rmcp_source(tools)
        else:
            source = toolrack_source(tools, as_methods=self.framework == "methods")
        (self.folder / "src/main.rs").write_text(source)

    def cargo(self, *arguments: str) -> float:
        """The seconds that the command took."""
        target = str(self.folder / "target")
        env = os.environ | {"CARGO_TARGET_DIR": target, "CARGO_BUILD_BUILD_DIR": target}
        started = time.perf_counter()
        subprocess.run(["cargo", *arguments, "--quiet", "--offline"], cwd=self.folder, env=env, check=True)
        return time.perf_counter() - started

    def rebuild(self, tools: int, command: str) -> float:
        """The seconds to compile the tools' own crate from nothing, with its dependencies built."""
        self.write(tools)
        self.cargo("clean", "-p", "generated")
        return self.cargo(command)

    def edit(self) -> float:
        """The seconds to build again, after a change to the body of one tool."""
        main = self.folder / "src/main.rs"
        main.write_text(main.read_text().replace('format!("', 'format!(" ', 1))
        return self.cargo("build")

    def clean_build(self, profile: str) -> float:
        self.write(1)
        self.cargo("clean", "--profile", profile)
        return self.cargo("build", "--profile", profile)

    def release(self, tools: int) -> Server:
        self.write(tools)
        self.cargo("build", "--release")
        binary = shutil.copy(self.folder / "target/release/generated", self.folder / f"tools-{tools}")
        return Server(self.framework, [str(binary)])


TOOLRACK, METHODS, STDIO_ONLY, RMCP = Project("Toolrack"), Project("methods"), Project("stdio"), Project("rmcp")
