//! Compares two schemas, to tell whether a change breaks callers.
//!
//! A schema accepts the values that all its keywords accept. So each keyword is compared by itself,
//! and its change is classed as narrower, wider or unknown. A narrower input breaks callers, and so
//! does a wider output. An unknown effect always counts as breaking.

mod containers;
mod scalars;
#[cfg(test)]
mod tests;
mod unions;

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    check::excerpt,
    formats::Direction,
    keywords::{self, MAX_HOPS, Object, object},
};

/// Through references, a schema can be nested more deeply than its JSON is.
const MAX_DEPTH: usize = 256;

type IsLoosened = fn(&str, &Value, &Value) -> bool;

/// One difference between two schemas.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// Whether a caller that worked with the old schema may fail with the new one.
    pub is_breaking: bool,
    /// Such as `input.filter.ids[]`.
    pub path: String,
    /// Such as "maximum changed from 10 to 5".
    pub what: String,
}

/// What a change does to the set of values that fit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    None,
    Narrower,
    Wider,
    /// Both narrower and wider, or unknown, or a change of meaning such as a new default.
    Breaking,
}

/// Lists the differences between two schemas. What cannot be shown to be compatible counts as
/// breaking.
///
/// `binding` lists the `x-` keywords that callers must obey, so that adding one to an input is
/// breaking. So is changing one, unless `is_loosened` is true of the keyword and its old and new value.
pub fn compare(
    side: Direction,
    old: &Value,
    new: &Value,
    binding: &[&str],
    is_loosened: IsLoosened,
) -> Vec<Change> {
    let root = match side {
        Direction::Input => "input",
        Direction::Output => "output",
    };
    let mut comparison = Comparison {
        side,
        binding,
        is_loosened,
        roots: [old, new],
        seen: HashSet::new(),
        path: vec![root.to_owned()],
        changes: Vec::new(),
    };
    comparison.schemas(old, new);
    comparison.changes
}

/// Says that a value was added, removed or changed, in the words of a [`Change`].
pub fn changed(what: &str, old: Option<&Value>, new: Option<&Value>) -> String {
    let short = |value| excerpt::of_json(value, 80);
    match (old.map(short), new.map(short)) {
        (Some(old), Some(new)) => format!("{what} changed from {old} to {new}"),
        (Some(old), None) => format!("{what} {old} removed"),
        (None, new) => format!("{what} {} added", new.unwrap_or_default()),
    }
}

struct Comparison<'a> {
    side: Direction,
    binding: &'a [&'a str],
    is_loosened: IsLoosened,
    roots: [&'a Value; 2],
    /// The pairs already compared, so that recursive types end.
    seen: HashSet<(*const Object, *const Object)>,
    path: Vec<String>,
    changes: Vec<Change>,
}

/// The old schema and the new one.
type Pair<'a> = [&'a Object; 2];

impl<'a> Comparison<'a> {
    fn report(&mut self, effect: Effect, what: &str) {
        let is_breaking = matches!(
            (effect, self.side),
            (Effect::Breaking, _)
                | (Effect::Narrower, Direction::Input)
                | (Effect::Wider, Direction::Output)
        );
        self.changes.push(Change {
            is_breaking,
            path: self.path.concat(),
            what: what.to_owned(),
        });
    }

    fn report_keyword(&mut self, effect: Effect, keyword: &str, [old, new]: Pair<'_>) {
        let what = changed(keyword, old.get(keyword), new.get(keyword));
        self.report(effect, &what);
    }

    fn inside(&mut self, step: String, visit: impl FnOnce(&mut Self)) {
        self.path.push(step);
        visit(self);
        self.path.pop();
    }

    fn schemas(&mut self, old: &'a Value, new: &'a Value) {
        match (object(old), object(new)) {
            (Some(old), Some(new)) => {
                self.annotations([old, new]);
                self.rules([old, new]);
            }
            _ if old == new => {}
            (None, _) if *old == false => self.report(Effect::Wider, "now allowed"),
            (_, None) if *new == false => self.report(Effect::Narrower, "no longer allowed"),
            _ => self.report(Effect::Breaking, &changed("schema", Some(old), Some(new))),
        }
    }

    fn rules(&mut self, [old, new]: Pair<'a>) {
        let pair @ [old, new] = [resolve(self.roots[0], old), resolve(self.roots[1], new)];
        if !self.seen.insert((old, new)) {
            return;
        }
        if self.path.len() > MAX_DEPTH {
            return self.report(Effect::Breaking, "nested too deeply to compare");
        }
        if self.lone_union(pair) {
            return;
        }
        self.unions(pair);
        self.scalars(pair);
        self.containers(pair);
        self.aliases(pair);
        self.other_keywords(pair);
    }

    fn annotations(&mut self, pair @ [old, new]: Pair<'a>) {
        for keyword in keys(pair).filter(|keyword| keywords::is_annotation(keyword)) {
            let is_input = self.side == Direction::Input;
            match keyword {
                _ if old.get(keyword) == new.get(keyword) => {}
                // Calls that leave the argument out would do something else. Whether a new default
                // does that depends on `required`, so `containers` decides.
                "default" if is_input && old.contains_key(keyword) => {
                    self.report_keyword(Effect::Breaking, keyword, pair);
                }
                _ if is_input && self.binding.contains(&keyword) && new.contains_key(keyword) => {
                    let is_loosened = old
                        .get(keyword)
                        .is_some_and(|before| (self.is_loosened)(keyword, before, &new[keyword]));
                    let effect = if is_loosened {
                        Effect::Wider
                    } else {
                        Effect::Breaking
                    };
                    self.report_keyword(effect, keyword, pair);
                }
                keywords::ALIASES => {}
                "description" => self.report(Effect::None, "description changed"),
                _ => self.report_keyword(Effect::None, keyword, pair),
            }
        }
        self.described_rules(pair);
    }

    /// Handles the keywords that are compared only for equality.
    fn other_keywords(&mut self, pair @ [old, new]: Pair<'a>) {
        let is_compared = |keyword: &str| {
            keywords::is_annotation(keyword)
                || matches!(keyword, "anyOf" | "$defs" | "definitions")
                || scalars::is_compared(keyword)
                || containers::is_compared(keyword, pair)
        };
        for keyword in keys(pair).filter(|keyword| !is_compared(keyword)) {
            let is_independent = matches!(
                keyword,
                "not" | "allOf" | "oneOf" | "propertyNames" | "dependentRequired"
            );
            let effect = match (old.get(keyword), new.get(keyword)) {
                (Some(before), Some(after)) if before == after => {
                    // What these mean depends on other parts of the schema.
                    let reaches_out = keyword.starts_with("unevaluated") || refers(keyword, before);
                    if reaches_out && self.roots[0] != self.roots[1] {
                        self.report(
                            Effect::Breaking,
                            &format!("cannot tell whether `{keyword}` still means the same"),
                        );
                    }
                    continue;
                }
                (None, Some(_)) if is_independent => Effect::Narrower,
                (Some(_), None) if is_independent => Effect::Wider,
                _ => Effect::Breaking,
            };
            self.report_keyword(effect, keyword, pair);
        }
    }

    fn aliases(&mut self, [old, new]: Pair<'a>) {
        for (alias, name) in keywords::aliases(old) {
            let meant = |alias| keywords::aliased_by(new, alias).unwrap_or(alias);
            // The name may have become an alias itself, or have traded places with this one.
            if meant(alias) != meant(name) {
                self.report(
                    Effect::Breaking,
                    &format!("`{alias}` no longer stands for `{name}`"),
                );
            }
        }
        for (alias, name) in keywords::aliases(new) {
            if keywords::aliased_by(old, alias).is_none() {
                self.report(Effect::None, &format!("`{alias}` now stands for `{name}`"));
            }
        }
    }
}

static TRUE: Value = Value::Bool(true);

fn keys([old, new]: Pair<'_>) -> impl Iterator<Item = &str> {
    let added = new.keys().filter(|key| !old.contains_key(*key));
    old.keys().chain(added).map(String::as_str)
}

/// Whether the schema has no rule but this keyword.
fn is_only(keyword: &str, schema: &Object) -> bool {
    schema.contains_key(keyword)
        && (schema.keys())
            .all(|other| other == keyword || other == "$defs" || keywords::is_annotation(other))
}

/// Follows a schema that is only a `$ref` to its target. Any other schema is returned as it is.
fn resolve<'a>(root: &'a Value, mut schema: &'a Object) -> &'a Object {
    for _ in 0..MAX_HOPS {
        let reference = keywords::text(schema, "$ref").filter(|_| is_only("$ref", schema));
        match reference.and_then(|to| object(root.pointer(&keywords::local_pointer(to)?)?)) {
            Some(target) => schema = target,
            None => break,
        }
    }
    schema
}

fn refers(keyword: &str, content: &Value) -> bool {
    matches!(keyword, "$ref" | "$dynamicRef" | "$recursiveRef")
        || match content {
            Value::Array(items) => items.iter().any(|item| refers("", item)),
            Value::Object(members) => members.iter().any(|(key, content)| refers(key, content)),
            _ => false,
        }
}
