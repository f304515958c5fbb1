//! Logs how an upstream's lists have changed, since a model reads whatever they say.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::lists::Lists;
use crate::{config::Entry, text::shortened};

pub(super) fn log(entry: &Entry, before: &Lists, after: &Lists) {
    let domain = &entry.domain;
    if before.instructions != after.instructions {
        tracing::warn!(domain, "an upstream changed its instructions");
    }
    let lists = [
        ("tools", "name", &before.tools, &after.tools),
        ("prompts", "name", &before.prompts, &after.prompts),
        ("resources", "uri", &before.resources, &after.resources),
        (
            "templates",
            "uriTemplate",
            &before.templates,
            &after.templates,
        ),
    ];
    for (list, key, before, after) in lists {
        let mut removed = by_key(before, key);
        let mut added = Vec::new();
        let mut changed = Vec::new();
        for (name, item) in by_key(after, key) {
            match removed.remove(name) {
                None => added.push(name.to_owned()),
                Some(old) if old == item => {}
                Some(old) => changed.push(format!("{name} ({})", changed_fields(old, item))),
            }
        }
        let removed = removed.into_keys().map(str::to_owned).collect();
        let [added, removed, changed] = [added, removed, changed].map(|names: Vec<String>| {
            (!names.is_empty())
                .then(|| shortened(&entry.log_redactor.redact(names.join(", ")), 4000))
        });
        if added.is_some() || removed.is_some() || changed.is_some() {
            tracing::warn!(
                domain,
                list,
                added,
                removed,
                changed,
                "an upstream changed a list"
            );
        }
    }
}

fn by_key<'a>(items: &'a [Value], key: &str) -> BTreeMap<&'a str, &'a Value> {
    let keyed = |item: &'a Value| (item[key].as_str().unwrap_or_default(), item);
    items.iter().map(keyed).collect()
}

fn changed_fields(old: &Value, new: &Value) -> String {
    let fields = [old, new]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten();
    let fields: BTreeSet<_> = fields.map(|(name, _)| name.as_str()).collect();
    Vec::from_iter(fields.into_iter().filter(|name| old[name] != new[name])).join(", ")
}
