//! Finds the names that `#[serde(alias)]` adds, which schemars leaves out.

use serde_json::Value;

use super::{locations::Location, probe, trial::Type};
use crate::{
    keywords::{self, Object},
    read::messages,
};

#[derive(Default)]
pub(super) struct Aliases {
    /// Each alias, with the key or choice that it stands for.
    pub known: Object,
    /// The aliases of an enum that serde buffers. It lists them, but not which variant each stands
    /// for.
    pub unclear: Vec<String>,
}

pub(super) fn at(location: &Location<'_>, ty: Type) -> Aliases {
    let mut aliases = Aliases::default();
    let own: Vec<_> = names_in(location.schema).collect();
    let is_enum =
        location.schema.contains_key("enum") || keywords::union_of(location.schema).is_some();
    if own.is_empty() && !is_enum {
        return aliases;
    }
    let ask = |name: &str| probe::ask(ty.probe, location, name);
    let mut others = ask("").names.to_vec();
    let mut errors = Vec::new();
    if others.is_empty() && is_enum {
        errors = ty.trial(location, "?".into(), None).errors;
    }
    for error in &errors {
        others.extend(messages::expected_variants(error).into_iter().flatten());
    }
    others.retain(|name| !own.contains(name));
    if others.is_empty() {
        return aliases;
    }
    let meanings: Vec<_> = own.iter().map(|name| (*name, ask(name).meaning)).collect();
    for other in others {
        let Some(wanted) = ask(other).meaning else {
            if !is_named_in(location.root, other) {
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
    keys.chain(keywords::strings(schema, "enum"))
}

/// Whether any subschema has this key or choice. The variants of one enum may be in several.
fn is_named_in(root: &Value, name: &str) -> bool {
    let mut found = false;
    if let Value::Object(root) = root {
        keywords::each_schema(root, &mut |schema| {
            found = found || names_in(schema).any(|own| own == name);
        });
    }
    found
}
