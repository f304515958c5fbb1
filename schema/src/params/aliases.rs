//! Finds the names that `#[serde(alias)]` adds, which schemars leaves out.

use serde_json::Value;

use super::{places::Place, survey, trial::Type};
use crate::keywords::{self, Object};

#[derive(Default)]
pub(super) struct Aliases {
    /// Each with the key or choice that it stands for.
    pub known: Object,
    /// Those of an enum that serde buffers. It lists them, but hides which variant each means.
    pub unclear: Vec<String>,
}

pub(super) fn at(place: &Place<'_>, ty: Type) -> Aliases {
    let mut aliases = Aliases::default();
    let own: Vec<_> = names_in(place.schema).collect();
    let is_enum = place.schema.contains_key("enum") || keywords::union_of(place.schema).is_some();
    if own.is_empty() && !is_enum {
        return aliases;
    }
    let ask = |name: &str| survey::ask(ty.survey, place, name);
    let (mut others, mut errors) = (ask("").names.to_vec(), Vec::new());
    if others.is_empty() && is_enum {
        errors = ty.trial(place, "?".into(), None).errors;
    }
    let lists = errors
        .iter()
        .filter_map(|error| error.strip_prefix("unknown variant `?`"));
    others.extend(lists.flat_map(|list| list.split('`').skip(1).step_by(2)));
    others.retain(|name| !own.contains(name));
    if others.is_empty() {
        return aliases;
    }
    let meanings: Vec<_> = own.iter().map(|name| (*name, ask(name).meaning)).collect();
    for other in others {
        let Some(wanted) = ask(other).meaning else {
            if !is_named_in(place.root, other) {
                aliases.unclear.push(other.to_owned());
            }
            continue;
        };
        let mut same = meanings.iter().filter(|(_, own)| *own == Some(wanted));
        if let (Some((name, _)), None) = (same.next(), same.next()) {
            aliases.known.insert(other.to_owned(), (*name).into());
        }
    }
    aliases
}

fn names_in(schema: &Object) -> impl Iterator<Item = &str> {
    let keys = keywords::properties(schema).map(|(name, _)| name.as_str());
    keys.chain(
        keywords::list(schema, "enum")
            .iter()
            .filter_map(Value::as_str),
    )
}

/// The other variants of an enum are in other schemas.
fn is_named_in(root: &Value, name: &str) -> bool {
    let mut found = false;
    if let Value::Object(root) = root {
        keywords::each_schema(root, &mut |schema| {
            found = found || names_in(schema).any(|own| own == name);
        });
    }
    found
}
