//! Objects' keys and arrays' items.

use serde_json::Value;

use super::{Comparison, Direction, Effect, Pair, TRUE, keys, scalars::both_take};
use crate::keywords::{self, EMPTY_SCHEMA, Object, object};

pub(super) fn is_compared(keyword: &str, pair: Pair<'_>) -> bool {
    match keyword {
        "properties" | "required" | "additionalProperties" | "patternProperties" => true,
        "items" | "prefixItems" => !has_old_tuple(pair),
        _ => false,
    }
}

/// Whether either side lists its positions under `items`, as drafts before 2020-12 did.
fn has_old_tuple(pair: Pair<'_>) -> bool {
    pair.iter()
        .any(|schema| schema.get("items").is_some_and(Value::is_array))
}

fn named<'a>(schema: &'a Object, keyword: &str) -> &'a Object {
    schema
        .get(keyword)
        .and_then(object)
        .unwrap_or(&EMPTY_SCHEMA)
}

impl<'a> Comparison<'a> {
    pub(super) fn containers(&mut self, pair: Pair<'a>) {
        if both_take(pair, "object") {
            self.properties(pair);
            self.other_keys(pair);
        }
        if both_take(pair, "array") && !has_old_tuple(pair) {
            self.items(pair);
        }
    }

    fn properties(&mut self, pair: Pair<'a>) {
        let properties = pair.map(|schema| named(schema, "properties"));
        let mut names: Vec<_> = keys(properties).collect();
        for schema in pair {
            names.extend(keywords::strings(schema, "required"));
        }
        names.sort_unstable();
        names.dedup();
        // Whether an old name is now only an alias of a new one.
        let is_renamed = |alias: &str, name: &str| {
            properties[0].contains_key(alias) && !properties[0].contains_key(name)
        };
        names.retain(|name| {
            !keywords::aliases(pair[1]).any(|(old, new)| new == *name && is_renamed(old, new))
        });
        for name in names {
            let new_name = keywords::aliased_by(pair[1], name).filter(|new| is_renamed(name, new));
            self.inside(format!(".{name}"), |comparison| {
                if let Some(new_name) = new_name {
                    comparison.report(
                        Effect::None,
                        &format!("renamed to `{new_name}`, and still accepted"),
                    );
                }
                comparison.property([name, new_name.unwrap_or(name)], pair)
            });
        }
    }

    fn property(&mut self, names @ [name, _]: [&str; 2], pair @ [old, _]: Pair<'a>) {
        let required = [0, 1].map(|side| keywords::requires(pair[side], names[side]));
        let is_input = self.side == Direction::Input;
        match [0, 1].map(|side| keywords::property(pair[side], names[side])) {
            [Some(_), None] => return self.report(Effect::Breaking, "removed"),
            [None, Some(_)] if is_input && required == [false, true] => {
                return self.report(Effect::Breaking, "added, and required");
            }
            [None, Some(_)] if old.contains_key("patternProperties") => {
                self.report(Effect::Breaking, "added, where a pattern may have applied");
            }
            [None, Some(added)] => match old.get("additionalProperties") {
                Some(Value::Bool(false)) => self.report(Effect::Wider, "added"),
                None if is_input => self.report(
                    Effect::Narrower,
                    "added, where any value used to be ignored",
                ),
                None => self.report(Effect::Narrower, "added"),
                Some(before) => {
                    self.report(Effect::None, "added");
                    self.schemas(before, added);
                }
            },
            [Some(before), Some(after)] => {
                self.schemas(before, after);
                let gains_default =
                    before.get("default").is_none() && after.get("default").is_some();
                if is_input && gains_default && !required[0] {
                    self.report(
                        Effect::Breaking,
                        "leaving it out may now mean something else",
                    );
                }
            }
            [None, None] => {}
        }
        match required {
            [false, true] if is_input || named(old, "properties").contains_key(name) => {
                self.report(Effect::Narrower, "now required");
            }
            [true, false] => self.report(Effect::Wider, "no longer required"),
            _ => {}
        }
    }

    fn other_keys(&mut self, pair: Pair<'a>) {
        let patterns @ [old, new] = pair.map(|schema| named(schema, "patternProperties"));
        for pattern in keys(patterns) {
            match (old.get(pattern), new.get(pattern)) {
                (Some(old), Some(new)) => self.inside(".*".to_owned(), |c| c.schemas(old, new)),
                _ => return self.report_keyword(Effect::Breaking, "patternProperties", pair),
            }
        }
        match pair.map(|schema| schema.get("additionalProperties")) {
            [None, None] => {}
            [None, Some(Value::Bool(false))] => {
                self.report(Effect::Narrower, "unknown keys are now refused")
            }
            [Some(Value::Bool(false)), None] => {
                self.report(Effect::Wider, "unknown keys are now allowed")
            }
            [old, new] => self.inside(".*".to_owned(), |comparison| {
                comparison.schemas(old.unwrap_or(&TRUE), new.unwrap_or(&TRUE));
            }),
        }
    }

    fn items(&mut self, pair: Pair<'a>) {
        let positions = pair.map(|schema| keywords::list(schema, "prefixItems"));
        let rest = pair.map(|schema| schema.get("items").unwrap_or(&TRUE));
        let listed = positions[0].len().max(positions[1].len());
        for index in 0..listed {
            let [old, new] = [0, 1].map(|side| positions[side].get(index).unwrap_or(rest[side]));
            self.inside(format!("[{index}]"), |comparison| {
                comparison.schemas(old, new)
            });
        }
        // If either side is a tuple, the change of `maxItems` already covers the items after it.
        let ends = |schema: &&Object| {
            let most = schema.get("maxItems").and_then(Value::as_u64);
            most.is_some_and(|most| most <= listed as u64)
        };
        if !pair.iter().any(ends) {
            self.inside("[]".to_owned(), |comparison| {
                comparison.schemas(rest[0], rest[1])
            });
        }
    }
}
