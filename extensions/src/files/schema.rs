//! Finds where a tool's arguments hold uploads, and the limits of each, from its published schema.

use serde_json::Value;

use super::{
    media::Limits,
    upload::{UPLOAD_MARK, Upload},
};

const MAX_SIZE: &str = "x-max-size";
const ACCEPT: &str = "x-accept";

/// One place in the arguments that holds an upload.
#[derive(Clone)]
pub(super) struct UploadPlace {
    pub path: Vec<Step>,
    pub limits: Limits,
}

#[derive(Clone, PartialEq)]
pub(super) enum Step {
    Key(String),
    Index(usize),
    /// Each item of a list, or each value of a map.
    Each,
}

pub(super) fn has_uploads(schema: &Value) -> bool {
    match schema {
        Value::Object(members) => schema[UPLOAD_MARK] == true || members.values().any(has_uploads),
        Value::Array(items) => items.iter().any(has_uploads),
        _ => false,
    }
}

/// Makes this server pass the file objects of another server's schema on, without resolving them.
pub fn remove_upload_marks(schema: &mut Value) {
    match schema {
        Value::Object(members) => {
            members.retain(|key, value| key != UPLOAD_MARK || *value != true);
            members.values_mut().for_each(remove_upload_marks);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_upload_marks),
        _ => {}
    }
}

pub(super) fn upload_places(schema: &Value) -> Result<Vec<UploadPlace>, String> {
    // A portable schema keeps a reference only for a type that holds itself.
    if has_uploads(&schema["$defs"]) {
        return Err("an `Upload` cannot be inside a recursive type, or behind a `$ref`".to_owned());
    }
    let mut places = Vec::new();
    collect(schema, &[], Limits::default(), &mut places)?;
    Ok(places)
}

fn set_limit(limits: &mut Limits, keyword: &str, value: &Value) -> Result<(), String> {
    let text = value.as_str().map_or(value.to_string(), str::to_owned);
    match keyword {
        MAX_SIZE => limits.set_max_size(&text),
        ACCEPT => limits.set_accept(&text),
        _ => Err(format!("`{keyword}` does not limit a file")),
    }
}

/// Whether `keyword` limits a file, and its new value admits every file that the old one did.
pub fn is_limit_loosened(keyword: &str, old: &Value, new: &Value) -> bool {
    let limits_of = |value| {
        let mut limits = Limits::default();
        set_limit(&mut limits, keyword, value).ok()?;
        Some(limits)
    };
    let both = limits_of(old).zip(limits_of(new));
    both.is_some_and(|(old, new)| new.admits_all_of(&old))
}

/// The limits of a list or a struct hold for each file in it.
fn collect(
    schema: &Value,
    path: &[Step],
    mut limits: Limits,
    places: &mut Vec<UploadPlace>,
) -> Result<(), String> {
    if !has_uploads(schema) {
        return Ok(());
    }
    let in_argument = |why| match path.first() {
        Some(Step::Key(name)) => format!("argument `{name}`: {why}"),
        _ => why,
    };
    for keyword in [MAX_SIZE, ACCEPT] {
        if let Some(value) = schema.get(keyword) {
            set_limit(&mut limits, keyword, value).map_err(in_argument)?;
        }
    }

    if schema[UPLOAD_MARK] == true {
        // Files are checked before the arguments are deserialised, when an enum's variant is not yet known.
        if places
            .iter()
            .any(|it| it.overlaps(path) && it.limits != limits)
        {
            return Err(in_argument(
                "two files with different limits can stand under one key, as in two variants of an enum; give each a key of its own".to_owned(),
            ));
        }
        if places.iter().all(|it| it.path != path) {
            places.push(UploadPlace {
                path: path.to_vec(),
                limits,
            });
        }
        return Ok(());
    }
    let items_of = |keyword| schema[keyword].as_array().into_iter().flatten();
    let properties = schema["properties"].as_object().into_iter().flatten();
    let patterns = schema["patternProperties"]
        .as_object()
        .into_iter()
        .flat_map(|it| it.values());
    let each = [&schema["items"], &schema["additionalProperties"]]
        .into_iter()
        .chain(patterns);
    let branches = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(items_of);
    let inner = (properties.map(|(key, it)| (Some(Step::Key(key.clone())), it)))
        .chain(
            items_of("prefixItems")
                .enumerate()
                .map(|(index, it)| (Some(Step::Index(index)), it)),
        )
        .chain(each.map(|it| (Some(Step::Each), it)))
        .chain(branches.map(|it| (None, it)));
    for (step, schema) in inner {
        let path: Vec<_> = path.iter().cloned().chain(step).collect();
        collect(schema, &path, limits.clone(), places)?;
    }
    Ok(())
}

impl UploadPlace {
    /// Whether one value could be both here and at `path`.
    fn overlaps(&self, path: &[Step]) -> bool {
        let may_meet =
            |(own, other): (&Step, &Step)| own == other || [own, other].contains(&&Step::Each);
        self.path.len() == path.len() && self.path.iter().zip(path).all(may_meet)
    }

    /// The argument's name, if the argument itself is a file or a list of files.
    pub fn argument(&self) -> Option<&str> {
        match &self.path[..] {
            [Step::Key(name)] | [Step::Key(name), Step::Each] => Some(name),
            _ => None,
        }
    }

    /// Each value at this place, with its name for messages, such as `pages[2]`.
    pub fn values_in<'a>(&self, arguments: &'a mut Value) -> Vec<(String, &'a mut Value)> {
        let mut found = vec![(String::new(), arguments)];
        for step in &self.path {
            found = found
                .into_iter()
                .flat_map(|(name, value)| children(&name, value, step))
                .collect();
        }
        found
    }
}

fn children<'a>(name: &str, value: &'a mut Value, step: &Step) -> Vec<(String, &'a mut Value)> {
    let dot = if name.is_empty() { "" } else { "." };
    match value {
        Value::Object(members) => members
            .iter_mut()
            .filter(|(key, _)| matches!(step, Step::Key(own) if own == *key) || *step == Step::Each)
            .map(|(key, value)| (format!("{name}{dot}{key}"), value))
            .collect(),
        Value::Array(items) => (items.iter_mut().enumerate())
            .filter(|(index, _)| *step == Step::Index(*index) || *step == Step::Each)
            .map(|(index, value)| (format!("{name}[{index}]"), value))
            .collect(),
        _ => Vec::new(),
    }
}

/// The types that `max_size` and `accept` can limit.
#[diagnostic::on_unimplemented(
    message = "`max_size` and `accept` cannot limit `{Self}`",
    label = "not an `Upload`, or an `Option` or a `Vec` of them",
    note = "for the length of a string or a list, write `max_len`"
)]
pub trait Uploads {}

#[diagnostic::do_not_recommend]
impl Uploads for Upload {}

#[diagnostic::do_not_recommend]
impl<T: Uploads> Uploads for Option<T> {}

#[diagnostic::do_not_recommend]
impl<T: Uploads> Uploads for Vec<T> {}

/// The macros pass an argument's limits through this, which checks the argument's type.
#[doc(hidden)]
pub const fn __limits_of<T: Uploads>(
    keywords: &'static [(&'static str, &'static str)],
) -> &'static [(&'static str, &'static str)] {
    keywords
}
