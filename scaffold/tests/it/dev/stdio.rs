use std::io::Write;

use serde_json::{Value, json};

use super::*;

struct Client {
    dev: Dev,
    /// Those that have come between the replies.
    notifications: Vec<Value>,
}

impl Client {
    fn start(package: &Package, words: &str) -> Self {
        Self {
            dev: Dev::start(&mut package.dev(&format!("--stdio {words}"))),
            notifications: Vec::new(),
        }
    }

    fn initialized(package: &Package) -> Self {
        let mut client = Self::start(package, "");
        let hello = client.exchange(&initialize());
        assert_eq!(
            hello["result"]["capabilities"]["tools"]["listChanged"],
            true
        );
        client.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.dev.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn next(&self) -> Value {
        serde_json::from_str(&self.dev.line()).unwrap()
    }

    /// The next message that is no notification.
    fn reply(&mut self) -> Value {
        loop {
            let message = self.next();
            if message.is_array() || message.get("id").is_some() {
                return message;
            }
            self.notifications.push(message);
        }
    }

    #[track_caller]
    fn exchange(&mut self, request: &Value) -> Value {
        self.send(request);
        let reply = self.reply();
        assert_eq!(reply["id"], request["id"], "{reply}");
        reply
    }

    fn answer(&mut self) -> String {
        text_of(&self.exchange(&call(1, "answer"))).to_owned()
    }
}

#[test]
fn a_call_right_after_a_save_gets_the_new_code_in_the_same_session() {
    let package = Package::answering("one");
    let mut client = Client::initialized(&package);
    assert_eq!(client.answer(), "one");
    package.save_answer("second");
    assert_eq!(client.answer(), "second");

    // The new server knows from the repeated handshake that this client can be asked.
    client.send(&call(2, "ask"));
    let question = client.reply();
    assert_eq!(question["method"], "elicitation/create");
    // Its answer is not held.
    package.block();
    client.send(
        &json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "decline" } }),
    );
    assert_eq!(text_of(&client.reply()), "false");
    package.unblock();
}

#[test]
fn a_save_is_announced_unasked() {
    let package = Package::answering("one");
    let mut client = Client::initialized(&package);
    assert_eq!(client.answer(), "one");
    assert_eq!(client.notifications, [] as [Value; 0]);
    package.save_answer("second");
    assert_eq!(client.next()["method"], "notifications/tools/list_changed");
    let listed = client.exchange(&request(2, "tools/list", json!({})));
    assert!(tools_in(&listed).contains(&"only_in_second"), "{listed}");
}

#[test]
fn a_listener_of_2026_outlasts_the_server() {
    let package = Package::answering("one");
    let mut client = Client::start(&package, "-- mcp --demo");
    client.send(&listen(7));
    assert_eq!(
        client.next()["method"],
        "notifications/subscriptions/acknowledged"
    );
    package.save_answer("second");
    let meta = json!({ "io.modelcontextprotocol/subscriptionId": 7 });
    assert_eq!(
        client.next(),
        json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed", "params": { "_meta": meta } })
    );
    let listed = client.exchange(&modern(request(2, "tools/list", json!({}))));
    assert_eq!(listed["result"]["ttlMs"], 0);
    assert_eq!(client.notifications, [] as [Value; 0]);
}

#[test]
fn while_the_build_fails_calls_get_its_errors_and_run_nothing() {
    let package = Package::answering("one");
    let mut client = Client::initialized(&package);
    assert_eq!(client.answer(), "one");

    package.save(BROKEN);
    let failed = client.exchange(&call(2, "pay"));
    assert_fails(&failed, "mismatched types");
    assert_fails(&failed, "answer.rs:1:26");
    let prompt = client.exchange(&request(3, "prompts/get", json!({ "name": "any" })));
    assert!(
        prompt["error"]["message"].to_string().contains("E0308"),
        "{prompt}"
    );
    client.send(&json!([call(4, "pay"), call(5, "pay")]));
    assert_fails(&client.reply()[1], "E0308");
    let listed = client.exchange(&request(6, "tools/list", json!({})));
    assert!(tools_in(&listed).contains(&"only_in_one"), "{listed}");

    package.save_answer("mended");
    let manifest = package.0.read("Cargo.toml");
    package.0.write("Cargo.toml", "[package");
    assert_fails(&client.exchange(&call(7, "pay")), "Cargo.toml:1:");
    package.0.write("Cargo.toml", manifest);
    assert_eq!(client.answer(), "mended");
    assert_eq!(package.effects(), "");
}

#[test]
fn a_server_that_has_never_built_or_does_not_start_can_be_mended_too() {
    let package = Package::answering("");
    package.save(BROKEN);
    let mut client = Client::initialized(&package);
    let listed = client.exchange(&request(2, "tools/list", json!({})));
    assert_eq!(tools_in(&listed), ["get_build_errors"]);
    assert_fails(&client.exchange(&call(3, "get_build_errors")), "E0308");

    package.save_answer("misconfigured");
    assert_fails(&client.exchange(&call(4, "answer")), "MCP_MAX_DEPTH");
    assert_eq!(client.notifications, [] as [Value; 0]);
    package.save_answer("mended");
    assert_eq!(client.answer(), "mended");
    assert_eq!(
        client.notifications[0]["method"],
        "notifications/tools/list_changed"
    );
}

#[test]
fn calls_wait_for_a_build_and_one_that_is_cancelled_meanwhile_never_runs() {
    let package = Package::answering("one");
    let mut client = Client::initialized(&package);
    assert_eq!(client.answer(), "one");
    package.block();
    client.send(&call(2, "pay"));
    client.send(&call(3, "answer"));
    client.send(&cancel(2));
    client.exchange(&request(4, "ping", json!({})));
    package.save_answer("saved_during_the_build");
    package.unblock();
    assert_eq!(text_of(&client.reply()), "saved_during_the_build");
    client.exchange(&call(5, "pay"));
    assert_eq!(package.effects(), "paid;");
}

#[test]
fn a_call_that_crashes_the_server_is_not_sent_again() {
    let package = Package::answering("one");
    let mut client = Client::initialized(&package);
    assert_fails(
        &client.exchange(&call(2, "crash")),
        "may or may not have taken effect",
    );
    assert_eq!(client.answer(), "one");
    assert_eq!(package.effects(), "crashed;");
    assert_eq!(client.notifications, [] as [Value; 0]);
}

#[test]
fn a_call_that_is_running_finishes_on_the_old_server() {
    let package = Package::answering("one");
    let mut command = package.dev("--stdio");
    command.env("MCP_SHUTDOWN_TIMEOUT_SECS", "25");
    let mut client = Client {
        dev: Dev::start(&mut command),
        notifications: Vec::new(),
    };

    client.send(&modern(call(2, "wait")));
    package.wait_for_effects("waiting;");
    client.dev.wait_for_log("up to date");
    package.save_answer("second");
    client.send(&modern(call(3, "answer")));
    client.dev.wait_for_log("Finished");
    package.0.write("done", "");
    assert_eq!(text_of(&client.reply()), "waited");
    assert_eq!(text_of(&client.reply()), "second");
    assert_eq!(package.effects(), "waiting;");
}

#[test]
fn included_files_path_dependencies_and_the_settings_file_count_and_data_does_not() {
    let package = Package::answering("");
    package.0.write(
        "../words/Cargo.toml",
        "[package]\nname = \"words\"\nedition = \"2024\"\n",
    );
    package
        .0
        .write("../words/src/lib.rs", "pub const WORD: &str = \"one\";");
    let dependency = "[dependencies]\nwords.path = \"../words\"\n";
    package
        .0
        .write("Cargo.toml", package.0.read("Cargo.toml") + dependency);
    package.save("pub use words::WORD as ANSWER;");
    package.0.write("settings", "");
    let mut client = Client::start(&package, "-- --env-file settings");
    client.exchange(&initialize());
    assert_eq!(client.answer(), "one");

    package.0.write("../words/a word.txt", "included");
    package.0.write(
        "../words/src/lib.rs",
        "pub const WORD: &str = include_str!(\"../a word.txt\");",
    );
    assert_eq!(client.answer(), "included");
    package.0.write("../words/a word.txt", "edited");
    assert_eq!(client.answer(), "edited");

    client.notifications.clear();
    client.exchange(&call(2, "pay"));
    assert_eq!(client.answer(), "edited");
    assert_eq!(client.notifications, [] as [Value; 0]);

    package.0.write("settings", "MCP_READ_ONLY=true");
    assert_fails(&client.exchange(&call(3, "pay")), "TOOL_DISABLED");
}

#[test]
fn what_was_sent_before_stdin_closed_is_answered() {
    let package = Package::answering("one");
    let mut client = Client::start(&package, "");
    client.send(&modern(call(1, "answer")));
    drop(client.dev.child.stdin.take());
    assert_eq!(text_of(&client.reply()), "one");
    assert!(client.dev.child.wait().unwrap().success());
}

#[test]
fn a_client_that_never_reads_the_log_is_still_answered() {
    let package = Package::answering("one");
    let noisy = "fn main() { (0..20_000).for_each(|line| eprintln!(\"line {line}\"));";
    package
        .0
        .write("src/main.rs", MAIN.replace("fn main() {", noisy));
    let mut child = package.dev("--stdio").spawn().unwrap();
    writeln!(child.stdin.take().unwrap(), "{}", modern(call(1, "answer"))).unwrap();
    let reply = lines_of(child.stdout.take().unwrap()).recv_timeout(TIMEOUT);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(
        text_of(&serde_json::from_str(&reply.unwrap()).unwrap()),
        "one"
    );
}

#[cfg(unix)]
#[test]
fn a_signal_leaves_no_server_behind_that_hangs_as_it_starts() {
    // The program lives for as long as its connection to this test, and no longer.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let package = Package::answering("");
    let hang = format!(
        r#"fn main() {{
            let mut test = std::net::TcpStream::connect("{address}").unwrap();
            eprintln!("connected");
            let _ = std::io::Read::read(&mut test, &mut [0]);
        }}"#
    );
    package.0.write("src/main.rs", hang);
    for signal in ["TERM", "INT"] {
        let mut client = Client::start(&package, "");
        client.dev.wait_for_log("connected");
        let (mut program, _) = listener.accept().unwrap();
        let kill = format!("kill -{signal} {}", client.dev.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        assert!(client.dev.child.wait().unwrap().success(), "{signal}");
        program.set_read_timeout(Some(TIMEOUT)).unwrap();
        assert_eq!(program.read(&mut [0]).unwrap(), 0, "{signal}");
    }
}
