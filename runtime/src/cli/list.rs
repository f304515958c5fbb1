//! `list`: every tool, with no settings needed.

use clap::{ArgMatches, Command};
use serde_json::json;

use super::{
    args::flag,
    list_events,
    output::{CommandResult, finish, first_sentence},
};
use crate::server::Manifest;

pub(super) fn command() -> Command {
    let json = flag("json", "Print JSON, with the schemas");
    Command::new("list")
        .about("List the tools, disabled ones too")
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
        item
    });
    format!(
        "{:#}\n",
        json!({ "tools": tools.collect::<Vec<_>>(), "events": list_events::as_json(manifest) })
    )
}

fn as_table(manifest: &Manifest) -> String {
    let mut rows = vec![("DOMAIN", "TOOL", "DESCRIPTION".to_owned())];
    for tool in manifest.tools() {
        let mut summary = first_sentence(tool.description());
        if !tool.notes.requires.is_empty() {
            summary += &format!(" (needs {})", tool.notes.requires.join(", "));
        }
        if tool.is_unlisted() {
            summary += " (unlisted)";
        }
        rows.push((tool.domain(), tool.name(), summary));
    }
    let domain_width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
    let name_width = rows.iter().map(|row| row.1.len()).max().unwrap_or(0);

    let line = |(domain, name, summary)| {
        format!("{domain:domain_width$}  {name:name_width$}  {summary}\n")
    };
    rows.into_iter().map(line).collect::<String>() + &list_events::as_table(manifest)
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
