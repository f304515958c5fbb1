//! Reads the keywords that hold no schema.

use std::{cmp::Ordering, ops::RangeInclusive};

use serde_json::{Number, Value};

use super::{Kinds, draft::Draft, graph::Rule, strings, values};
use crate::{
    formats,
    keywords::{Object, SPELLED, VARIANT_KEYS},
};

/// `None` if the keyword refuses nothing.
pub(super) fn rule(
    keyword: &str,
    held: &Value,
    schema: &Object,
    draft: Draft,
) -> Result<Option<Rule>, String> {
    let bound = |side, is_inclusive| {
        let limit = held.as_number().ok_or("it must be a number")?.clone();
        Ok::<_, &str>(Rule::Bound {
            side,
            limit,
            is_inclusive,
            holds_for_text: schema.contains_key(SPELLED),
        })
    };
    // In draft 4, an exclusive bound is a flag beside the inclusive one.
    let is_off = |flag| schema.get(flag) != Some(&Value::Bool(true));
    Ok(Some(match keyword {
        "const" => Rule::Choices(vec![held.clone()]),
        "enum" => {
            let choices = values::sorted(held.as_array().ok_or("it must be a list")?);
            Rule::Choices(choices.into_iter().cloned().collect())
        }
        "minimum" => bound(Ordering::Greater, is_off("exclusiveMinimum"))?,
        "maximum" => bound(Ordering::Less, is_off("exclusiveMaximum"))?,
        "exclusiveMinimum" | "exclusiveMaximum" if draft == Draft::V4 => {
            return Ok(flag(held).map(|_| None)?);
        }
        "exclusiveMinimum" => bound(Ordering::Greater, false)?,
        "exclusiveMaximum" => bound(Ordering::Less, false)?,
        "multipleOf" => match held {
            Value::Number(of) if of.as_f64() > Some(0.0) => Rule::MultipleOf(of.clone()),
            _ => return Err("it must be a number above 0".to_owned()),
        },
        "minLength" | "maxLength" => Rule::Length(counts(keyword, held)?),
        "minItems" | "maxItems" => Rule::Size(Kinds::ARRAY, counts(keyword, held)?),
        "minProperties" | "maxProperties" => Rule::Size(Kinds::OBJECT, counts(keyword, held)?),
        "pattern" => Rule::Pattern(strings::pattern(text(held)?)?),
        "format" => match text(held)? {
            formats::SIGNED => Rule::NumberFormat(Number::is_i64),
            formats::UNSIGNED => Rule::NumberFormat(Number::is_u64),
            formats::WIDE => Rule::NumberFormat(|number| !number.is_f64()),
            name => return Ok(strings::format(name).map(Rule::Format)),
        },
        VARIANT_KEYS => Rule::VariantKeys(key_names(held)?),
        "uniqueItems" => return Ok(flag(held)?.then_some(Rule::Unique)),
        "title" | "description" | "$id" | "$anchor" => return Ok(text(held).map(|_| None)?),
        _ => return Ok(None),
    }))
}

pub(super) fn text(held: &Value) -> Result<&str, &'static str> {
    held.as_str().ok_or("it must be a string")
}

fn flag(held: &Value) -> Result<bool, &'static str> {
    held.as_bool().ok_or("it must be true or false")
}

pub(super) fn count(held: &Value) -> Result<usize, &'static str> {
    let count = held.as_f64().filter(|n| *n >= 0.0 && n.fract() == 0.0);
    Ok(count.ok_or("it must be an integer of at least 0")? as usize)
}

fn counts(keyword: &str, held: &Value) -> Result<RangeInclusive<usize>, &'static str> {
    Ok(if keyword.starts_with("min") {
        count(held)?..=usize::MAX
    } else {
        0..=count(held)?
    })
}

pub(super) fn key_names(held: &Value) -> Result<Vec<String>, &'static str> {
    let names = held.as_array().and_then(|names| {
        let names = names.iter().map(|name| name.as_str().map(str::to_owned));
        names.collect::<Option<_>>()
    });
    names.ok_or("it must be a list of strings")
}
