//! Puts the parameters' schemas and their `#[arg(...)]` together.

use std::mem::take;

use schemars::SchemaGenerator;
use serde_json::Value;

use super::{aliases, locations, losses, trial::Type};
use crate::{
    formats::Direction,
    graph::{ROOT, SchemaGraph},
    keywords::{self, ALIASES, Object},
    portable::{
        self,
        bounds::{self, Bound, MAX, MAX_LEN, MIN, MIN_LEN, PATTERN, number},
        publish,
    },
    read::{TryReadFn, Unreadable},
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
    /// The value that is used when none is sent.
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
    /// The `x-` keywords to publish with it, each with its value.
    pub annotations: Vec<(&'static str, Value)>,
}

/// What was learned about a function's parameters while its schema was built.
#[derive(Clone, Default)]
pub(crate) struct Signature {
    /// The name of each parameter, with the function that has its type read a value.
    pub params: Vec<(&'static str, TryReadFn)>,
    /// The name of each flattened parameter, with the keys that it takes.
    pub flattened: Vec<(&'static str, Vec<String>)>,
    pub unreadable: Vec<Unreadable>,
    pub unchecked: Vec<Unreadable>,
}

/// The input schema of a function. `Err` names each option that does not fit its parameter.
pub(crate) fn of_params(params: &[Param]) -> Result<(Object, Signature), String> {
    let mut root = portable::normal_form(Direction::Input, &|generator| object(params, generator))?;
    let mut signature = Signature::default();
    let mut problems = Vec::new();
    for param in params {
        signature.params.push((param.name, param.ty.try_read));
        if let Err(problem) = complete(&mut root, param, &mut signature) {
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
        Ok((root, signature))
    } else {
        Err(problems.join("; "))
    }
}

/// Adds to the parameter's schema what schemars does not say.
fn complete(root: &mut Object, param: &Param, signature: &mut Signature) -> Result<(), String> {
    let mut whole = Value::from(take(root));
    let outcome = ask_serde(&mut whole, param, signature);
    *root = keywords::into_object(whole);
    outcome?;

    let mut schema = keywords::into_object(root["properties"][param.name].take());
    let outcome = apply_bounds(&mut schema, param, root.get("$defs"))
        .and_then(|()| check_default(&schema, root.get("$defs")));
    for (keyword, content) in &param.annotations {
        schema.insert((*keyword).to_owned(), content.clone());
    }
    root["properties"][param.name] = schema.into();
    outcome?;
    for alias in param.aliases {
        add_alias(root, alias, param.name)?;
    }
    if param.is_flattened {
        let keys = flatten(root, param.name)?;
        signature.flattened.push((param.name, keys));
    }
    Ok(())
}

/// Notes the type's aliases in the schema, and finds what it cannot read and what it may lose.
fn ask_serde(root: &mut Value, param: &Param, signature: &mut Signature) -> Result<(), String> {
    let mut known = Vec::new();
    for location in locations::of_param(root, param.name) {
        let inconclusive = losses::check_flattening(&location, param.ty)?
            .or(losses::check_untagged_keys(&location, param.ty)?)
            .or(losses::check_untagged_bounds(&location, param.ty)?);
        if let Some(why) = inconclusive {
            let path = location.under(param.name);
            if signature.unchecked.iter().all(|found| found.path != path) {
                let message = format!(
                    "may lose a key or a bound, and samples could not rule that out: {why}"
                );
                signature.unchecked.push(Unreadable { path, message });
            }
        }
        let aliases = aliases::at(&location, param.ty);
        let unclear = aliases.unclear.iter().map(|alias| {
            format!("cannot take the alias `{alias}`, since serde hides its variant inside a tagged or untagged enum or a flattened field")
        });
        let too_wide = losses::is_too_wide(&location, param.ty).then(|| {
            "is a 128-bit integer, which serde cannot read inside a tagged or untagged enum or a flattened field".to_owned()
        });
        for message in unclear.chain(too_wide) {
            let path = location.under(param.name);
            let found = Unreadable { path, message };
            if !signature.unreadable.contains(&found) {
                signature.unreadable.push(found);
            }
        }
        if !aliases.known.is_empty() {
            known.push((location.pointer, aliases.known));
        }
    }
    for (pointer, aliases) in known {
        if let Some(schema) = root.pointer_mut(&pointer) {
            schema[keywords::ALIASES] = aliases.into();
        }
    }
    Ok(())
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
    if SchemaGraph::new(alone)?.accepts(ROOT, default) {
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

/// Replaces the property `name` by its own properties, and returns their names.
fn flatten(root: &mut Object, name: &str) -> Result<Vec<String>, String> {
    let mut own = keywords::into_object(root["properties"][name].clone());
    if let Some(target) = portable::target(&own) {
        own = keywords::into_object(root["$defs"][target].clone());
    }
    let is_plain = |(keyword, content): (&String, &Value)| match keyword.as_str() {
        "type" => content == "object",
        "additionalProperties" => content == false,
        "properties" | "required" => true,
        other => keywords::is_annotation(other),
    };
    if !own.contains_key("type") || !own.iter().all(is_plain) {
        return Err(why_not_flattened(&own).to_owned());
    }

    let names: Vec<_> = keywords::properties(&own)
        .map(|(key, _)| key.clone())
        .collect();
    let properties = root["properties"]
        .as_object_mut()
        .expect("built as an object");
    if let Some(twice) = names.iter().find(|key| properties.contains_key(*key)) {
        return Err(format!("two arguments are named `{twice}`; rename one"));
    }
    let position = properties.keys().take_while(|key| *key != name).count();
    properties.shift_remove(name);
    for (index, (key, schema)) in keywords::properties(&own).enumerate() {
        properties.shift_insert(position + index, key.clone(), schema.clone());
    }

    let mut required = keywords::list(root, "required").to_vec();
    required.extend_from_slice(keywords::list(&own, "required"));
    if !required.is_empty() {
        root.insert("required".to_owned(), required.into());
    }
    for (alias, name) in keywords::aliases(&own) {
        add_alias(root, alias, name)?;
    }
    Ok(names)
}

/// Says what to do about a type whose keys are not always the same.
fn why_not_flattened(schema: &Object) -> &'static str {
    let takes_other_keys = schema
        .get("additionalProperties")
        .is_some_and(|it| it != false)
        || schema.contains_key("patternProperties");
    if takes_other_keys {
        "`flatten` needs a struct with fixed keys, and a map takes any key; take `flatten` off the map, so that it is one argument, or keep its keys at the top with a run-time tool, `Tool::new(...).arguments::<YourStruct>()`"
    } else {
        "`flatten` needs a struct with fixed keys, so not an `Option` or an enum, nor a struct with an enum flattened into it; take `flatten` off that, so that it is one argument"
    }
}

fn add_alias(root: &mut Object, alias: &str, name: &str) -> Result<(), String> {
    let aliases = root.entry(ALIASES).or_insert(Object::new().into());
    if aliases.get(alias).is_some() {
        return Err(format!("another argument has the alias `{alias}` too"));
    }
    aliases[alias] = name.into();
    Ok(())
}
