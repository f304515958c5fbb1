//! `contract`: records what clients rely on, and says when a build breaks it.

mod changes;
mod file;
mod flatten;
mod tool_list;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Arg, ArgMatches, Command, value_parser};
use toolrack_schema::count;

use self::file::Contract;
use super::{
    invocation::Invocation,
    output::{CommandResult, finish},
};
use crate::server::Manifest;

pub(super) fn command() -> Command {
    let file = Arg::new("file")
        .value_name("FILE")
        .required(true)
        .value_parser(value_parser!(PathBuf))
        .help("The contract file, such as contract.json");
    Command::new("contract")
        .about("Record what clients rely on, or check this build against that record")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            Command::new("write")
                .about("Write this build's contract")
                .arg(&file),
            Command::new("check")
                .about("List each change, and fail on a breaking one")
                .arg(
                    file.clone()
                        .help("The contract file, or another server's reply to tools/list"),
                ),
        ])
}

pub(super) fn run(
    manifest: &Manifest,
    matches: &ArgMatches,
    invocation: &Invocation,
) -> CommandResult {
    let (action, matches) = matches.subcommand().expect("required");
    let path: &PathBuf = matches.get_one("file").expect("required");
    let current = Contract::of(manifest);
    if action == "check" {
        return check(path, current, manifest, invocation);
    }
    current.write(path, manifest)?;
    finish(&format!("Wrote {}.\n", path.display()), true)
}

fn check(
    path: &Path,
    mut current: Contract,
    manifest: &Manifest,
    invocation: &Invocation,
) -> CommandResult {
    let shown = path.display();
    let write = invocation.command("contract write");
    ensure!(
        path.exists(),
        "{shown} does not exist; make it with `{write}`"
    );
    let text = file::read(path)?;
    let is_contract = Contract::is_meant_by(&text);
    let changes = if is_contract {
        let recorded = Contract::parse(&text, path)?;
        current.keep_unseen(&recorded, manifest);
        changes::between(&recorded, &current)
    } else {
        let listed = tool_list::parse(&text).with_context(|| {
            format!("{shown} is not a contract file, nor a whole reply to tools/list")
        })?;
        let [old, new] = tool_list::sides(listed, manifest).with_context(|| shown.to_string())?;
        changes::between(&old, &new)
    };
    let breaking = changes.iter().filter(|change| change.is_breaking).count();
    let mut report: String = changes.iter().map(|change| &*change.line).collect();
    let all = count(changes.len() as u64, "change");
    report += &match (changes.len(), breaking) {
        (0, _) => "No changes.\n".to_owned(),
        (_, 0) if !is_contract => format!("{all}, none breaking.\n"),
        _ if !is_contract => format!("{all}, {breaking} breaking.\n"),
        (_, 0) => format!("{all}, none breaking. To record, run `{write} {shown}`.\n"),
        _ => format!("{all}, {breaking} breaking. To accept, run `{write} {shown}`.\n"),
    };
    finish(&report, breaking == 0)
}
