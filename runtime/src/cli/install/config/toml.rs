//! Edits one entry of a TOML file, and leaves every other byte as it was.
//!
//! toml_edit rewrites line ends and regroups dotted keys when it prints a document. So a new entry
//! is appended as text, a removed one is cut out by its spans, and for a changed one only the
//! differing lines are taken from toml_edit's output. The result is parsed again, to check that
//! nothing else has changed.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use toml_edit::{Document, DocumentMut, Item, Table, TableLike};

pub(super) fn read(text: &str, section: &str, name: &str) -> Result<Option<Value>> {
    let document = parse(text)?;
    let Some(servers) = document.get(section) else {
        return Ok(None);
    };
    let servers = servers.as_table_like();
    let servers = servers.with_context(|| format!("`{section}` is not a table"))?;
    Ok(servers.get(name).and_then(json_of_item))
}

pub(super) fn edit(text: &str, section: &str, name: &str, entry: Option<&Value>) -> Result<String> {
    let document = parse(text)?;
    let is_inline = document.get(section).is_some_and(Item::is_value);
    let servers = document.get(section).and_then(Item::as_table);
    let edited = match (servers.and_then(|all| all.get_key_value(name)), entry) {
        (None, Some(entry)) if !is_inline => append(text, section, name, entry),
        (Some((key, item)), None) => {
            let mut spans = Vec::new();
            collect_spans(key.span(), item, &mut spans);
            remove_lines(text, &spans)
        }
        _ => {
            let mut document = document.into_mut();
            let before = document.to_string();
            let servers = document.get_mut(section).and_then(Item::as_table_like_mut);
            match (servers, entry) {
                (Some(servers), Some(entry)) => set(servers, name, entry),
                (Some(servers), None) => drop(servers.remove(name)),
                (None, _) => {}
            }
            apply_change(text, &before, &document.to_string())
        }
    };
    // Moving lines about is safe only if the result is read back.
    let split = |text: &str| {
        let mut rest = json_of_item(parse(text).ok()?.as_item())?;
        let servers = rest.as_object_mut()?.remove(section);
        let mut others = servers
            .and_then(|s| s.as_object().cloned())
            .unwrap_or_default();
        let ours = others.remove(name);
        Some((rest, others, ours))
    };
    ensure!(
        split(&edited) == split(text).map(|(rest, others, _)| (rest, others, entry.cloned())),
        "`{name}` cannot be changed without moving other lines; edit it by hand"
    );
    Ok(edited)
}

fn parse(text: &str) -> Result<Document<&str>> {
    // The library's own message quotes the line, which may hold a secret.
    Document::parse(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(at).filter(|&b| b == b'\n').count() + 1;
        anyhow!("line {line}: {}", error.message().trim_end())
    })
}

fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Appends the entry at the end of the file. Anywhere else, a line that someone has commented out
/// could end up inside the new table.
fn append(text: &str, section: &str, name: &str, entry: &Value) -> String {
    let mut servers = Table::new();
    servers.set_implicit(true);
    servers.insert(name, toml_edit::table());
    set(&mut servers, name, entry);
    let mut document = DocumentMut::new();
    document.insert(section, Item::Table(servers));

    let end = line_end(text);
    let table = document.to_string().replace('\n', end);
    match text {
        "" => table,
        _ if text.ends_with('\n') => [text, end, &table].concat(),
        _ => [text, end, end, &table].concat(),
    }
}

/// The headers and the key-value pairs that make up an item.
fn collect_spans(key: Option<Range<usize>>, item: &Item, spans: &mut Vec<Range<usize>>) {
    match item {
        Item::Table(table) => {
            let has_header = !table.is_implicit() && !table.is_dotted();
            let header = table.span().filter(|_| has_header);
            spans.extend(header.map(|span| span.start..span.start + 1));
            for (name, item) in table {
                collect_spans(table.key(name).and_then(|key| key.span()), item, spans);
            }
        }
        _ => spans.extend(
            key.zip(item.span())
                .map(|(key, value)| key.start..value.end),
        ),
    }
}

/// The library would also remove the comments above a table, which may be about anything.
fn remove_lines(text: &str, spans: &[Range<usize>]) -> String {
    let mut kept: Vec<&str> = Vec::new();
    let mut start = 0;
    let mut follows_kept = false;
    for line in text.split_inclusive('\n') {
        let end = start + line.len();
        let is_ours = spans.iter().any(|s| s.start < end && start < s.end);
        if !is_ours {
            kept.push(line);
        } else if follows_kept && line.starts_with('[') {
            kept.pop_if(|above| above.trim().is_empty());
        }
        (start, follows_kept) = (end, !is_ours);
    }
    kept.concat()
}

/// Applies the difference between `before` and `after` to `text`. `before` is `text` as toml_edit
/// prints it.
fn apply_change(text: &str, before: &str, after: &str) -> String {
    let own: Vec<_> = text.split_inclusive('\n').collect();
    let [before, after] = [before, after].map(|text| text.lines().collect::<Vec<_>>());
    let same = |(a, b): &(&&str, &&str)| a == b;
    let head = before.iter().zip(&after).take_while(same).count();
    let tail = (before[head..].iter().rev().zip(after[head..].iter().rev())).take_while(same);
    let tail = tail.count();

    let end = line_end(text);
    let mut edited: String = own.iter().take(head).copied().collect();
    for line in &after[head..after.len() - tail] {
        if !edited.is_empty() && !edited.ends_with('\n') {
            edited.push_str(end);
        }
        edited.extend([line, end]);
    }
    edited.extend(own.iter().skip(before.len() - tail).copied());
    edited
}

/// Touches only what differs, so that comments inside the entry stay too.
fn set(parent: &mut dyn TableLike, key: &str, value: &Value) {
    let Some(old) = parent.get_mut(key) else {
        parent.insert(key, Item::Value(toml_of(value)));
        return;
    };
    if json_of_item(old).as_ref() == Some(value) {
        return;
    }
    if let (Some(table), Value::Object(fields)) = (old.as_table_like_mut(), value) {
        let keys: Vec<_> = table.iter().map(|(key, _)| key.to_owned()).collect();
        for key in keys.iter().filter(|key| !fields.contains_key(*key)) {
            table.remove(key);
        }
        for (key, value) in fields {
            set(table, key, value);
        }
        return;
    }
    let mut new = toml_of(value);
    if let Some(old) = old.as_value() {
        *new.decor_mut() = old.decor().clone();
    }
    *old = Item::Value(new);
}

/// An entry holds only strings, arrays and tables, so no other type is converted.
fn toml_of(value: &Value) -> toml_edit::Value {
    match value {
        Value::Array(items) => items.iter().map(toml_of).collect(),
        Value::Object(fields) => fields.iter().map(|(k, v)| (k, toml_of(v))).collect(),
        _ => value.as_str().unwrap_or_default().into(),
    }
}

fn json_of_item(item: &Item) -> Option<Value> {
    item.clone().into_value().ok().as_ref().map(json_of)
}

fn json_of(value: &toml_edit::Value) -> Value {
    use toml_edit::Value as Toml;
    match value {
        Toml::String(text) => text.value().as_str().into(),
        Toml::Integer(number) => (*number.value()).into(),
        Toml::Float(number) => (*number.value()).into(),
        Toml::Boolean(value) => (*value.value()).into(),
        Toml::Datetime(time) => time.value().to_string().into(),
        Toml::Array(items) => items.iter().map(json_of).collect(),
        Toml::InlineTable(fields) => fields.iter().map(|(k, v)| (k, json_of(v))).collect(),
    }
}
