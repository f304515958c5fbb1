//! Compiles the keywords that hold no subschema, such as `minimum` and `pattern`, into rules.

use std::{cmp::Ordering, ops::RangeInclusive};

use serde_json::{Number, Value};

use super::{
    TypeSet,
    draft::Draft,
    node::{NumberBound, Rule},
    strings, values,
};
use crate::{
    formats,
    keywords::{Object, QUOTED_NUMBER, VARIANT_KEYS},
};

/// `None` if the keyword refuses nothing.
pub(super) fn rule(
    keyword: &str,
    content: &Value,
    schema: &Object,
    draft: Draft,
) -> Result<Option<Rule>, String> {
    let bound = |side, is_inclusive| {
        let limit = content.as_number().ok_or("it must be a number")?.clone();
        Ok::<_, &str>(Rule::Bound(NumberBound {
            side,
            limit,
            is_inclusive,
            holds_for_text: schema.contains_key(QUOTED_NUMBER),
        }))
    };
    // In draft 4, an exclusive bound is a flag beside the inclusive one.
    let is_off = |flag| schema.get(flag) != Some(&Value::Bool(true));
    Ok(Some(match keyword {
        "const" => Rule::Choices(vec![content.clone()]),
        "enum" => {
            let choices = values::sorted(content.as_array().ok_or("it must be a list")?);
            Rule::Choices(choices.into_iter().cloned().collect())
        }
        "minimum" => bound(Ordering::Greater, is_off("exclusiveMinimum"))?,
        "maximum" => bound(Ordering::Less, is_off("exclusiveMaximum"))?,
        "exclusiveMinimum" | "exclusiveMaximum" if draft == Draft::V4 => {
            return Ok(flag(content).map(|_| None)?);
        }
        "exclusiveMinimum" => bound(Ordering::Greater, false)?,
        "exclusiveMaximum" => bound(Ordering::Less, false)?,
        "multipleOf" => match content {
            Value::Number(of) if of.as_f64() > Some(0.0) => Rule::MultipleOf(of.clone()),
            _ => return Err("it must be a number above 0".to_owned()),
        },
        "minLength" | "maxLength" => Rule::Length(counts(keyword, content)?),
        "minItems" | "maxItems" => Rule::Size(TypeSet::ARRAY, counts(keyword, content)?),
        "minProperties" | "maxProperties" => Rule::Size(TypeSet::OBJECT, counts(keyword, content)?),
        "pattern" => Rule::Pattern(strings::pattern(text(content)?)?),
        "format" => match text(content)? {
            formats::SIGNED => Rule::NumberFormat(Number::is_i64),
            formats::UNSIGNED => Rule::NumberFormat(Number::is_u64),
            formats::WIDE => Rule::NumberFormat(|number| !number.is_f64()),
            name => return Ok(strings::format(name).map(Rule::Format)),
        },
        VARIANT_KEYS => Rule::VariantKeys(key_names(content)?),
        "uniqueItems" => return Ok(flag(content)?.then_some(Rule::Unique)),
        "title" | "description" | "$id" | "$anchor" => return Ok(text(content).map(|_| None)?),
        _ => return Ok(None),
    }))
}

pub(super) fn text(content: &Value) -> Result<&str, &'static str> {
    content.as_str().ok_or("it must be a string")
}

fn flag(content: &Value) -> Result<bool, &'static str> {
    content.as_bool().ok_or("it must be true or false")
}

pub(super) fn count(content: &Value) -> Result<usize, &'static str> {
    let count = content.as_f64().filter(|n| *n >= 0.0 && n.fract() == 0.0);
    Ok(count.ok_or("it must be an integer of at least 0")? as usize)
}

fn counts(keyword: &str, content: &Value) -> Result<RangeInclusive<usize>, &'static str> {
    Ok(if keyword.starts_with("min") {
        count(content)?..=usize::MAX
    } else {
        0..=count(content)?
    })
}

pub(super) fn key_names(content: &Value) -> Result<Vec<String>, &'static str> {
    let names = content.as_array().and_then(|names| {
        let names = names.iter().map(|name| name.as_str().map(str::to_owned));
        names.collect::<Option<_>>()
    });
    names.ok_or("it must be a list of strings")
}
