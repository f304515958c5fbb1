//! Accessors for JSON Schema's keywords, and walks over subschemas.
//!
//! A property's name, a default or an enum value may look like a keyword. So code that walks a
//! schema uses these functions, which know where subschemas are.

use std::{borrow::Cow, cmp::Ordering, sync::LazyLock};

use serde_json::{Map, Number, Value};

use crate::decimal;

/// A schema that is not `true` or `false`.
pub(crate) type Object = Map<String, Value>;

/// A walk that follows more references and branches than this for one value is taken to be in a loop.
pub(crate) const MAX_HOPS: usize = 16;

pub(crate) static EMPTY_SCHEMA: LazyLock<Object> = LazyLock::new(Object::new);

pub(crate) const UNIONS: [&str; 2] = ["anyOf", "oneOf"];

/// Further names for an object's keys or an enum's choices, each with the name that it stands for.
/// Repair follows it and a contract records it, but clients are never shown it.
pub(crate) const ALIASES: &str = "x-toolrack-aliases";

/// Marks an optional property that is accepted and checked, but not published.
pub(crate) const UNLISTED: &str = "x-toolrack-unlisted";

/// Enforced but never published: the bounds hold for a number in a string too.
pub(crate) const QUOTED_NUMBER: &str = "toolrack:spelled";

/// Enforced but never published: keys that only the variant which names them may have.
pub(crate) const VARIANT_KEYS: &str = "toolrack:variantKeys";

/// Whether the keyword only describes a value, and refuses none.
pub(crate) fn is_annotation(keyword: &str) -> bool {
    matches!(
        keyword,
        "description"
            | "title"
            | "default"
            | "examples"
            | "deprecated"
            | "readOnly"
            | "writeOnly"
            | "$comment"
    ) || keyword.starts_with("x-")
}

fn holds_named_schemas(keyword: &str) -> bool {
    matches!(
        keyword,
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions"
    )
}

fn holds_schemas(keyword: &str) -> bool {
    matches!(
        keyword,
        "items"
            | "prefixItems"
            | "additionalItems"
            | "unevaluatedItems"
            | "contains"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames"
            | "anyOf"
            | "oneOf"
            | "allOf"
            | "not"
            | "if"
            | "then"
            | "else"
    )
}

/// Visits each schema directly inside this one, with the keyword that holds it.
pub(crate) fn each_child<'a>(schema: &'a Object, visit: &mut dyn FnMut(&'a str, &'a Value)) {
    for (keyword, content) in schema {
        match content {
            Value::Object(named) if holds_named_schemas(keyword) => {
                named.values().for_each(|child| visit(keyword, child));
            }
            _ if !holds_schemas(keyword) => {}
            Value::Array(listed) => listed.iter().for_each(|child| visit(keyword, child)),
            child => visit(keyword, child),
        }
    }
}

/// Visits each schema directly inside this one, with the JSON pointer from here to there.
pub(crate) fn each_child_at<'a>(schema: &'a Object, visit: &mut dyn FnMut(&str, &'a Value)) {
    for (keyword, content) in schema {
        match content {
            Value::Object(named) if holds_named_schemas(keyword) || keyword == "dependencies" => {
                for (name, child) in named {
                    visit(&format!("/{keyword}/{}", pointer_step(name)), child);
                }
            }
            _ if !holds_schemas(keyword) => {}
            Value::Array(listed) => {
                for (index, child) in listed.iter().enumerate() {
                    visit(&format!("/{keyword}/{index}"), child);
                }
            }
            child => visit(&format!("/{keyword}"), child),
        }
    }
}

pub(crate) fn each_child_mut(schema: &mut Object, visit: &mut dyn FnMut(&str, &mut Value)) {
    for (keyword, content) in schema {
        match content {
            Value::Object(named) if holds_named_schemas(keyword) => {
                named.values_mut().for_each(|child| visit(keyword, child));
            }
            _ if !holds_schemas(keyword) => {}
            Value::Array(listed) => listed.iter_mut().for_each(|child| visit(keyword, child)),
            child => visit(keyword, child),
        }
    }
}

/// Visits a schema and every schema inside it. References are not followed.
pub(crate) fn each_schema<'a>(schema: &'a Object, visit: &mut dyn FnMut(&'a Object)) {
    visit(schema);
    each_child(schema, &mut |_, child| {
        if let Value::Object(child) = child {
            each_schema(child, visit);
        }
    });
}

/// The names under `type`.
pub(crate) fn types(schema: &Object) -> impl Iterator<Item = &str> {
    let names = match schema.get("type") {
        Some(Value::Array(names)) => names.as_slice(),
        other => other.map(std::slice::from_ref).unwrap_or_default(),
    };
    names.iter().filter_map(Value::as_str)
}

pub(crate) fn has_type(schema: &Object, name: &str) -> bool {
    types(schema).any(|own| own == name)
}

/// Whether `type`, or that of a branch of `anyOf`, names null.
pub(crate) fn allows_null(schema: &Value) -> bool {
    let names_null = |schema: &Value| schema.as_object().is_some_and(|it| has_type(it, "null"));
    let mut branches = schema["anyOf"].as_array().into_iter().flatten();
    names_null(schema) || branches.any(names_null)
}

pub(crate) fn sole_type(schema: &Object) -> Option<&str> {
    text(schema, "type")
}

pub(crate) fn text<'a>(schema: &'a Object, keyword: &str) -> Option<&'a str> {
    schema.get(keyword)?.as_str()
}

pub(crate) fn list<'a>(schema: &'a Object, keyword: &str) -> &'a [Value] {
    let list = schema.get(keyword).and_then(Value::as_array);
    list.map(Vec::as_slice).unwrap_or_default()
}

/// The members of a keyword that holds an object.
pub(crate) fn entries<'a>(
    schema: &'a Object,
    keyword: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    let entries = schema.get(keyword).and_then(Value::as_object);
    entries.into_iter().flatten()
}

pub(crate) fn properties(schema: &Object) -> impl Iterator<Item = (&String, &Value)> {
    entries(schema, "properties")
}

/// Whether this property of an object is kept from clients. A required one never is.
pub(crate) fn is_unlisted(schema: &Object, name: &str) -> bool {
    property(schema, name).is_some_and(|property| property[UNLISTED] == true)
        && list(schema, "required").iter().all(|it| it != name)
}

pub(crate) fn property<'a>(schema: &'a Object, name: &str) -> Option<&'a Value> {
    schema.get("properties")?.get(name)
}

pub(crate) fn aliases(schema: &Object) -> impl Iterator<Item = (&str, &str)> {
    entries(schema, ALIASES).filter_map(|(alias, name)| Some((alias.as_str(), name.as_str()?)))
}

/// The key or choice that `alias` is another name of.
pub(crate) fn aliased_by<'a>(schema: &'a Object, alias: &str) -> Option<&'a str> {
    schema.get(ALIASES)?.get(alias)?.as_str()
}

/// The strings in a keyword that holds a list.
pub(crate) fn strings<'a>(
    schema: &'a Object,
    keyword: &str,
) -> impl Iterator<Item = &'a str> + use<'a> {
    list(schema, keyword).iter().filter_map(Value::as_str)
}

/// Whether an object takes only the keys that it names.
pub(crate) fn is_closed(schema: &Object) -> bool {
    schema.get("additionalProperties") == Some(&Value::Bool(false))
        && !schema.contains_key("patternProperties")
}

pub(crate) fn requires(schema: &Object, name: &str) -> bool {
    list(schema, "required").iter().any(|other| other == name)
}

/// The values that `enum` or `const` allows.
pub(crate) fn choices(schema: &Object) -> Option<&[Value]> {
    match schema.get("const") {
        Some(only) => Some(std::slice::from_ref(only)),
        None => Some(schema.get("enum")?.as_array()?),
    }
}

/// The branches of `anyOf` or `oneOf`.
pub(crate) fn union_of(schema: &Object) -> Option<&Vec<Value>> {
    UNIONS
        .iter()
        .find_map(|keyword| schema.get(*keyword)?.as_array())
}

/// The JSON pointer of a reference into the same document.
pub(crate) fn local_pointer(reference: &str) -> Option<Cow<'_, str>> {
    let fragment = percent_encoding::percent_decode_str(reference.strip_prefix('#')?);
    let pointer = fragment.decode_utf8().ok()?;
    (pointer.is_empty() || pointer.starts_with('/')).then_some(pointer)
}

/// A name as one step of a JSON pointer.
pub(crate) fn pointer_step(name: &str) -> Cow<'_, str> {
    if name.contains(['~', '/']) {
        name.replace('~', "~0").replace('/', "~1").into()
    } else {
        name.into()
    }
}

/// Orders two numbers exactly.
pub(crate) fn compare(left: &Number, right: &Number) -> Ordering {
    if let (Some(left), Some(right)) = (left.as_i64(), right.as_i64()) {
        return left.cmp(&right);
    }
    let whole = |number: &Number| Some(number.as_i128().unwrap_or(number.as_f64()? as i128));
    match left.as_f64().partial_cmp(&right.as_f64()) {
        // With serde_json's `arbitrary_precision`, several fractions round to one float.
        Some(Ordering::Equal) if left.is_f64() && right.is_f64() && left != right => {
            decimal::order(&left.to_string(), &right.to_string()).unwrap_or(Ordering::Equal)
        }
        // Several large integers round to one float.
        Some(Ordering::Equal) | None => whole(left).cmp(&whole(right)),
        Some(order) => order,
    }
}

/// Converts a schema to an object: `true` becomes `{}`, and `false` becomes `{"not": {}}`.
pub(crate) fn into_object(schema: Value) -> Object {
    match schema {
        Value::Object(schema) => schema,
        Value::Bool(false) => Object::from_iter([("not".to_owned(), Object::new().into())]),
        _ => Object::new(),
    }
}

/// Adds the constraints of `other` to `schema`. Where both have an annotation, that of `schema`
/// stays.
pub(crate) fn merge(schema: &mut Object, other: Object) {
    for (keyword, theirs) in other {
        let Some(ours) = schema.get_mut(&keyword) else {
            schema.insert(keyword, theirs);
            continue;
        };
        if *ours == theirs || is_annotation(&keyword) {
            continue;
        }
        match (keyword.as_str(), ours, theirs) {
            ("required" | "allOf", Value::Array(ours), Value::Array(theirs)) => ours.extend(theirs),
            ("properties" | "patternProperties", Value::Object(ours), Value::Object(theirs)) => {
                for (name, property) in theirs {
                    let ours = ours.entry(name).or_insert(Value::Bool(true));
                    let mut both = into_object(ours.take());
                    merge(&mut both, into_object(property));
                    *ours = both.into();
                }
            }
            (_, _, theirs) => {
                let part = Value::from(Object::from_iter([(keyword, theirs)]));
                if let Value::Array(parts) = schema.entry("allOf").or_insert(Value::Array(vec![])) {
                    parts.push(part);
                }
            }
        }
    }
}

/// Removes and returns every keyword that is not an annotation.
pub(crate) fn take_rules(schema: &mut Object) -> Object {
    let (annotations, rules) = std::mem::take(schema)
        .into_iter()
        .partition(|(keyword, _)| is_annotation(keyword));
    *schema = annotations;
    rules
}

/// Adds a paragraph to the description.
pub(crate) fn describe(schema: &mut Object, more: &str) {
    let description = match text(schema, "description") {
        Some(before) => format!("{before}\n\n{more}"),
        None => more.to_owned(),
    };
    schema.insert("description".to_owned(), description.into());
}

/// `None` for `false`, and for what is no schema at all.
pub(crate) fn object(schema: &Value) -> Option<&Object> {
    match schema {
        Value::Bool(true) => Some(&EMPTY_SCHEMA),
        _ => schema.as_object(),
    }
}
