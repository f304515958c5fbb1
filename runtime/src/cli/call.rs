//! `call`: one tool call through the real pipeline.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::{Context, anyhow, bail};
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value, json};
use toolrack_schema::nearest;

use super::{
    args::{flag, option, values},
    output::{CommandResult, finish},
    panics::log_panics,
};
use crate::{
    server::{Builder, Mode},
    transport::memory::{LocalClient, Progress},
};

pub(super) fn command() -> Command {
    Command::new("call").about("Call a tool and print its result").args([
        Arg::new("tool").value_name("TOOL").required(true).help("The tool's name"),
        Arg::new("arguments")
            .value_name("KEY=VALUE")
            .num_args(0..)
            .help("The arguments: key=value pairs, a JSON object, or - to read that object from stdin"),
        option("answer", "JSON", "The answer to the tool's next question; null declines")
            .action(ArgAction::Append),
        flag("json", "Print the whole result as JSON"),
    ])
}

pub(super) async fn run(builder: Builder, matches: &ArgMatches) -> CommandResult {
    let name: &String = matches.get_one("tool").expect("required");
    let arguments = parse_arguments(values(matches, "arguments"))?;
    let answers: Vec<Value> = values(matches, "answer")
        .map(|text| serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()))
        .collect();

    let mut builder = select_domain_of(name, builder, matches).await?;
    builder.gives_whole_results = true;
    let server = builder.start_as(Mode::Local).await?;
    log_panics(server.redactor());
    let client = LocalClient::new(server.driver().clone());
    let params = json!({ "name": name, "arguments": arguments });
    let reply = client.call(params, &answers, print_notification).await;
    server.shutdown().await;

    let mut text = LocalClient::text_of(&reply);
    let result = reply.map_err(|_| anyhow!("{text}"))?;
    let failed = result["isError"] == true;
    let mut blocks = result["content"].as_array().into_iter().flatten();
    if matches.get_flag("json") {
        text = format!("{result:#}");
    } else if blocks.any(|block| block["type"] != "text") {
        eprintln!("The result has content that is not text; --json prints it.");
    }

    if !text.ends_with('\n') {
        text.push('\n');
    }
    finish(&text, !failed)
}

/// Selects only the tool's own domain, so that the other domains' settings are not required.
async fn select_domain_of(
    name: &str,
    builder: Builder,
    matches: &ArgMatches,
) -> anyhow::Result<Builder> {
    // A provider or an observer may need any domain.
    if builder.has_providers_or_observers() || matches.contains_id("domains") {
        return Ok(builder);
    }
    let manifest = builder.manifest().await?;
    if let Some(tool) = manifest.tools().find(|tool| tool.name() == name) {
        return Ok(builder.domains([tool.domain()]));
    }
    match nearest(name, manifest.tools().map(|tool| tool.name())) {
        Some(guess) => bail!("Unknown tool `{name}`. Did you mean `{guess}`?"),
        None => bail!("Unknown tool `{name}`. The `list` command shows them all."),
    }
}

/// The value of a `key=value` pair stays a string, and repair converts it to the type in the
/// schema. So `slug=007` stays text, and no type is guessed here.
fn parse_arguments<'a>(
    inputs: impl Iterator<Item = &'a String>,
) -> anyhow::Result<Map<String, Value>> {
    let object = |json: &str| {
        serde_json::from_str::<Map<_, _>>(json.trim_start_matches('\u{feff}'))
            .context("The arguments are not a JSON object")
    };
    let mut arguments = Map::new();
    for input in inputs {
        let given = match input.split_once('=') {
            _ if input == "-" => {
                object(&std::io::read_to_string(stdin()).context("Cannot read the arguments")?)?
            }
            _ if input.trim_start().starts_with('{') => object(input)?,
            Some((key, value)) => Map::from_iter([(key.to_owned(), value.into())]),
            None => bail!("`{input}` is neither key=value nor a JSON object."),
        };
        for (key, value) in given {
            if arguments.insert(key.clone(), value).is_some() {
                bail!("`{key}` is given twice. For a list, write {key}='[\"a\", \"b\"]'.");
            }
        }
    }
    Ok(arguments)
}

fn print_notification(mut notification: Value) {
    if !stderr().is_terminal() {
        return;
    }
    let params = notification["params"].take();
    if let Ok(progress) = serde_json::from_value::<Progress>(params.clone()) {
        let total = progress.total.map(|all| format!("/{all}"));
        let total = total.unwrap_or_default();
        let message = progress.message.escape_debug();
        eprintln!("[{}{total}] {message}", progress.done);
    } else {
        let level = params["level"].as_str().unwrap_or_default();
        eprintln!("[{level}] {}", params["data"]);
    }
}
