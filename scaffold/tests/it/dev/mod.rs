//! `dev`, on a package that builds in a moment. Its program only starts the real server in
//! `server.rs`, and tells it the answer that was compiled in.

mod http;
mod server;
mod stdio;

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::folder::Folder;

/// Only a test that has failed waits this long.
const TIMEOUT: Duration = Duration::from_secs(120);

const MAIN: &str = r#"
mod answer;

fn main() {
    let status = std::process::Command::new(std::env::var("TEST_PROGRAM").unwrap())
        .args(["--exact", "dev::server::serve", "--ignored", "--nocapture", "--quiet"])
        .env("SERVER_ARGUMENTS", std::env::args().skip(1).collect::<Vec<_>>().join(" "))
        .env("SERVER_ANSWER", answer::ANSWER)
        .status();
    std::process::exit(status.unwrap().code().unwrap());
}
"#;

/// A build script that goes on only once the file `blocked` is gone.
const BLOCKING_SCRIPT: &str = r#"
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    while std::path::Path::new("blocked").exists() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}
"#;

const BROKEN: &str = "pub const ANSWER: &str = 7;";

struct Package(Folder);

impl Package {
    fn answering(answer: &str) -> Self {
        let mut folder = Folder::empty();
        folder.path.push("my shop");
        folder.write(
            "Cargo.toml",
            "[package]\nname = \"shop\"\nedition = \"2024\"\n",
        );
        folder.write("src/main.rs", MAIN);
        let package = Self(folder);
        package.save_answer(answer);
        package
    }

    fn save_answer(&self, answer: &str) {
        self.save(&format!("pub const ANSWER: &str = {answer:?};"));
    }

    fn save(&self, code: &str) {
        self.0.write("src/answer.rs", code);
    }

    /// Starts a build that lasts until [`unblock`](Self::unblock).
    fn block(&self) {
        self.0.write("blocked", "");
        self.0.write("build.rs", BLOCKING_SCRIPT);
    }

    fn unblock(&self) {
        fs::remove_file(self.0.path.join("blocked")).unwrap();
    }

    /// What the tools have done so far.
    fn effects(&self) -> String {
        fs::read_to_string(self.0.path.join("effects")).unwrap_or_default()
    }

    fn wait_for_effects(&self, wanted: &str) {
        let deadline = Instant::now() + TIMEOUT;
        while self.effects() != wanted {
            assert!(Instant::now() < deadline, "{:?}", self.effects());
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn dev(&self, words: &str) -> Command {
        let mut command = self.0.scaffolder("", format!("dev {words}").trim_end());
        command
            .env("TEST_PROGRAM", std::env::current_exe().unwrap())
            .env("CARGO", env!("CARGO"))
            .env("CARGO_TARGET_DIR", self.0.path.join("target"))
            .env_remove("HOST")
            .env("PORT", "0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }
}

/// A running `dev`, whose server ends with it.
struct Dev {
    child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

impl Dev {
    fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let stdout = lines_of(child.stdout.take().unwrap());
        let stderr = lines_of(child.stderr.take().unwrap());
        Self {
            child,
            stdout,
            stderr,
        }
    }

    #[track_caller]
    fn line(&self) -> String {
        self.stdout.recv_timeout(TIMEOUT).unwrap()
    }

    #[track_caller]
    fn wait_for_log(&self, text: &str) {
        while !self.stderr.recv_timeout(TIMEOUT).unwrap().contains(text) {}
    }
}

impl Drop for Dev {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // The test harness shows this if the test fails.
        self.stderr.try_iter().for_each(|line| eprintln!("{line}"));
    }
}

fn lines_of(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    let mut lines = BufReader::new(pipe).lines().map_while(Result::ok);
    thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
    receiver
}

fn request(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn call(id: u32, tool: &str) -> Value {
    request(id, "tools/call", json!({ "name": tool }))
}

fn initialize() -> Value {
    let client = json!({ "name": "tester", "version": "1" });
    let capabilities = json!({ "elicitation": {} });
    let params = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client });
    request(0, "initialize", params)
}

fn cancel(id: u32) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
}

/// The same request from a client of 2026.
fn modern(mut request: Value) -> Value {
    request["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    request
}

fn listen(id: u32) -> Value {
    let params = json!({ "notifications": { "toolsListChanged": true } });
    modern(request(id, "subscriptions/listen", params))
}

#[track_caller]
fn text_of(reply: &Value) -> &str {
    let text = reply["result"]["content"][0]["text"].as_str();
    text.unwrap_or_else(|| panic!("{reply}"))
}

#[track_caller]
fn assert_fails(reply: &Value, why: &str) {
    assert!(
        reply["result"]["isError"] == true && text_of(reply).contains(why),
        "{reply}"
    );
}

fn tools_in(reply: &Value) -> Vec<&str> {
    let tools = reply["result"]["tools"].as_array().unwrap();
    tools
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect()
}
