//! Finds what is lost where serde buffers a value or flattens a field.

use serde_json::Value;

use super::{
    places::Place,
    samples, survey,
    trial::{Type, Verdict},
};
use crate::{
    formats,
    keywords::{self, Object},
    read::{self, Harm},
};

/// Whether serde buffers a 128-bit integer here, which it then cannot read.
pub(super) fn is_too_wide(place: &Place<'_>, ty: Type) -> bool {
    keywords::text(place.schema, "format") == Some(formats::WIDE)
        && (ty.trial(place, 1.into(), None).errors.iter())
            .any(|error| error.ends_with("128 is not supported"))
}

/// serde treats `Option<A>` alike whether `A` flattens a `B` or an `Option<B>`, and so does
/// schemars. One would lose `A` without `B`'s keys, and the other does not need them.
pub(super) fn check_flattening(place: &Place<'_>, ty: Type) -> Verdict {
    let schema = place.schema;
    let keys = keywords::properties(schema).map(|(key, _)| key.as_str());
    let optional: Vec<_> = keys
        .filter(|key| !keywords::requires(schema, key))
        .collect();
    let errors = |part: &Object, harm| ty.trial(place, part.clone().into(), harm).swallowed().ok();
    let least = || keywords::into_object(samples::of(schema, place.root));
    if optional.len() < 2 {
        return Ok(None);
    }
    let doubt = || {
        let whole = || samples::with_every_key(schema, place.root);
        let refusal = |part: Object| ty.trial(place, part.into(), None).refusal();
        // serde lists a struct's fields only if it flattens none.
        let may_flatten = optional
            .iter()
            .any(|key| may_be_needed(&schema["properties"][key]))
            && survey::ask(ty.survey, place, "").names.is_empty();
        may_flatten.then(|| refusal(least()).or_else(|| refusal(whole())))?
    };
    match errors(&least(), None) {
        Some(errors) if errors.is_empty() => return Ok(None),
        Some(_) => {}
        None => return Ok(doubt()),
    }
    let whole = samples::with_every_key(schema, place.root);
    for &inner in &optional {
        let mut part = whole.clone();
        part.shift_remove(inner);
        let missing = format!("missing field `{inner}`");
        if !errors(&part, None).is_some_and(|errors| errors.contains(&missing)) {
            continue;
        }
        // A struct reads its own keys in order, and those of a flattened field afterwards.
        part.shift_insert(0, inner.to_owned(), Value::Null);
        let before = errors(&part, None).unwrap_or_default();
        for &outer in optional.iter().filter(|outer| **outer != inner) {
            let after = errors(&part, Some((Harm::Repeat, outer))).unwrap_or_default();
            if after.contains(&format!("duplicate field `{outer}`"))
                && read::removed(&before, &after).next().is_some()
            {
                return Err(format!(
                    "serde hides whether `{outer}` needs `{inner}`, which is flattened inside a flattened `Option`; take `flatten` off one of the two"
                ));
            }
        }
    }
    Ok(doubt())
}

/// Whether nothing but a flattened `Option` explains why its key is not required.
fn may_be_needed(property: &Value) -> bool {
    let takes_null = |schema: &Value| {
        (schema.as_object()).is_some_and(|it| keywords::types(it).any(|kind| kind == "null"))
    };
    let mut branches = property["anyOf"].as_array().into_iter().flatten();
    property.get("default").is_none() && !takes_null(property) && !branches.any(takes_null)
}
