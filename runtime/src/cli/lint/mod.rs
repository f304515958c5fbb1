//! `lint`: finds what makes a tool hard for a model to use, or makes a client refuse it.

mod rules;
#[cfg(test)]
mod tests;
mod verbs;

use clap::{ArgAction, ArgMatches, Command};
use serde_json::Value;
use toolrack_core::Primitive;
use toolrack_schema::count;

use self::rules::{Finding, LintOptions};
use super::{
    args::option,
    output::{CommandResult, exit_code, print},
};
use crate::server::{DomainManifest, Manifest};

/// An estimate, since each model has its own tokeniser.
const BYTES_PER_TOKEN: usize = 4;

pub(super) fn command() -> Command {
    let verb = option(
        "verb",
        "WORD",
        "A further word that a tool's name may start with",
    )
    .action(ArgAction::Append)
    .value_delimiter(',');
    Command::new("lint")
        .about("Find what models and clients would trip on")
        .arg(verb)
}

pub(super) fn run(manifest: &Manifest, matches: &ArgMatches) -> CommandResult {
    let verbs: Vec<String> = matches
        .get_many("verb")
        .into_iter()
        .flatten()
        .cloned()
        .collect();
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
    print(&report)?;
    Ok(exit_code(problems.is_empty()))
}

fn problems(manifest: &Manifest, extra_verbs: &[String]) -> Vec<String> {
    let options = LintOptions {
        server: &manifest.name,
        extra_verbs,
    };
    let functions = manifest.functions();
    let of_each = functions.flat_map(|function| {
        let source = &function.notes.source;
        let name = function.name();
        let noun = function.primitive().noun();
        rules::check(function, &options)
            .into_iter()
            .map(move |Finding { rule, problem, fix }| {
                format!("{source}: [{rule}] {noun} `{name}`: {problem}\n  fix: {fix}\n\n")
            })
    });
    of_each.collect()
}

fn cost(domain: &DomainManifest) -> String {
    let tools = domain
        .functions
        .iter()
        .filter(|function| function.primitive() == Primitive::Tool);
    let sizes: Vec<_> = tools
        .map(|tool| Value::from(tool.listing()).to_string().len())
        .collect();
    let tokens = sizes.iter().sum::<usize>().div_ceil(BYTES_PER_TOKEN);
    let name = domain.name();
    let tools = count(sizes.len() as u64, "tool");
    format!("  {name}: {tools}, about {tokens} tokens\n")
}
