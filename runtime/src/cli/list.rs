//! `list`: every tool and what it costs, with no settings needed.

use clap::{ArgMatches, Command};
use serde_json::json;
use toolrack_core::Spec;
use toolrack_schema::count;

use super::{
    args::flag,
    cost, list_events,
    output::{CommandResult, finish, first_sentence},
};
use crate::server::Manifest;

pub(super) fn command() -> Command {
    let json = flag("json", "Print JSON, with the schemas");
    Command::new("list")
        .about("List the tools, disabled ones too, and what they cost")
        .arg(json)
}

pub(super) fn run(manifest: &Manifest, matches: &ArgMatches) -> CommandResult {
    let format = if matches.get_flag("json") {
        as_json
    } else {
        as_table
    };
    finish(&format(manifest), true)
}

fn as_json(manifest: &Manifest) -> String {
    let tools = manifest.tools().map(|tool| {
        let mut item = tool.list_item();
        item.shift_insert(0, "domain".to_owned(), tool.domain().into());
        item.insert("deprecated".to_owned(), tool.is_deprecated().into());
        item.insert("unlisted".to_owned(), tool.is_unlisted().into());
        item.insert("requires".to_owned(), json!(tool.notes.requires));
        item.insert("scope".to_owned(), tool.scope().into());
        item.insert("characters".to_owned(), cost::of_tool(tool).into());
        item
    });
    let endpoints = endpoints(manifest).map(|(path, tools)| {
        json!({ "path": path, "tools": tools.len(), "characters": cost::of_list(&tools) })
    });
    let tools: Vec<_> = tools.collect();
    let endpoints: Vec<_> = endpoints.collect();
    format!(
        "{:#}\n",
        json!({ "tools": tools, "events": list_events::as_json(manifest), "endpoints": endpoints })
    )
}

fn as_table(manifest: &Manifest) -> String {
    let mut rows = vec![["DOMAIN", "TOOL", "CHARS", "DESCRIPTION"].map(str::to_owned)];
    rows.extend(manifest.tools().map(|tool| row(tool.domain(), tool)));
    let built_in = manifest.built_in_tools(None);
    rows.extend(built_in.iter().map(|tool| row("(built in)", tool)));
    let [domain_width, name_width, cost_width] =
        [0, 1, 2].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));

    let mut table = String::new();
    for [domain, name, cost, summary] in rows {
        table += &format!(
            "{domain:domain_width$}  {name:name_width$}  {cost:>cost_width$}  {summary}\n"
        );
    }
    table += &list_events::as_table(manifest);
    table += "\nWhat tools/list costs when every tool is enabled:\n";
    for (path, tools) in endpoints(manifest) {
        let characters = cost::of_list(&tools);
        let tools = count(tools.len() as u64, "tool");
        table += &format!("  {path}: {tools}, {characters} characters\n");
    }
    table
}

fn row(domain: &str, tool: &Spec) -> [String; 4] {
    let mut summary = first_sentence(tool.description());
    if !tool.notes.requires.is_empty() {
        summary += &format!(" (needs {})", tool.notes.requires.join(", "));
    }
    if tool.is_unlisted() {
        summary += " (unlisted)";
    }
    let cost = cost::of_tool(tool).to_string();
    [domain.to_owned(), tool.name().to_owned(), cost, summary]
}

/// The path and the listed tools of each domain's endpoint, and then of the one for all domains.
fn endpoints(manifest: &Manifest) -> impl Iterator<Item = (String, Vec<Spec>)> {
    let domains = manifest.domains.iter().map(|domain| Some(domain.name()));
    domains.chain([None]).map(|domain| {
        let path = domain.map_or("/mcp".to_owned(), |domain| format!("/{domain}/mcp"));
        (path, manifest.listed_tools(domain))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use crate::{Ctx, Server, Tool};

    #[tokio::test]
    async fn the_list_names_what_a_run_time_tool_requires() {
        let tool = Tool::new("kiosk", "show_menu", "Shows the menu.")
            .requires("KIOSK_KEY")
            .handler(|_: Ctx, _: Value| async {});
        let builder = Server::builder().without_environment().domains(["kiosk"]);
        let manifest = builder.tool(tool).manifest().await.unwrap();

        let table = super::as_table(&manifest);
        assert!(table.contains("(needs KIOSK_KEY)"), "{table}");
    }
}
