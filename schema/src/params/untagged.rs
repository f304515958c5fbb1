//! serde reads an untagged enum as its first variant that fits, whatever keys are left over and
//! whatever bounds it has. This finds the enums where that is not the variant that was validated.

use std::cell::LazyCell;

use serde_json::{Value, json};

use super::{
    places::Place,
    rivals, samples,
    trial::{Type, Verdict},
};
use crate::{
    keywords::{self, Object},
    read::Harm,
    shape::{ROOT, Shape},
};

const LONGEST_SAMPLE: u64 = 10_000;

pub(super) fn check_keys(place: &Place<'_>, ty: Type) -> Verdict {
    let variants = keywords::union_of(place.schema).into_iter().flatten();
    let variants: Vec<_> = variants.filter_map(Value::as_object).collect();
    let mut doubt = None;
    for (index, variant) in variants.iter().enumerate().skip(1) {
        let least = keywords::into_object(samples::of(variant, place.root));
        for (key, sample) in samples::with_every_key(variant, place.root) {
            let mut part = least.clone();
            part.insert(key.clone(), sample);
            let could_take_it = |earlier: &&Object| {
                let mut needed = keywords::list(earlier, "required")
                    .iter()
                    .filter_map(Value::as_str);
                earlier.get("additionalProperties") == Some(&Value::Bool(false))
                    && !keywords::has_property(earlier, &key)
                    && needed.all(|name| part.contains_key(name))
            };
            if !variants[..index].iter().any(could_take_it) {
                continue;
            }
            let errors = |harm| ty.trial(place, part.clone().into(), harm).swallowed().ok();
            let unharmed = errors(None);
            let is_unnoticed = |harm| errors(Some((harm, &key))) == unharmed;
            if unharmed.is_some() && is_unnoticed(Harm::Spoil) && is_unnoticed(Harm::Repeat) {
                return Err(format!(
                    "`{key}` would be lost, because an earlier variant of its untagged enum fits without it; put its variant first, or add `#[serde(deny_unknown_fields)]`"
                ));
            }
            let sample = Value::from(part.clone());
            let mut earlier = variants[..index].iter().copied().filter(could_take_it);
            if doubt.is_none() && earlier.any(|other| rivals::may_read(other, variant, &sample)) {
                let reading = ty.trial(place, sample, None);
                // The earlier variant shares a choice with this one, but not the sample's.
                let is_choice = |error: &&String| error.starts_with("unknown variant");
                doubt = (reading.refusal()).or(reading.errors.iter().find(is_choice).cloned());
            }
        }
    }
    Ok(doubt)
}

pub(super) fn check_bounds(place: &Place<'_>, ty: Type) -> Verdict {
    let Some(variants) = place.schema.get("anyOf").and_then(Value::as_array) else {
        return Ok(None);
    };
    let shape = LazyCell::new(|| {
        Shape::of_excerpt(
            json!({"anyOf": variants, "$defs": place.root.get("$defs").unwrap_or(&json!({}))}),
        )
    });
    let mut doubt = None;
    for (index, variant) in variants.iter().enumerate().rev().skip(1) {
        let Value::Object(variant) = variant else {
            continue;
        };
        let sample = samples::of(variant, place.root);
        let of_sample = LazyCell::new(|| ty.trial(place, sample.clone(), None));
        for part in past_bounds(variant, &sample, place.root) {
            let mut later = variants[index + 1..].iter().filter_map(Value::as_object);
            if !later.any(|other| rivals::may_accept(other, variant, &part, place.root)) {
                continue;
            }
            let of_part = ty.trial(place, part.clone(), None);
            let refusal = of_sample.refusal().or(of_part.objection());
            // One variant reads two values if the variants before it make the same errors.
            if (refusal.is_none() && of_part.errors.len() != of_sample.errors.len())
                || shape.accepts(shape[ROOT].unions[0].branches[index], &part)
            {
                continue;
            }
            if refusal.is_none() && of_part.errors == of_sample.errors && shape.accepts(ROOT, &part)
            {
                return Err("a value for a later variant of its untagged enum would be read as an earlier one, past that one's bounds; give the enum a `tag`".to_owned());
            }
            let likely =
                "an earlier variant seems to read a later one's value, past its own bounds";
            doubt = doubt.or(refusal).or(Some(likely.to_owned()));
        }
    }
    Ok(doubt)
}

/// The sample, changed so that it or one of its keys is just past one bound.
fn past_bounds(schema: &Object, sample: &Value, root: &Value) -> Vec<Value> {
    let mut all = Vec::new();
    for (keyword, bound) in schema {
        let longer = || Some(bound.as_u64().filter(|most| *most < LONGEST_SAMPLE)? as usize + 1);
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
