//! Turns the fields of a struct parameter into parameters of the function.

use serde_json::Value;

use crate::{
    keywords::{self, ALIASES, Object},
    portable,
};

/// Replaces the property `name` by its own properties, and returns their names.
pub(super) fn hoist(root: &mut Object, name: &str) -> Result<Vec<String>, String> {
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
        return Err("`flatten` needs a struct whose keys are always the same: no `Option`, map or enum, and none flattened into it".to_owned());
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
    let location = properties
        .keys()
        .position(|key| key == name)
        .unwrap_or_default();
    properties.shift_remove(name);
    for (index, (key, schema)) in keywords::properties(&own).enumerate() {
        properties.shift_insert(location + index, key.clone(), schema.clone());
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

pub(super) fn add_alias(root: &mut Object, alias: &str, name: &str) -> Result<(), String> {
    let aliases = root.entry(ALIASES).or_insert(Object::new().into());
    if aliases.get(alias).is_some() {
        return Err(format!("another argument has the alias `{alias}` too"));
    }
    aliases[alias] = name.into();
    Ok(())
}
