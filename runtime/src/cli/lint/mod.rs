//! `lint`: what makes a tool hard for a model to use, or for a client to take.

mod rules;
#[cfg(test)]
mod tests;
mod verbs;

use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::Value;
use toolrack_core::Primitive;
use toolrack_schema::count;

use self::rules::{Context, Finding};
use super::output::{Outcome, print};
use crate::server::{DomainManifest, Manifest};

/// A rule of thumb. Each model has a tokeniser of its own.
const BYTES_PER_TOKEN: usize = 4;

pub(super) fn command() -> Command {
    let verb = Arg::new("verb")
        .long("verb")
        .value_name("WORD")
        .action(ArgAction::Append)
        .value_delimiter(',')
        .help("A further word that a tool's name may start with");
    Command::new("lint")
        .about("Find what models and clients would trip on")
        .arg(verb)
}

pub(super) fn run(manifest: &Manifest, matches: &ArgMatches) -> Outcome {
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
    Ok(if problems.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn problems(manifest: &Manifest, further_verbs: &[String]) -> Vec<String> {
    let context = Context {
        server: &manifest.name,
        further_verbs,
    };
    let functions = manifest.functions();
    let of_each = functions.flat_map(|function| {
        let (source, name, noun) = (
            &function.notes.source,
            function.name(),
            function.primitive().noun(),
        );
        rules::check(function, &context)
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
    let (name, tools) = (domain.name(), count(sizes.len() as u64, "tool"));
    format!("  {name}: {tools}, about {tokens} tokens\n")
}
