//! What the model reads: the description of `search_tools`, and its replies.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};
use toolrack_core::{
    Spec,
    util::{excerpt, first_sentence},
};

use super::{index::is_for_search, ranking::Match};

pub(super) const DESCRIPTION: &str = "Finds tools. This server has more than it lists, so search before you conclude that it cannot do something. The best matches come with their input schemas, and the others as a name and one line. To get the schema of one of those, search for its name.";

const ADVICE: &str = "Try other words for the action, or for the thing that it acts on.";

const MAX_NAMED_DOMAINS: usize = 50;
const MAX_SUMMARY_BYTES: usize = 120;

/// The description for a caller who may know of these tools.
pub(super) fn describe(tools: &[&Spec]) -> String {
    let searched = tools.iter().copied().filter(|tool| is_for_search(tool));
    format!("{DESCRIPTION}{}", name_domains(searched))
}

/// A sentence that names the domains of these tools, after a space. It is empty if there are none.
fn name_domains<'a>(tools: impl Iterator<Item = &'a Spec>) -> String {
    let domains: BTreeSet<_> = tools.map(Spec::domain).collect();
    let named: Vec<_> = domains.iter().copied().take(MAX_NAMED_DOMAINS).collect();
    let named = named.join(", ");
    match domains.len() {
        0 => String::new(),
        1..=MAX_NAMED_DOMAINS => format!(" Domains: {named}."),
        all => format!(" Domains: {named} and {} more.", all - MAX_NAMED_DOMAINS),
    }
}

/// The matches of each query in turn, as one JSON array that has each tool once. A line after it names
/// the queries that found nothing.
pub(super) fn reply<'a>(
    results: &[(&str, Vec<Match<'_>>)],
    usable: impl Iterator<Item = &'a Spec>,
) -> String {
    let matches = || results.iter().flat_map(|(_, matches)| matches);
    let best = matches().filter(|found| found.is_best);
    let best: HashSet<_> = best.map(|found| found.tool.name()).collect();
    let mut seen = HashSet::new();
    let items: Vec<_> = matches()
        .filter(|found| seen.insert(found.tool.name()))
        .map(|found| {
            if best.contains(found.tool.name()) {
                definition(found.tool).to_string()
            } else {
                summary(found.tool).to_string()
            }
        })
        .collect();
    if items.is_empty() {
        return format!("No tool matches. {ADVICE}{}", name_domains(usable));
    }
    // Each item has a line of its own, so that truncation cuts between them.
    let array = format!("[{}]", items.join(",\n"));
    let unmatched: Vec<_> = (results.iter().filter(|(_, matches)| matches.is_empty()))
        .map(|(query, _)| Value::from(excerpt(query)).to_string())
        .collect();
    if unmatched.is_empty() {
        return array;
    }
    let unmatched = unmatched.join(" or ");
    let domains = name_domains(usable);
    format!("{array}\nNo tool matches {unmatched}. {ADVICE}{domains}")
}

fn definition(tool: &Spec) -> Value {
    let mut item = tool.list_item();
    // Icons are for people, and may be whole images. The result will show its own shape.
    item.shift_remove("icons");
    item.shift_remove("outputSchema");
    item.into()
}

fn summary(tool: &Spec) -> Value {
    let mut line = first_sentence(tool.description());
    if line.len() > MAX_SUMMARY_BYTES {
        line.truncate(line.floor_char_boundary(MAX_SUMMARY_BYTES));
        line.push('…');
    }
    json!({ "name": tool.name(), "description": line })
}
