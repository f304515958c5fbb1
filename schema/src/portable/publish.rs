//! Turns the normal form into the published schema, by removing what some clients refuse.

use serde_json::Value;

use super::null;
use crate::{
    formats::{self, Direction},
    keywords::{self, Object},
};

const MAY_BE_NULL: &str = "May be null.";

/// The rules that JSON Schema cannot state.
const IN_WORDS: [(&str, &str); 2] = [
    (
        keywords::QUOTED_NUMBER,
        "The bounds hold for a number in quotes too.",
    ),
    (
        keywords::VARIANT_KEYS,
        "Send only the keys of the chosen variants.",
    ),
];

/// Whether a published schema says in words that it takes null.
pub(crate) fn mentions_null(schema: &Object) -> bool {
    let description = keywords::text(schema, "description").unwrap_or_default();
    description.split("\n\n").any(|text| text == MAY_BE_NULL)
}

pub(crate) fn publish(schema: &mut Object, direction: Direction) {
    if direction == Direction::Input {
        mention_null(schema);
        null::remove(schema);
        if schema.get("default").is_some_and(Value::is_null) {
            schema.shift_remove("default");
        }
    }
    formats::keep_only_standard(schema, direction);
    for (keyword, words) in IN_WORDS {
        if schema.shift_remove(keyword).is_some() {
            keywords::describe(schema, words);
        }
    }
    keywords::each_child_mut(schema, &mut |keyword, child| {
        // Without null, a condition would mean something else.
        if let Value::Object(child) = child
            && !matches!(keyword, "not" | "if")
        {
            publish(child, direction);
        }
    });
}

/// Removes the aliases and the unlisted properties from a schema, and returns whether it had any.
pub(crate) fn hide_unpublished(schema: &mut Object) -> bool {
    let mut had_any = schema.shift_remove(keywords::ALIASES).is_some();
    schema.shift_remove(keywords::UNLISTED);
    let names = keywords::properties(schema).map(|(name, _)| name);
    let unlisted = names.filter(|name| keywords::is_unlisted(schema, name));
    let unlisted: Vec<_> = unlisted.cloned().collect();
    had_any |= !unlisted.is_empty();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !unlisted.contains(name));
    }
    keywords::each_child_mut(schema, &mut |_, child| {
        had_any |= child.as_object_mut().is_some_and(hide_unpublished);
    });
    had_any
}

/// An item cannot be left out as a property can, so its description says that null is taken.
fn mention_null(schema: &mut Object) {
    keywords::each_child_mut(schema, &mut |keyword, child| {
        if let (
            "items" | "prefixItems" | "additionalProperties" | "patternProperties",
            Value::Object(child),
        ) = (keyword, child)
            && null::remove(child)
        {
            keywords::describe(child, MAY_BE_NULL);
        }
    });
}
