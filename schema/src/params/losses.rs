//! Finds where serde would silently lose a key or a bound: in a flattened `Option`, and in an
//! untagged enum.
//!
//! serde takes the first variant of an untagged enum that fits. It ignores keys that are left over
//! and knows no bounds, so an earlier variant can capture a value that was meant for a later one.

use std::cell::LazyCell;

use serde_json::{Value, json};

use super::{locations::Location, probe, samples, trial::Type};
use crate::{
    formats,
    graph::{ROOT, SchemaGraph},
    keywords::{self, Object},
    portable,
    read::{self, Mutation, messages},
};

const MAX_SAMPLE_LENGTH: u64 = 10_000;

/// The result of a check for lost data: `Err` if a loss is proved, `Ok(None)` if it is ruled out,
/// and otherwise the reason why the check could not tell.
pub(super) type LossCheck = Result<Option<String>, String>;

/// Whether serde buffers a 128-bit integer here, which it then cannot read.
pub(super) fn is_too_wide(location: &Location<'_>, ty: Type) -> bool {
    keywords::text(location.schema, "format") == Some(formats::WIDE)
        && (ty.trial(location, 1.into(), None).errors.iter())
            .any(|error| messages::is_unsupported_integer(error))
}

/// Looks for a flattened field inside a flattened `Option<A>`. Neither serde nor schemars shows
/// whether that field is a `B` or an `Option<B>`. In the first case, a value without `B`'s keys
/// would silently lose all of `A`.
pub(super) fn check_flattening(location: &Location<'_>, ty: Type) -> LossCheck {
    let schema = location.schema;
    let keys = keywords::properties(schema).map(|(key, _)| key.as_str());
    let optional: Vec<_> = keys
        .filter(|key| !keywords::requires(schema, key))
        .collect();
    let errors = |part: &Object, mutation| ty.discarded(location, part, mutation);
    let least = || keywords::into_object(samples::of(schema, location.root));
    if optional.len() < 2 {
        return Ok(None);
    }
    let inconclusive = || {
        let whole = || samples::with_every_key(schema, location.root);
        let failure = |part: Object| ty.trial(location, part.into(), None).failure();
        // serde lists a struct's fields only if it flattens none.
        let may_flatten = optional
            .iter()
            .any(|key| may_be_needed(&schema["properties"][key]))
            && probe::ask(ty.probe, location, "").names.is_empty();
        may_flatten.then(|| failure(least()).or_else(|| failure(whole())))?
    };
    match errors(&least(), None) {
        Some(errors) if errors.is_empty() => return Ok(None),
        Some(_) => {}
        None => return Ok(inconclusive()),
    }
    let whole = samples::with_every_key(schema, location.root);
    for &inner in &optional {
        let mut part = whole.clone();
        part.shift_remove(inner);
        let is_missing = |error: &String| messages::missing_field(error) == Some(inner);
        if !errors(&part, None).is_some_and(|errors| errors.iter().any(is_missing)) {
            continue;
        }
        // A struct reads its own keys in order, and those of a flattened field afterwards.
        part.shift_insert(0, inner.to_owned(), Value::Null);
        let before = errors(&part, None).unwrap_or_default();
        for &outer in optional.iter().filter(|outer| **outer != inner) {
            let after = errors(&part, Some((Mutation::Duplicate, outer))).unwrap_or_default();
            let is_duplicate = |error: &String| messages::duplicate_field(error) == Some(outer);
            if after.iter().any(is_duplicate) && read::removed(&before, &after).next().is_some() {
                return Err(format!(
                    "serde hides whether `{outer}` needs `{inner}`, which is flattened inside a flattened `Option`; take `flatten` off one of the two"
                ));
            }
        }
    }
    Ok(inconclusive())
}

/// Whether a property has no default and is not nullable. If it is still not required, it must be
/// inside a flattened `Option`.
fn may_be_needed(property: &Value) -> bool {
    property.get("default").is_none() && !keywords::allows_null(property)
}

/// Checks that no earlier variant would read a later one's value and drop one of its keys.
pub(super) fn check_untagged_keys(location: &Location<'_>, ty: Type) -> LossCheck {
    let variants = keywords::union_of(location.schema).into_iter().flatten();
    let variants: Vec<_> = variants.filter_map(Value::as_object).collect();
    let mut inconclusive = None;
    for (index, variant) in variants.iter().enumerate().skip(1) {
        let least = keywords::into_object(samples::of(variant, location.root));
        for (key, sample) in samples::with_every_key(variant, location.root) {
            let mut part = least.clone();
            part.insert(key.clone(), sample);
            let could_take_it = |earlier: &&Object| {
                let mut needed = keywords::strings(earlier, "required");
                earlier.get("additionalProperties") == Some(&Value::Bool(false))
                    && keywords::property(earlier, &key).is_none()
                    && needed.all(|name| part.contains_key(name))
            };
            if !variants[..index].iter().any(could_take_it) {
                continue;
            }
            let errors = |mutation| ty.discarded(location, &part, mutation);
            let unchanged = errors(None);
            let is_unnoticed = |mutation| errors(Some((mutation, &key))) == unchanged;
            if unchanged.is_some()
                && is_unnoticed(Mutation::Corrupt)
                && is_unnoticed(Mutation::Duplicate)
            {
                return Err(format!(
                    "`{key}` would be lost, because an earlier variant of its untagged enum fits without it; put its variant first, or add `#[serde(deny_unknown_fields)]`"
                ));
            }
            let sample = Value::from(part.clone());
            let mut earlier = variants[..index].iter().copied().filter(could_take_it);
            if inconclusive.is_none() && earlier.any(|other| may_read(other, variant, &sample)) {
                let attempt = ty.trial(location, sample, None);
                // The earlier variant shares a choice with this one, but not the sample's.
                let is_choice = |error: &&String| messages::expected_variants(error).is_some();
                inconclusive =
                    (attempt.failure()).or(attempt.errors.iter().find(is_choice).cloned());
            }
        }
    }
    Ok(inconclusive)
}

/// Checks that no earlier variant would read a later one's value that is outside its own bounds.
pub(super) fn check_untagged_bounds(location: &Location<'_>, ty: Type) -> LossCheck {
    let Some(variants) = location.schema.get("anyOf").and_then(Value::as_array) else {
        return Ok(None);
    };
    let graph = LazyCell::new(|| {
        SchemaGraph::new_unchecked(
            json!({"anyOf": variants, "$defs": location.root.get("$defs").unwrap_or(&json!({}))}),
        )
    });
    let mut inconclusive = None;
    for (index, variant) in variants.iter().enumerate().rev().skip(1) {
        let Value::Object(variant) = variant else {
            continue;
        };
        let sample = samples::of(variant, location.root);
        let of_sample = LazyCell::new(|| ty.trial(location, sample.clone(), None));
        for part in past_bounds(variant, &sample, location.root) {
            let mut later = variants[index + 1..].iter().filter_map(Value::as_object);
            if !later.any(|other| may_accept(other, variant, &part, location.root)) {
                continue;
            }
            let of_part = ty.trial(location, part.clone(), None);
            let failure = of_sample.failure().or(of_part.validation_error());
            // Two values were read by the same variant if the variants before it made the same
            // errors.
            if (failure.is_none() && of_part.errors.len() != of_sample.errors.len())
                || graph.accepts(graph[ROOT].unions[0].branches[index], &part)
            {
                continue;
            }
            if failure.is_none() && of_part.errors == of_sample.errors && graph.accepts(ROOT, &part)
            {
                return Err("a value for a later variant of its untagged enum would be read as an earlier one, past that one's bounds; give the enum a `tag`".to_owned());
            }
            let likely =
                "an earlier variant seems to read a later one's value, past its own bounds";
            inconclusive = inconclusive.or(failure).or(Some(likely.to_owned()));
        }
    }
    Ok(inconclusive)
}

/// The sample, changed so that it or one of its keys is just past one bound.
fn past_bounds(schema: &Object, sample: &Value, root: &Value) -> Vec<Value> {
    let mut all = Vec::new();
    for (keyword, bound) in schema {
        let longer = || Some(bound.as_u64().filter(|most| *most < MAX_SAMPLE_LENGTH)? as usize + 1);
        let moved = |by: i64| match bound.as_i64() {
            Some(whole) => whole.checked_add(by).map(Value::from),
            None => bound.as_f64().map(|number| (number + by as f64).into()),
        };
        all.extend(match keyword.as_str() {
            "minimum" => moved(-1),
            "maximum" => moved(1),
            "minLength" | "pattern" => Some("".into()),
            "maxLength" => longer().map(|length| "1".repeat(length).into()),
            "minItems" => Some(json!([])),
            "maxItems" => (longer().zip(schema.get("items").and_then(Value::as_object)))
                .map(|(length, item)| vec![samples::of(item, root); length].into()),
            _ => None,
        });
    }
    for (key, property) in keywords::properties(schema) {
        let property = property.as_object().filter(|_| sample.is_object());
        for past in property
            .into_iter()
            .flat_map(|own| past_bounds(own, &Value::Null, root))
        {
            let mut whole = sample.clone();
            whole[key] = past;
            all.push(whole);
        }
    }
    all
}

/// Whether serde might read `part`, a sample of the variant `own`, as the variant `other`. Like
/// serde, this ignores keys that `other` does not know.
fn may_read(other: &Object, own: &Object, part: &Value) -> bool {
    let has = |key: &str| part.get(key).is_some();
    let mut needed = keywords::list(other, "required").iter();
    let mut sent = keywords::properties(own).filter(|(key, _)| has(key));
    overlap(other, own)
        && needed.all(|key| key.as_str().is_some_and(has))
        && sent.all(|(key, own)| {
            let other = keywords::property(other, key).and_then(Value::as_object);
            (other.zip(own.as_object())).is_none_or(|(other, own)| overlap(other, own))
        })
}

/// Whether the schema of `other` might accept `part`. Unlike serde, a schema may refuse unknown
/// keys.
fn may_accept(other: &Object, own: &Object, part: &Value, root: &Value) -> bool {
    let body = portable::target(other).and_then(|name| root["$defs"][name].as_object());
    let other = body.unwrap_or(other);
    let mut keys = part.as_object().into_iter().flat_map(Object::keys);
    let is_refused =
        keywords::is_closed(other) && keys.any(|key| keywords::property(other, key).is_none());
    may_read(other, own, part) && !is_refused
}

/// Whether some value could fit both schemas, going by their choices and types.
fn overlap(one: &Object, other: &Object) -> bool {
    if let (Some(one), Some(other)) = (keywords::choices(one), keywords::choices(other)) {
        return one.iter().any(|choice| other.contains(choice));
    }
    let is_number = |kind| matches!(kind, "integer" | "number");
    !(one.contains_key("type") && other.contains_key("type"))
        || keywords::types(one)
            .any(|a| keywords::types(other).any(|b| a == b || (is_number(a) && is_number(b))))
}
