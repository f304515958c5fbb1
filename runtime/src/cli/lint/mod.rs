//! `lint`: finds what makes a tool hard for a model to use, or makes a client refuse it.

mod rules;
#[cfg(test)]
mod tests;
mod verbs;

use clap::{ArgAction, ArgMatches, Command};
use serde_json::Value;
use toolrack_core::Primitive;
use toolrack_schema::count;

use super::{
    args::{option, values},
    output::{CommandResult, finish},
};
use crate::server::{DomainManifest, Manifest};

/// An estimate, since each model has its own tokeniser.
const BYTES_PER_TOKEN: usize = 4;

pub(super) fn command() -> Command {
    let help = "A further word that a tool's name may start with";
    let verb = option("verb", "WORD", help).action(ArgAction::Append);
    Command::new("lint")
        .about("Find what models and clients would trip on")
        .arg(verb.value_delimiter(','))
}

pub(super) fn run(manifest: &Manifest, matches: &ArgMatches) -> CommandResult {
    let verbs: Vec<_> = values(matches, "verb").cloned().collect();
    let problems = problems(manifest, &verbs);
    let mut report = problems.concat();
    report += "What each tool list costs in a model's context:\n";
    report.extend(manifest.domains.iter().map(cost));
    report += &match problems.len() {
        0 => "No problems.\n".to_owned(),
        some => format!(
            "{}. A tool can excuse itself with `allow = [\"rule\"]`.\n",
            count(some as u64, "problem")
        ),
    };
    finish(&report, problems.is_empty())
}

fn problems(manifest: &Manifest, extra_verbs: &[String]) -> Vec<String> {
    let functions = manifest.functions();
    let problems = functions.flat_map(|it| rules::check(it, &manifest.identity.name, extra_verbs));
    let of_domains = manifest
        .domains
        .iter()
        .filter_map(|it| rules::check_domain(it));
    of_domains.chain(problems).collect()
}

fn cost(domain: &DomainManifest) -> String {
    let tools = domain.all(Primitive::Tool).filter(|it| !it.is_unlisted());
    let sizes: Vec<_> = tools
        .map(|tool| Value::from(tool.list_item()).to_string().len())
        .collect();
    let tokens = sizes.iter().sum::<usize>().div_ceil(BYTES_PER_TOKEN);
    let name = domain.name();
    let tools = count(sizes.len() as u64, "tool");
    format!("  {name}: {tools}, about {tokens} tokens\n")
}
