//! Finds what is lost where serde buffers a value or flattens a field.

use serde_json::Value;

use super::{
    locations::Location,
    probe, samples,
    trial::{LossCheck, Type},
};
use crate::{
    formats,
    keywords::{self, Object},
    read::{self, Mutation, messages},
};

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
    let errors = |part: &Object, mutation| {
        ty.trial(location, part.clone().into(), mutation)
            .discarded()
            .ok()
    };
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
            if after
                .iter()
                .any(|error| messages::duplicate_field(error) == Some(outer))
                && read::removed(&before, &after).next().is_some()
            {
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
