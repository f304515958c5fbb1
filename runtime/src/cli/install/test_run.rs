//! Starts the server as a client would: in another folder, with a bare environment.

use std::{
    env,
    io::{self, BufRead, BufReader, Write},
    path::PathBuf,
    process::{ChildStdin, ChildStdout, Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use clap::ArgMatches;
use serde_json::{Value, json};
use toolrack_core::internal::Env;

use super::{client::Client, package::Package};
use crate::cli::output::as_text;

const START_TIMEOUT: Duration = Duration::from_secs(30);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// What MCP's SDKs pass on to a server, on Unix and on Windows.
const INHERITED_VARIABLES: &str = "HOME LOGNAME PATH SHELL TERM USER APPDATA HOMEDRIVE HOMEPATH LOCALAPPDATA \
    PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

/// Starts the server as the client would, and reports its tools. Fails if it does not start, or if
/// all its tools are disabled.
pub(super) fn check(
    client: Client,
    package: &Package<'_>,
    entry: &Value,
    matches: &ArgMatches,
) -> Result<String> {
    let title = client.title();
    let not_passed = settings_not_passed(package, entry, matches);
    let why = match run(client, entry) {
        Ok((0, disabled)) if !disabled.is_empty() => disabled,
        Ok((tools, disabled)) => {
            let tools = toolrack_schema::count(tools as u64, "tool");
            return Ok(format!(
                "Started as {title} will start it, the server lists {tools}.\n{disabled}{not_passed}"
            ));
        }
        Err(error) => format!("{error:#}\n"),
    };
    bail!(
        "Started as {title} would start it, the server is of no use, so nothing was written.\n{why}{not_passed}\
         Give it settings with --env-file FILE or --env NAME=VALUE, or pass --no-check."
    )
}

/// Names the settings that this shell or its `.env` has, and the entry has not.
fn settings_not_passed(package: &Package<'_>, entry: &Value, matches: &ArgMatches) -> String {
    let file = matches.get_one::<PathBuf>("env-file");
    let file = file.and_then(|file| Env::of_file(file).ok());
    let file = file.unwrap_or_default();
    let is_given = |name: &str| file.get(name).is_some() || entry["env"].get(name).is_some();
    let names = package.settings.iter().map(|setting| setting.name.as_str());
    let not_passed: Vec<_> = names
        .filter(|name| package.env.get(name).is_some())
        .filter(|name| !is_given(name) && !is_given(&format!("{name}_FILE")))
        .collect();
    match not_passed.join(", ") {
        none if none.is_empty() => none,
        names => format!(
            "  Set here, but not for the client: {names}. Pass --env-file .env, or --env NAME.\n"
        ),
    }
}

/// Returns the number of tools, and a line for each reason for which something is disabled.
fn run(client: Client, entry: &Value) -> Result<(usize, String)> {
    let inherited = INHERITED_VARIABLES
        .split(' ')
        .filter_map(|name| Some((name, env::var_os(name)?)));
    let given = entry["env"].as_object().into_iter().flatten();
    let given = given.filter_map(|(name, value)| match as_text(value) {
        // Only the client can fill in a reference, which nearly always names the same variable.
        text if client.expands(&text) => Some((name, env::var(name).ok()?)),
        text => Some((name, text)),
    });
    let folder = tempfile::tempdir()?;
    let mut server = Command::new(env::current_exe()?)
        .args(entry["args"].as_array().into_iter().flatten().map(as_text))
        .current_dir(&folder)
        .env_clear()
        .envs(inherited)
        .envs(given)
        .envs([("RUST_LOG", "warn,toolrack=info"), ("LOG_FORMAT", "json")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("Cannot start the server")?;

    let stdin = server.stdin.take().expect("piped");
    let stdout = server.stdout.take().expect("piped");
    let stderr = BufReader::new(server.stderr.take().expect("piped"));
    let (log_line, log) = mpsc::channel();
    thread::spawn(move || {
        let mut lines = stderr.split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| log_line.send(String::from_utf8_lossy(&line).into_owned()))
    });
    let (answer, answered) = mpsc::channel();
    thread::spawn(move || answer.send(count_tools(stdin, stdout)).ok());
    let tools = answered.recv_timeout(START_TIMEOUT);

    // Its stdin is closed by now, so it stops by itself, and its log ends.
    let deadline = Instant::now() + STOP_TIMEOUT;
    let next = || log.recv_timeout(deadline.saturating_duration_since(Instant::now()));
    let (disabled, printed) = read_log(std::iter::from_fn(|| next().ok()));
    server.kill()?;
    server.wait()?;
    match tools {
        Ok(Ok(tools)) => Ok((tools, disabled)),
        Ok(Err(_)) if !printed.is_empty() => bail!("{printed}"),
        Ok(Err(error)) => bail!("The server did not answer: {error}"),
        Err(_) => bail!("The server did not answer within {START_TIMEOUT:?}.\n{printed}"),
    }
}

fn count_tools(mut stdin: ChildStdin, stdout: ChildStdout) -> Result<usize> {
    let mut replies = BufReader::new(stdout).lines();
    let mut reply = |id: u32| loop {
        let line = replies.next().ok_or(io::Error::other("it exited"))??;
        let message: Value = serde_json::from_str(&line)
            .context("it printed something other than JSON-RPC to stdout")?;
        if message["id"] == id && message.get("method").is_none() {
            return anyhow::Ok(message);
        }
    };
    let hello = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": { "name": "install", "version": "1" },
    });
    let mut send = |message: Value| writeln!(stdin, "{message}");
    send(json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }))?;
    reply(1)?;
    send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
    send(json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/list" }))?;
    Ok(reply(2)?["result"]["tools"].as_array().map_or(0, Vec::len))
}

/// Returns what the log reports as disabled, and the lines of stderr that are not part of the log.
fn read_log(lines: impl Iterator<Item = String>) -> (String, String) {
    let mut disabled: Vec<(String, Vec<String>)> = Vec::new();
    let mut printed = Vec::new();
    for line in lines {
        let Ok(event @ Value::Object(_)) = serde_json::from_str(&line) else {
            printed.push(line);
            continue;
        };
        let field = |name: &str| event[name].as_str();
        let (Some(reason), Some(domain)) = (field("reason"), field("domain")) else {
            continue;
        };
        let what = field("tool").map_or_else(|| format!("the domain {domain}"), str::to_owned);
        match disabled.iter_mut().find(|(known, _)| known == reason) {
            Some((_, all)) => all.push(what),
            None => disabled.push((reason.to_owned(), vec![what])),
        }
    }
    let lines = disabled
        .iter()
        .map(|(reason, all)| format!("  Disabled: {}. {}\n", all.join(", "), reason.trim()));
    (lines.collect(), printed.join("\n"))
}
