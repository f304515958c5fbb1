//! `call`: one tool call through the real pipeline.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value, json};
use toolrack_core::Caller;
use toolrack_schema::nearest;

use super::{
    args::{flag, option, values},
    invocation::Invocation,
    output::{CommandResult, finish},
    panics::log_panics,
};
use crate::{
    server::{Builder, Mode},
    transport::memory::{LocalClient, Progress, Success, text_of_result},
};

pub(super) fn command() -> Command {
    Command::new("call").about("Call a tool and print its result").args([
        Arg::new("tool").value_name("TOOL").required(true).help("The tool's name"),
        Arg::new("arguments")
            .value_name("KEY=VALUE")
            .num_args(0..)
            .help("The arguments: key=value pairs, a JSON object, or - to read that object from stdin; key=@PATH for a file"),
        option("answer", "JSON", "The answer to the tool's next question; null declines")
            .action(ArgAction::Append),
        flag("json", "Print the whole result as JSON"),
        option("as", "ID", "Call as this caller, such as user:7, and not as the local user"),
        option("scope", "SCOPE", "A scope that this caller holds; repeat it")
            .action(ArgAction::Append)
            .requires("as"),
        option("tenant", "TENANT", "The tenant that this caller acts for").requires("as"),
    ])
}

pub(super) async fn run(
    builder: Builder,
    matches: &ArgMatches,
    invocation: &Invocation,
) -> CommandResult {
    let name: &String = matches.get_one("tool").expect("required");
    let arguments = parse_arguments(values(matches, "arguments"))?;
    let answers: Vec<Value> = values(matches, "answer")
        .map(|text| serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()))
        .collect();

    let caller = caller(matches)?;

    let mut builder = select_domain_of(name, builder, matches, invocation).await?;
    builder.gives_whole_results = true;
    let server = builder.start_as(Mode::Local).await?;
    log_panics(server.redactor());
    if caller.is_impersonated() {
        tracing::warn!(
            target: "toolrack",
            tool = name,
            caller = caller.id(),
            tenant = caller.tenant(),
            scopes = ?caller.listed_scopes().unwrap_or_default(),
            "the local user calls as somebody else",
        );
    }
    #[cfg(feature = "files")]
    let arguments = with_uploads(&server, name, &caller, arguments.into()).await?;
    let mut client = LocalClient::new(server.driver().clone());
    client.caller = caller;
    let params = json!({ "name": name, "arguments": arguments });
    let reply = client.call(params, &answers, print_notification).await;
    server.shutdown().await;

    let reply =
        reply.map_err(|error| anyhow!("{}", error["message"].as_str().unwrap_or_default()))?;
    let result = &reply.result;
    let mut text = text_and_data(&reply);
    let failed = result["isError"] == true;
    let mut blocks = result["content"].as_array().into_iter().flatten();
    // The text gives the path of a download.
    let is_printed = |block: &Value| {
        let uri = block["uri"].as_str().unwrap_or_default();
        let name = uri.rsplit('/').next().unwrap_or_default();
        block["type"] == "text" || (uri.starts_with("file:") && text.contains(name))
    };
    if matches.get_flag("json") {
        text = format!("{result:#}");
    } else if !blocks.all(is_printed) {
        eprintln!("The result has content that is not text; --json prints it.");
    }

    if !text.ends_with('\n') {
        text.push('\n');
    }
    finish(&text, !failed)
}

/// Replaces each `@PATH` that stands for a file.
#[cfg(feature = "files")]
async fn with_uploads(
    server: &crate::Server,
    name: &str,
    caller: &Caller,
    mut arguments: Value,
) -> anyhow::Result<Value> {
    let endpoint = server.driver().pipeline.registry.everything();
    if let Some(tool) = endpoint.find(crate::Primitive::Tool, name)
        && let Err(error) = server
            .files()
            .upload_paths(tool, caller, &mut arguments)
            .await
    {
        server.shutdown().await;
        bail!("{}", error.message().unwrap_or_default());
    }
    Ok(arguments)
}

/// The text of a result, and after it the data, unless a text block repeats that.
fn text_and_data(reply: &Success) -> String {
    let text = text_of_result(&reply.result);
    let Some(json) = reply.json_at(&["structuredContent"]) else {
        return text;
    };
    let data = &reply.result["structuredContent"];
    // Some servers repeat a wrapped value without its wrapper.
    let wrapped = data.as_object().filter(|data| data.len() == 1);
    let forms = [Some(data), wrapped.and_then(|data| data.get("result"))];
    let repeats_it = |said: &str| {
        let parsed = serde_json::from_str::<Value>(said).ok();
        (forms.iter().flatten()).any(|form| *form == said || parsed.as_ref() == Some(form))
    };
    let blocks = reply.result["content"].as_array().into_iter().flatten();
    if blocks.filter_map(|it| it["text"].as_str()).any(repeats_it) {
        return text;
    }
    let separator = if text.is_empty() || text.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    format!("{text}{separator}{json}")
}

/// The local user, or whoever `--as` names.
fn caller(matches: &ArgMatches) -> anyhow::Result<Caller> {
    let Some(id) = matches.get_one::<String>("as") else {
        return Ok(Caller::local());
    };
    let is_source = |source: &str| source.starts_with(|c: char| c.is_ascii_alphabetic());
    let (source, name) = (id.split_once(':'))
        .filter(|(source, name)| is_source(source) && !name.is_empty())
        .context("--as takes a caller's id as the log shows it, such as user:7, key:ci or oauth:SUBJECT.")?;
    // An authenticator's source is a constant. This one lasts as long, since the process ends with the call.
    let mut caller = Caller::authenticated(source.to_owned().leak(), name)
        .with_scopes(values(matches, "scope"))
        .impersonated();
    if let Some(tenant) = matches.get_one::<String>("tenant") {
        ensure!(
            !tenant.is_empty(),
            "--tenant is empty. Leave it out for a caller who has none."
        );
        caller = caller.with_tenant(tenant);
    }
    Ok(caller)
}

/// Selects only the tool's own domain, so that the other domains' settings are not required.
async fn select_domain_of(
    name: &str,
    builder: Builder,
    matches: &ArgMatches,
    invocation: &Invocation,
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
        None => bail!(
            "Unknown tool `{name}`. The `{}` command shows them all.",
            invocation.command("list")
        ),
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
