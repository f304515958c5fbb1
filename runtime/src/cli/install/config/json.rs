//! JSON, with the comments and trailing commas that editors allow.

use anyhow::{Context, Result, anyhow, ensure};
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode},
};
use serde_json::{Map, Value};

/// jsonc-parser drops blank lines at either end of an object that it edits, but keeps comments. So
/// each blank line is replaced by this comment during an edit.
const BLANK_LINE: &str = "//\u{fdd0}";

/// JavaScript writes half a surrogate pair where it has cut a text inside an emoji, and
/// jsonc-parser refuses that. So the `\ud` that begins one is replaced by this character during an
/// edit.
const SURROGATE: &str = "\u{fdd1}";

pub(super) fn read(text: &str, section: &str, name: &str) -> Result<Option<Value>> {
    let root = parse(text)?;
    let entry = property(&servers(&root, section)?, name)?;
    entry
        .map(|entry| (entry.to_serde_value()).with_context(|| format!("cannot read `{name}`")))
        .transpose()
}

pub(super) fn edit(text: &str, section: &str, name: &str, entry: Option<&Value>) -> Result<String> {
    let text = if text.trim().is_empty() { "{}\n" } else { text };
    let marked = text.split_inclusive('\n').map(|line| {
        let content = line.trim_end_matches(['\r', '\n']);
        let is_blank = content.trim().is_empty() && content != line;
        let mark = if is_blank { BLANK_LINE } else { "" };
        [content, mark, &line[content.len()..]].concat()
    });
    let root = parse(&marked.collect::<String>())?;
    let servers = servers(&root, section)?;
    match entry {
        Some(entry) => set(&servers, name, entry),
        None => servers
            .get(name)
            .into_iter()
            .for_each(CstObjectProp::remove),
    }
    let edited = root.to_string().replace(BLANK_LINE, "");
    Ok(edited.replace(SURROGATE, r"\ud"))
}

fn parse(text: &str) -> Result<CstRootNode> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let parts = text
        .split(r"\\")
        .map(|part| part.replace(r"\ud", SURROGATE));
    CstRootNode::parse(&parts.collect::<Vec<_>>().join(r"\\"), &options)
        .map_err(|error| anyhow!("line {}: {}", error.line_display(), error.kind()))
}

fn servers(root: &CstRootNode, section: &str) -> Result<CstObject> {
    let top = root.object_value_or_create();
    let top = top.context("it does not hold a JSON object")?;
    property(&top, section)?;
    top.object_value_or_create(section)
        .with_context(|| format!("`{section}` is not an object"))
}

/// Of two properties with one name, clients read the last and the library edits the first.
fn property(object: &CstObject, name: &str) -> Result<Option<CstObjectProp>> {
    let mut found = object.properties();
    found.retain(|property| property.decoded_name().is_some_and(|key| key == name));
    ensure!(found.len() < 2, "it has `{name}` twice; remove one");
    Ok(found.pop())
}

/// Touches only what differs, so that comments inside the entry stay too.
fn set(parent: &CstObject, key: &str, value: &Value) {
    let Some(old) = parent.get(key) else {
        parent.append(key, input(value));
        return;
    };
    match (old.object_value(), value) {
        _ if old.to_serde_value().as_ref() == Some(value) => {}
        (Some(object), Value::Object(fields)) => set_fields(&object, fields),
        _ => old.set_value(input(value)),
    }
}

fn set_fields(object: &CstObject, fields: &Map<String, Value>) {
    for (key, value) in fields {
        set(object, key, value);
    }
    for old in object.properties() {
        if !old.decoded_name().is_some_and(|k| fields.contains_key(&k)) {
            old.remove();
        }
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(value) => CstInputValue::Number(value.to_string()),
        Value::String(value) => CstInputValue::String(value.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(k, v)| (k.clone(), input(v))).collect())
        }
    }
}
