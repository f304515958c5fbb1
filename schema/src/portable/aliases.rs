//! Notes in a schema the names that `#[serde(alias)]` adds, which schemars leaves out.

use serde_json::Value;

use super::{
    definitions,
    survey::{self, Step, SurveyFn},
};
use crate::keywords::{self, ALIASES, Object};

/// `schema` is the type's own, and `definitions` holds what it refers to.
pub(super) fn note(of: SurveyFn, schema: &mut Object, definitions: &mut Object) {
    let mut referenced = Vec::new();
    walk(of, schema, &mut Vec::new(), &mut referenced);
    let mut done = 0;
    while let Some((name, mut path)) = referenced.get(done).cloned() {
        if let Some(Value::Object(body)) = definitions.get_mut(&name) {
            walk(of, body, &mut path, &mut referenced);
        }
        done += 1;
    }
}

fn walk(
    of: SurveyFn,
    schema: &mut Object,
    path: &mut Vec<Step>,
    referenced: &mut Vec<(String, Vec<Step>)>,
) {
    if let Some(name) = definitions::target(schema)
        && referenced.iter().all(|(seen, _)| *seen != name)
    {
        referenced.push((name, path.clone()));
    }
    let aliases = aliases_at(of, schema, path);
    if !aliases.is_empty() {
        schema.insert(ALIASES.to_owned(), aliases.into());
    }
    let mut into = |step: Option<Step>, child: &mut Value| {
        let depth = path.len();
        path.extend(step);
        if let Value::Object(child) = child {
            walk(of, child, path, referenced);
        }
        path.truncate(depth);
    };
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (name, property) in properties.into_iter().flatten() {
        into(Some(Step::Key(name.clone())), property);
    }
    let is_tuple = schema.contains_key("prefixItems");
    keywords::each_child_mut(schema, &mut |keyword, child| match keyword {
        "items" if !is_tuple => into(Some(Step::Item), child),
        "additionalProperties" | "patternProperties" => into(Some(Step::Key("1".into())), child),
        "anyOf" | "oneOf" => into(None, child),
        _ => {}
    });
}

/// Each alias of the schema's keys or choices, with the name that it stands for.
fn aliases_at(of: SurveyFn, schema: &Object, path: &[Step]) -> Object {
    let keys = keywords::properties(schema).map(|(name, _)| name.as_str());
    let choices = keywords::list(schema, "enum")
        .iter()
        .filter_map(Value::as_str);
    let own: Vec<_> = keys.chain(choices).collect();
    let Some(first) = own.first() else {
        return Object::new();
    };
    let mut others = survey::ask(of, path, first).names.to_vec();
    others.retain(|name| !own.contains(name));
    if others.is_empty() {
        return Object::new();
    }
    let meaning = |name: &str| survey::ask(of, path, name).meaning;
    let meanings: Vec<_> = own.iter().map(|name| (*name, meaning(name))).collect();
    let aliases = others.into_iter().filter_map(|other| {
        let wanted = meaning(other)?;
        let mut same = meanings.iter().filter(|(_, own)| *own == Some(wanted));
        let (name, _) = same.next().filter(|_| same.next().is_none())?;
        Some((other.to_owned(), Value::from(*name)))
    });
    aliases.collect()
}
