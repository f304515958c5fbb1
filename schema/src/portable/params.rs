//! The input schema of a function, from its parameters and their `#[arg(...)]`.

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    aliases,
    bounds::{self, Bound, MAX, MAX_LEN, MIN, MIN_LEN, PATTERN, number},
    flatten,
    normalise::{self, SchemaFn},
    publish::publish,
    survey::{self, SurveyFn},
};
use crate::{
    formats::Direction,
    keywords::{self, Object},
    shape::{ROOT, Shape},
};

/// One parameter of a function, which becomes one key of its input.
#[derive(Clone, Debug)]
pub struct Param {
    /// The key.
    pub name: &'static str,
    /// May be empty.
    pub description: &'static str,
    /// Its type.
    pub ty: Type,
    /// Whether the type is a struct whose fields become keys, in place of this one.
    pub is_flattened: bool,
    /// Further names that repair accepts for the key.
    pub aliases: &'static [&'static str],
    /// Whether its type takes a missing value.
    pub is_optional: bool,
    /// What stands in for a missing value.
    pub default: Option<Value>,
    /// The least number.
    pub min: Option<Bound>,
    /// The greatest number.
    pub max: Option<Bound>,
    /// The fewest characters of a string, items of a list, or entries of a map.
    pub min_len: Option<u64>,
    /// The most characters, items or entries.
    pub max_len: Option<u64>,
    /// What a string must match.
    pub pattern: Option<&'static str>,
    /// An `x-` keyword to publish with it, and that keyword's value.
    pub annotation: Option<(&'static str, Value)>,
}

/// The Rust type of a parameter.
#[derive(Clone, Copy, Debug)]
pub struct Type {
    schema: SchemaFn,
    survey: SurveyFn,
}

impl Type {
    /// What `T` says about itself, to schemars and to serde.
    pub const fn of<T: JsonSchema + DeserializeOwned>() -> Self {
        Self {
            schema: SchemaGenerator::subschema_for::<T>,
            survey: survey::survey::<T>,
        }
    }
}

/// The name of each flattened parameter, with the keys that it takes.
pub(crate) type Flattened = Vec<(&'static str, Vec<String>)>;

/// `Err` names each option that does not fit its parameter.
pub(crate) fn of_params(params: &[Param]) -> Result<(Object, Flattened), String> {
    let mut root = normalise::normal_form(Direction::Input, &|generator| object(params, generator));
    let (mut flattened, mut problems) = (Vec::new(), Vec::new());
    for param in params {
        let outcome = refine(&mut root, param).and_then(|()| {
            if param.is_flattened {
                flattened.push((param.name, flatten::hoist(&mut root, param.name)?));
            }
            Ok(())
        });
        if let Err(problem) = outcome {
            problems.push(format!("argument `{}`: {problem}", param.name));
        }
    }
    for (alias, name) in keywords::aliases(&root) {
        if root["properties"].get(alias).is_some() {
            problems.push(format!(
                "argument `{name}`: its alias `{alias}` is an argument's name"
            ));
        }
    }
    if keywords::properties(&root).next().is_none() {
        // Some clients add keys of their own to a call that has none.
        root.shift_remove("additionalProperties");
    }
    if problems.is_empty() {
        Ok((root, flattened))
    } else {
        Err(problems.join("; "))
    }
}

/// Adds to the parameter's schema what its type alone does not say.
fn refine(root: &mut Object, param: &Param) -> Result<(), String> {
    let mut schema = keywords::into_object(root["properties"][param.name].take());
    let mut none = Object::new();
    let definitions = root.get_mut("$defs").and_then(Value::as_object_mut);
    aliases::note(
        param.ty.survey,
        &mut schema,
        definitions.unwrap_or(&mut none),
    );
    let outcome = apply_bounds(&mut schema, param, root.get("$defs"))
        .and_then(|()| check_default(&schema, root.get("$defs")));
    if let Some((keyword, held)) = &param.annotation {
        schema.insert((*keyword).to_owned(), held.clone());
    }
    root["properties"][param.name] = schema.into();
    outcome?;
    (param.aliases.iter()).try_for_each(|alias| flatten::add_alias(root, alias, param.name))
}

fn object(params: &[Param], generator: &mut SchemaGenerator) -> Value {
    let mut properties = Object::with_capacity(params.len());
    let mut required = Vec::new();
    for param in params {
        let mut schema = keywords::into_object((param.ty.schema)(generator).to_value());
        if !param.description.is_empty() {
            schema.insert("description".to_owned(), param.description.into());
        }
        if let Some(default) = &param.default {
            schema.insert("default".to_owned(), default.clone());
        } else if !param.is_optional && !param.is_flattened {
            required.push(param.name);
        }
        properties.insert(param.name.to_owned(), schema.into());
    }
    let mut object = Object::with_capacity(4);
    object.insert("type".to_owned(), "object".into());
    object.insert("properties".to_owned(), properties.into());
    if !required.is_empty() {
        object.insert("required".to_owned(), required.into());
    }
    object.into()
}

fn apply_bounds(
    schema: &mut Object,
    param: &Param,
    definitions: Option<&Value>,
) -> Result<(), String> {
    let limits = [
        (MIN, param.min.map(number).transpose()?),
        (MAX, param.max.map(number).transpose()?),
        (MIN_LEN, param.min_len.map(Value::from)),
        (MAX_LEN, param.max_len.map(Value::from)),
        (PATTERN, param.pattern.map(Value::from)),
    ];
    for (limit, value) in limits {
        if let Some(value) = value {
            bounds::impose(schema, &limit, &value, definitions)?;
        }
    }
    Ok(())
}

fn check_default(schema: &Object, definitions: Option<&Value>) -> Result<(), String> {
    let Some(default) = schema.get("default") else {
        return Ok(());
    };
    let mut alone = Value::from(schema.clone());
    if let Some(definitions) = definitions {
        alone["$defs"] = definitions.clone();
    }
    if Shape::new(alone)?.accepts(ROOT, default) {
        return Ok(());
    }
    let mut rules = schema.clone();
    publish(&mut rules, Direction::Input);
    rules.retain(|keyword, _| !keywords::is_annotation(keyword));
    let rules = Value::from(rules);
    Err(format!(
        "its default is not valid: {default} does not fit {rules}"
    ))
}
