//! Templates: `[[Label]]` is required, `[[Label!]]` is optional, and `[[\Label]]` is text.

use std::collections::{BTreeMap, HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolrack::ToolError;

use super::text::key;

/// The most bytes in a filled template, and in all the values given for one.
pub(crate) const MAX_PROMPT_BYTES: usize = 1 << 20;
const MIN_BODY_CHARS: usize = 50;
const MAX_LABEL_CHARS: usize = 100;
const MAX_PARAMS: usize = 100;

/// A parameter of a template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Param {
    pub label: String,
    pub optional: bool,
}

/// Says whether one of the template's parameters is optional.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub(crate) struct Declaration {
    /// The label, as it stands between `[[` and `]]`.
    #[schemars(length(min = 1, max = 100))]
    label: String,
    /// Whether it may be left out. By default, as the template says.
    optional: Option<bool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Template {
    pub template_body: String,
    pub params: Vec<Param>,
}

/// Values by label, whatever its case.
#[derive(Default)]
pub(crate) struct Values<'a>(HashMap<String, &'a str>);

impl<'a> Values<'a> {
    pub fn new(given: &'a BTreeMap<String, String>) -> Result<Self, ToolError> {
        if given
            .iter()
            .map(|(label, value)| label.len() + value.len())
            .sum::<usize>()
            > MAX_PROMPT_BYTES
        {
            return Err(ToolError::bad_input("Together, the values are over 1 MiB."));
        }
        let mut values = HashMap::new();
        for (label, value) in given {
            if values
                .insert(key(label), value.as_str())
                .is_some_and(|other| other != value)
            {
                return Err(ToolError::bad_input(format!(
                    "{label:?} has two values; labels ignore case."
                )));
            }
        }
        Ok(Self(values))
    }

    pub fn get(&self, label: &str) -> Option<&'a str> {
        self.0.get(&key(label)).copied()
    }

    pub fn set(&mut self, label: &str, value: &'a str) {
        self.0.insert(key(label), value);
    }
}

impl Template {
    /// Every label in `body` is a parameter; `declared` only says which are optional.
    pub fn new(body: String, declared: &[Declaration]) -> Result<Self, ToolError> {
        let length = body.trim().chars().count();
        if length < MIN_BODY_CHARS {
            return Err(ToolError::bad_input(format!(
                "`template_body` needs {MIN_BODY_CHARS} characters, and has {length}."
            )));
        }
        let params = infer(&body)?;
        let mut template = Self {
            template_body: body,
            params,
        };
        template.declare(declared)?;
        Ok(template)
    }

    /// The next version. A parameter that was declared against its `!` mark stays so.
    pub fn revise(
        &self,
        body: Option<String>,
        declared: &[Declaration],
    ) -> Result<Self, ToolError> {
        let mut next = Self::new(body.unwrap_or_else(|| self.template_body.clone()), &[])?;
        for (kept, marked) in self.params.iter().zip(infer(&self.template_body)?) {
            if kept.optional != marked.optional
                && let Some(index) = next.position(&kept.label)
            {
                next.params[index].optional = kept.optional;
            }
        }
        next.declare(declared)?;
        Ok(next)
    }

    pub fn position(&self, label: &str) -> Option<usize> {
        let wanted = key(label);
        self.params
            .iter()
            .position(|param| key(&param.label) == wanted)
    }

    pub fn labels(&self, keep: impl Fn(&Param) -> bool) -> Vec<String> {
        self.params
            .iter()
            .filter(|param| keep(param))
            .map(|param| param.label.clone())
            .collect()
    }

    /// The required labels that have no value. An empty value is a value.
    pub fn missing(&self, values: &Values) -> Vec<String> {
        self.labels(|param| !param.optional && values.get(&param.label).is_none())
    }

    /// The names that are not labels of this template.
    pub fn unknown(&self, names: impl Iterator<Item = String>) -> Vec<String> {
        let labels: HashSet<_> = self.params.iter().map(|param| key(&param.label)).collect();
        names.filter(|name| !labels.contains(&key(name))).collect()
    }

    /// Fills the template in one pass, so that no value is read as a placeholder.
    pub fn fill(&self, values: &Values) -> Result<String, ToolError> {
        let mut prompt = String::new();
        for piece in pieces(&self.template_body) {
            let text = match piece {
                Piece::Text(text) => text,
                Piece::Slot { label, .. } => values.get(label).unwrap_or_default(),
            };
            if prompt.len() + text.len() > MAX_PROMPT_BYTES {
                return Err(ToolError::bad_input(
                    "The filled prompt would be over 1 MiB.",
                ));
            }
            prompt.push_str(text);
        }
        Ok(prompt)
    }

    fn declare(&mut self, declared: &[Declaration]) -> Result<(), ToolError> {
        let mut seen = Vec::new();
        for Declaration { label, optional } in declared {
            let index = self.position(label).ok_or_else(|| {
                ToolError::bad_input(format!(
                    "`params` has {label:?}, but the template has no [[{label}]]."
                ))
            })?;
            if seen.contains(&index) {
                return Err(ToolError::bad_input(format!(
                    "`params` has {label:?} twice."
                )));
            }
            seen.push(index);
            if let Some(optional) = optional {
                self.params[index].optional = *optional;
            }
        }
        Ok(())
    }
}

/// The parameters in order of first use. One that is required anywhere is required.
fn infer(body: &str) -> Result<Vec<Param>, ToolError> {
    let mut params = Vec::new();
    let mut positions = HashMap::new();
    for piece in pieces(body) {
        let Piece::Slot { label, optional } = piece else {
            continue;
        };
        let index = *positions.entry(key(label)).or_insert(params.len());
        if index == MAX_PARAMS {
            return Err(ToolError::bad_input(format!(
                "A template has at most {MAX_PARAMS} parameters."
            )));
        }
        if index == params.len() {
            params.push(Param {
                label: label.to_owned(),
                optional,
            });
        }
        params[index].optional &= optional;
    }
    Ok(params)
}

enum Piece<'a> {
    Text(&'a str),
    Slot { label: &'a str, optional: bool },
}

/// Stored bodies are parsed again on every run, so a change of syntax needs a migration.
fn pieces(body: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut done = 0;
    for (bracket, _) in body.match_indices('[') {
        if !body[..bracket].ends_with('[') {
            continue;
        }
        let start = bracket + 1;
        let end = body[start..]
            .find(['[', ']'])
            .map_or(body.len(), |length| start + length);
        if !body[end..].starts_with("]]") {
            continue;
        }
        let inside = &body[start..end];
        if let Some(slot) = slot(inside) {
            pieces.extend([Piece::Text(&body[done..start - 2]), slot]);
            done = end + 2;
        } else if inside.starts_with('\\') && slot(inside.trim_start_matches('\\')).is_some() {
            pieces.push(Piece::Text(&body[done..start]));
            done = start + 1;
        }
    }
    pieces.push(Piece::Text(&body[done..]));
    pieces
}

/// Code such as `[[1, 2]]`, `[["a"]]` and `[[ -f x ]]` has no label.
fn slot(inside: &str) -> Option<Piece<'_>> {
    let inside = inside.trim();
    let marked = inside.strip_suffix('!');
    let label = marked.unwrap_or(inside).trim_end();
    let is_label = label.starts_with(|first: char| first.is_alphanumeric() || first == '_')
        && label.contains(char::is_alphabetic)
        && !label.contains(char::is_control)
        && label.chars().count() <= MAX_LABEL_CHARS;
    is_label.then_some(Piece::Slot {
        label,
        optional: marked.is_some(),
    })
}
