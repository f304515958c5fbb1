//! `contract`: records what clients rely on, and says when a build breaks it.

mod changes;
mod file;

use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};
use toolrack_schema::count;

use self::file::Contract;
use super::output::{CommandResult, finish};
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
                .arg(&file),
        ])
}

pub(super) fn run(manifest: &Manifest, matches: &ArgMatches) -> CommandResult {
    let (action, matches) = matches.subcommand().expect("required");
    let path: &PathBuf = matches.get_one("file").expect("required");
    let current = Contract::of(manifest);
    if action == "check" {
        return check(path, current, manifest);
    }
    current.write(path, manifest)?;
    finish(&format!("Wrote {}.\n", path.display()), true)
}

fn check(path: &Path, mut current: Contract, manifest: &Manifest) -> CommandResult {
    let recorded = Contract::read(path)?;
    current.keep_unseen(&recorded, manifest);
    let changes = changes::between(&recorded, &current);
    let breaking = changes.iter().filter(|change| change.is_breaking).count();
    let mut report: String = changes.iter().map(|change| &*change.line).collect();
    let all = count(changes.len() as u64, "change");
    let path = path.display();
    report += &match (changes.len(), breaking) {
        (0, _) => "No changes.\n".to_owned(),
        (_, 0) => format!("{all}, none breaking. To record, run `contract write {path}`.\n"),
        _ => format!("{all}, {breaking} breaking. To accept, run `contract write {path}`.\n"),
    };
    finish(&report, breaking == 0)
}
