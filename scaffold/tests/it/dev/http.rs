use std::{io::Write, net::TcpStream};

use serde_json::{Value, json};

use super::*;

struct Server {
    _dev: Dev,
    address: String,
}

/// A request that has been sent.
struct Response {
    stream: TcpStream,
    lines: Receiver<String>,
}

impl Server {
    fn start(package: &Package) -> Self {
        let dev = Dev::start(&mut package.dev(""));
        let address = dev.line().split('/').nth(2).unwrap().to_owned();
        assert!(address.starts_with("127.0.0.1:"), "{address}");
        Self { _dev: dev, address }
    }

    /// `head` is the request line and the headers, each with its line end.
    fn send(&self, head: &str, body: &str) -> Response {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let host = if head.contains("Host:") {
            ""
        } else {
            "Host: localhost\r\n"
        };
        let length = body.len();
        let request = format!(
            "{head}{host}Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\
             Connection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        stream.write_all(request.as_bytes()).unwrap();
        let lines = lines_of(stream.try_clone().unwrap());
        Response { stream, lines }
    }

    fn post(&self, headers: &str, message: &Value) -> Response {
        self.send(
            &format!("POST /shop/mcp HTTP/1.1\r\n{headers}"),
            &message.to_string(),
        )
    }

    fn call(&self, tool: &str) -> Value {
        self.post("", &call(1, tool)).message()
    }

    /// The header of a new session.
    fn session(&self) -> String {
        self.post("", &initialize()).find("mcp-session-id") + "\r\n"
    }
}

impl Response {
    #[track_caller]
    fn find(&self, text: &str) -> String {
        loop {
            let line = self.lines.recv_timeout(TIMEOUT).expect(text);
            if line.contains(text) {
                return line;
            }
        }
    }

    #[track_caller]
    fn status(&self) -> String {
        self.find("HTTP/1.")[9..12].to_owned()
    }

    /// The next message, in the body or in an event.
    #[track_caller]
    fn message(&self) -> Value {
        serde_json::from_str(self.find("\"jsonrpc\"").trim_start_matches("data:")).unwrap()
    }
}

#[test]
fn a_call_right_after_a_save_gets_the_new_code_or_its_errors() {
    let package = Package::answering("one");
    let server = Server::start(&package);
    assert_eq!(text_of(&server.call("answer")), "one");
    assert_eq!(server.send("GET /health HTTP/1.1\r\n", "").status(), "200");
    package.save(BROKEN);
    assert_fails(&server.call("pay"), "E0308");
    package.save_answer("second");
    assert_eq!(text_of(&server.call("answer")), "second");
    assert_eq!(package.effects(), "");
}

#[test]
fn streams_of_both_eras_stay_open_and_hear_of_each_build() {
    let package = Package::answering("");
    package.save(BROKEN);
    let server = Server::start(&package);
    assert_eq!(server.send("GET /console HTTP/1.1\r\n", "").status(), "503");
    let session = server.send(
        &format!("GET /shop/mcp HTTP/1.1\r\n{}", server.session()),
        "",
    );
    assert_eq!(session.status(), "200");
    let headers = "MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: subscriptions/listen\r\n";
    let listener = server.post(headers, &listen(7));
    assert_eq!(
        listener.message()["method"],
        "notifications/subscriptions/acknowledged"
    );

    for answer in ["one", "second"] {
        package.save_answer(answer);
        for list in ["tools", "prompts", "resources"] {
            assert_eq!(
                session.message()["method"],
                format!("notifications/{list}/list_changed")
            );
        }
        let change = listener.message();
        assert_eq!(change["method"], "notifications/tools/list_changed");
        assert_eq!(
            change["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
            7
        );
        let listed = server
            .post("", &request(1, "tools/list", json!({})))
            .message();
        assert!(
            tools_in(&listed).contains(&&*format!("only_in_{answer}")),
            "{listed}"
        );
    }
}

#[test]
fn a_call_that_crashes_the_server_is_not_sent_again() {
    let package = Package::answering("one");
    let server = Server::start(&package);
    assert_fails(&server.call("crash"), "may or may not have taken effect");
    assert_eq!(text_of(&server.call("answer")), "one");
    assert_eq!(package.effects(), "crashed;");
}

#[test]
fn a_held_call_that_is_cancelled_or_abandoned_never_runs() {
    let package = Package::answering("one");
    let server = Server::start(&package);
    let session = server.session();
    package.block();
    let abandoned = server.post("", &call(1, "pay"));
    abandoned
        .stream
        .shutdown(std::net::Shutdown::Write)
        .unwrap();
    assert_eq!(
        abandoned.lines.recv_timeout(TIMEOUT),
        Err(mpsc::RecvTimeoutError::Disconnected)
    );

    let cancelled = server.post(&session, &call(2, "pay"));
    // Nothing says when the call has arrived, so the cancellation is sent until it has.
    let status = loop {
        assert_eq!(server.post(&session, &cancel(2)).status(), "202");
        if let Ok(line) = cancelled.lines.recv_timeout(Duration::from_millis(50)) {
            break line;
        }
    };
    assert!(status.contains("202"), "{status}");
    package.unblock();
    server.call("pay");
    assert_eq!(package.effects(), "paid;");
}

#[test]
fn only_the_local_user_is_shown_the_errors() {
    let package = Package::answering("");
    package.save(BROKEN);
    package.0.write(
        ".env",
        "\u{feff}mcp_allowed_origins=https://app.example.test\r\n",
    );
    let server = Server::start(&package);
    for (header, status) in [
        ("Host: shop.example.test", "403"),
        ("Origin: https://other.example.test", "403"),
        ("X-Forwarded-For: 192.0.2.1", "401"),
        ("Origin: https://app.example.test", "200"),
    ] {
        let response = server.post(&format!("{header}\r\n"), &call(1, "answer"));
        assert_eq!(response.status(), status, "{header}");
        let shows_code = response.lines.iter().any(|line| line.contains("ANSWER"));
        assert_eq!(shows_code, status == "200", "{header}");
    }
    let allowed = server.post("Origin: https://app.example.test\r\n", &initialize());
    assert_eq!(allowed.status(), "200");
    let through_nginx = server.send("POST /mcp HTTP/1.0\r\n", &call(1, "answer").to_string());
    assert_eq!(through_nginx.status(), "401");
}

#[test]
fn the_settings_of_an_exposed_server_are_refused_wherever_they_come_from() {
    let package = Package::answering("one");
    let refuses = |command: &mut Command, name: &str| {
        let output = command.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            message.contains(&format!("{name} makes this an exposed")),
            "{message}"
        );
        assert!(!output.status.success());
    };
    refuses(package.dev("").env("HOST", "192.0.2.1"), "HOST");
    refuses(
        package
            .dev("")
            .env("MCP_ALLOWED_HOSTS", "shop.example.test"),
        "MCP_ALLOWED_HOSTS",
    );
    let public = "MCP_PUBLIC_URL=https://shop.example.test";
    package.0.write("production", public);
    refuses(
        &mut package.dev("-- --env-file=production"),
        "MCP_PUBLIC_URL",
    );

    let server = Server::start(&package);
    assert_eq!(text_of(&server.call("answer")), "one");
    package.0.write(".env", public);
    assert_fails(
        &server.call("answer"),
        "MCP_PUBLIC_URL makes this an exposed",
    );
    package.0.write(".env", "");
    package.save_answer("exposed");
    assert_fails(&server.call("answer"), "HOST must be a loopback address");
}
