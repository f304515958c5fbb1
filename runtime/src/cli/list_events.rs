//! The part of `list` that shows events.

use serde_json::{Value, json};
use toolrack_core::{Primitive, extension::Function};

use super::output::first_sentence;
use crate::server::Manifest;

fn events(manifest: &Manifest) -> impl Iterator<Item = &Function> {
    let all = manifest.functions().map(|function| &**function);
    all.filter(|function| function.primitive() == Primitive::Event)
}

pub(super) fn as_json(manifest: &Manifest) -> Value {
    let item = |event: &Function| {
        json!({
            "domain": event.domain(),
            "name": event.name(),
            "description": event.description(),
            "inputSchema": event.input_schema(),
            "payloadSchema": event.output_schema(),
            "deprecated": event.is_deprecated(),
            "requires": event.notes.requires,
            "scope": event.scope(),
        })
    };
    events(manifest).map(item).collect()
}

/// It is empty if there is no event.
pub(super) fn as_table(manifest: &Manifest) -> String {
    let mut rows = vec![("DOMAIN", "EVENT", "DESCRIPTION".to_owned())];
    rows.extend(
        events(manifest).map(|it| (it.domain(), it.name(), first_sentence(it.description()))),
    );
    if rows.len() == 1 {
        return String::new();
    }
    let domain_width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
    let name_width = rows.iter().map(|row| row.1.len()).max().unwrap_or(0);
    let mut table = "\n".to_owned();
    for (domain, name, summary) in rows {
        table += &format!("{domain:domain_width$}  {name:name_width$}  {summary}\n");
    }
    table
}
