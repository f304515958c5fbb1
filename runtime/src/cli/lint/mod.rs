//! `lint`: finds what makes a tool hard for a model to use, or makes a client refuse it.

mod directories;
mod problem;
mod rules;
#[cfg(test)]
mod tests;
mod verbs;

use clap::{ArgAction, ArgMatches, Command};
use toolrack_core::Primitive;
use toolrack_schema::count;

use self::{directories::Directory, problem::Problem};
use super::{
    args::{option, values},
    cost,
    output::{CommandResult, finish},
};
use crate::server::{DomainManifest, Manifest};

/// An estimate, since each model has its own tokeniser.
const CHARACTERS_PER_TOKEN: usize = 4;

pub(super) fn command() -> Command {
    let help = "A further word that a tool's name may start with";
    let verb = option("verb", "WORD", help).action(ArgAction::Append);
    let help = "Also check the rules of this connector directory";
    let directory = option("for", "DIRECTORY", help)
        .action(ArgAction::Append)
        .value_parser(Directory::ALL.map(Directory::key));
    Command::new("lint")
        .about("Find what models and clients would trip on")
        .args([verb.value_delimiter(','), directory.value_delimiter(',')])
}

pub(super) fn run(manifest: &Manifest, matches: &ArgMatches) -> CommandResult {
    let verbs: Vec<_> = values(matches, "verb").cloned().collect();
    let is_named = |directory: &Directory| values(matches, "for").any(|it| it == directory.key());
    let directories: Vec<_> = Directory::ALL.into_iter().filter(is_named).collect();
    let (report, has_passed) = report(manifest, &verbs, &directories);
    finish(&report, has_passed)
}

/// Returns what to print, and whether it is free of problems.
fn report(manifest: &Manifest, verbs: &[String], directories: &[Directory]) -> (String, bool) {
    let mut problems = problems(manifest, verbs);
    for directory in directories {
        problems.extend(directory.problems(manifest));
    }
    let mut report: String = problems.iter().map(|it| it.text.as_str()).collect();
    report.extend(directories.iter().map(|it| it.checklist(manifest)));
    report += "What each tool list costs in a model's context:\n";
    report.extend(manifest.domains.iter().map(cost_line));
    report += &last_line(&problems);
    (report, problems.is_empty())
}

fn last_line(problems: &[Problem]) -> String {
    if problems.is_empty() {
        return "No problems.\n".to_owned();
    }
    let total = count(problems.len() as u64, "problem");
    match problems.iter().filter(|it| it.can_be_allowed).count() {
        0 => format!("{total}.\n"),
        all if all == problems.len() => {
            format!("{total}. A tool can excuse itself with `allow = [\"rule\"]`.\n")
        }
        some => format!(
            "{total}. For {some} of them, a tool of your own can excuse itself with `allow = [\"rule\"]`.\n"
        ),
    }
}

fn problems(manifest: &Manifest, extra_verbs: &[String]) -> Vec<Problem> {
    let functions = manifest.functions();
    let problems = functions.flat_map(|it| rules::check(it, &manifest.identity.name, extra_verbs));
    let of_domains = manifest
        .domains
        .iter()
        .filter_map(|it| rules::check_domain(it));
    of_domains.chain(problems).collect()
}

fn cost_line(domain: &DomainManifest) -> String {
    let tools = domain.all(Primitive::Tool).filter(|it| !it.is_unlisted());
    let sizes: Vec<_> = tools.map(|tool| cost::of_tool(tool)).collect();
    let tokens = sizes.iter().sum::<usize>().div_ceil(CHARACTERS_PER_TOKEN);
    let name = domain.name();
    let tools = count(sizes.len() as u64, "tool");
    format!("  {name}: {tools}, about {tokens} tokens\n")
}
