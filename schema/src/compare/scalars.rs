//! Types, choices and bounds.

use std::cmp::Ordering::{self, Greater, Less};

use serde_json::Value;

use super::{Comparison, Effect, Pair, changed};
use crate::{
    formats,
    keywords::{self, Object},
    portable,
};

/// Each bound, the type that it applies to, and the direction in which it narrows.
const BOUNDS: [(&str, &str, Ordering); 10] = [
    ("minimum", "integer", Greater),
    ("maximum", "integer", Less),
    ("exclusiveMinimum", "integer", Greater),
    ("exclusiveMaximum", "integer", Less),
    ("minLength", "string", Greater),
    ("maxLength", "string", Less),
    ("minItems", "array", Greater),
    ("maxItems", "array", Less),
    ("minProperties", "object", Greater),
    ("maxProperties", "object", Less),
];

/// Rules that narrow when added and widen when removed. Nothing is known about a changed one.
const OPAQUE_RULES: [(&str, &str); 4] = [
    ("pattern", "string"),
    ("format", "string"),
    ("multipleOf", "integer"),
    ("uniqueItems", "array"),
];

const TYPES: [&str; 7] = [
    "null", "boolean", "integer", "number", "string", "array", "object",
];

pub(super) fn is_compared(keyword: &str) -> bool {
    matches!(keyword, "type" | "enum" | "const")
        || BOUNDS.iter().any(|bound| bound.0 == keyword)
        || OPAQUE_RULES.iter().any(|switch| switch.0 == keyword)
}

/// Whether `type` lets values of this type through.
pub(super) fn takes(schema: &Object, kind: &str) -> bool {
    let is_it = |name| name == kind || (name == "number" && kind == "integer");
    !schema.contains_key("type") || keywords::types(schema).any(is_it)
}

/// A rule for a type that only one side takes is covered by the change of type.
pub(super) fn both_take(pair: Pair<'_>, kind: &str) -> bool {
    pair.iter().all(|schema| takes(schema, kind))
}

fn effect(loses: bool, gains: bool) -> Option<Effect> {
    match (loses, gains) {
        (true, true) => Some(Effect::Breaking),
        (true, false) => Some(Effect::Narrower),
        (false, true) => Some(Effect::Wider),
        (false, false) => None,
    }
}

/// The effect of a rule that was added, removed or changed.
fn switched(was_on: bool, is_on: bool) -> Effect {
    effect(is_on, was_on).unwrap_or(Effect::None)
}

impl Comparison<'_> {
    pub(super) fn scalars(&mut self, pair @ [old, new]: Pair<'_>) {
        let only_in = |one, other| {
            TYPES
                .iter()
                .any(|kind| takes(one, kind) && !takes(other, kind))
        };
        if let Some(effect) = effect(only_in(old, new), only_in(new, old)) {
            self.report_keyword(effect, "type", pair);
        }
        self.choices(pair);
        for (keyword, kind, narrows) in BOUNDS {
            let effect = match (old.get(keyword), new.get(keyword)) {
                (before, after) if before == after || !both_take(pair, kind) => continue,
                (Some(Value::Number(before)), Some(Value::Number(after))) => {
                    match keywords::compare(after, before) {
                        Ordering::Equal => continue,
                        way if way == narrows => Effect::Narrower,
                        _ => Effect::Wider,
                    }
                }
                (before, after) => switched(before.is_some(), after.is_some()),
            };
            self.report_keyword(effect, keyword, pair);
        }
        for (keyword, kind) in OPAQUE_RULES {
            let [before, after] = pair.map(|schema| schema.get(keyword).filter(|on| **on != false));
            if before != after && both_take(pair, kind) {
                self.report_keyword(switched(before.is_some(), after.is_some()), keyword, pair);
            }
        }
    }

    fn choices(&mut self, pair: Pair<'_>) {
        for keyword in ["enum", "const"] {
            match pair.map(|schema| schema.get(keyword)) {
                [Some(Value::Array(old)), Some(Value::Array(new))] if keyword == "enum" => {
                    for gone in old.iter().filter(|choice| !new.contains(choice)) {
                        self.report(Effect::Narrower, &changed("choice", Some(gone), None));
                    }
                    for added in new.iter().filter(|choice| !old.contains(choice)) {
                        self.report(Effect::Wider, &changed("choice", None, Some(added)));
                    }
                }
                [old, new] if old == new => {}
                [old, new] => {
                    self.report_keyword(switched(old.is_some(), new.is_some()), keyword, pair)
                }
            }
        }
    }

    /// Compares the rules that are published in the description, because some clients refuse their
    /// keywords.
    pub(super) fn described_rules(&mut self, pair: Pair<'_>) {
        match pair.map(portable::mentions_null) {
            [true, false] => self.report(Effect::Narrower, "null is no longer accepted"),
            [false, true] => self.report(Effect::Wider, "null is now accepted"),
            _ => {}
        }
        let [old, new] = pair.map(|schema| formats::hint_in(schema).map(Value::from));
        if old != new {
            let effect = switched(old.is_some(), new.is_some());
            self.report(effect, &changed("format", old.as_ref(), new.as_ref()));
        }
    }
}
