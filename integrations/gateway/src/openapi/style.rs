//! Writes a value in each of OpenAPI's parameter styles.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// All but the unreserved characters, so that a value can never be read as syntax.
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// What is encoded in a path with `allowReserved`: what would end a segment, and `;`, since some
/// servers read `..;` as `..`.
const RESERVED_IN_PATH: &AsciiSet = &IN_URL
    .remove(b':')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',');

/// What is encoded in a query with `allowReserved`. OpenAPI still requires that of `[`, `]`, `#`,
/// `&`, `=` and `+`, and some servers start another parameter at `;`.
const RESERVED_IN_QUERY: &AsciiSet = &RESERVED_IN_PATH.remove(b'/').remove(b'?');

/// Few servers decode a cookie, so only what it cannot hold is encoded.
pub(super) const IN_COOKIE: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\');

#[derive(Clone, Copy, PartialEq)]
enum StyleKind {
    Simple,
    Label,
    Matrix,
    /// With the text between the items of a list that is not exploded.
    Form(&'static str),
    DeepObject,
    /// The value as JSON, in one piece.
    Json,
}

#[derive(Clone, Copy)]
pub(super) struct Style {
    kind: StyleKind,
    explodes: bool,
    allows_reserved: bool,
}

impl Style {
    pub const JSON: Self = Self {
        kind: StyleKind::Json,
        explodes: false,
        allows_reserved: false,
    };

    /// From a parameter, or from the `encoding` of a form's field.
    pub fn of(parameter: &Value, default: &str) -> Result<Self, String> {
        let name = parameter["style"].as_str().unwrap_or(default);
        let kind = match name {
            "simple" => StyleKind::Simple,
            "label" => StyleKind::Label,
            "matrix" => StyleKind::Matrix,
            "form" => StyleKind::Form(","),
            "spaceDelimited" => StyleKind::Form("%20"),
            "pipeDelimited" => StyleKind::Form("%7C"),
            "deepObject" => StyleKind::DeepObject,
            _ => return Err(format!("the style {name:?} is not known")),
        };
        let explodes = parameter["explode"].as_bool().unwrap_or(name == "form");
        Ok(Self {
            kind,
            explodes,
            allows_reserved: parameter["allowReserved"] == true,
        })
    }

    pub fn path_text(self, name: &str, value: &Value) -> String {
        let escaped = if self.allows_reserved {
            RESERVED_IN_PATH
        } else {
            IN_URL
        };
        self.text(name, value, Some(escaped))
    }

    /// For a query or a form.
    pub fn query_pairs(self, name: &str, value: &Value) -> Vec<(String, String)> {
        if !self.allows_reserved {
            return self.pairs(name, value, IN_URL);
        }
        let pairs = self.pairs(name, value, RESERVED_IN_QUERY).into_iter();
        pairs
            .map(|(name, value)| (name, encoded_once(&value)))
            .collect()
    }

    /// For a path, or with no `escaped` for a header.
    pub fn text(self, name: &str, value: &Value, escaped: Option<&'static AsciiSet>) -> String {
        let escape = |text: String| escaped.map_or(text.clone(), |set| encode(&text, set));
        match self.kind {
            StyleKind::Json => escape(value.to_string()),
            StyleKind::Matrix => {
                let pairs = self.pairs(name, value, IN_URL).into_iter();
                let pairs = pairs.map(|(name, value)| {
                    if value.is_empty() {
                        format!(";{name}")
                    } else {
                        format!(";{name}={value}")
                    }
                });
                pairs.collect()
            }
            StyleKind::Label => {
                let between = if self.explodes { "." } else { "," };
                format!(".{}", self.joined(value, between, &escape))
            }
            _ => self.joined(value, ",", &escape),
        }
    }

    /// For a query, a form or cookies. Names and values come back encoded.
    pub fn pairs(
        self,
        name: &str,
        value: &Value,
        escaped: &'static AsciiSet,
    ) -> Vec<(String, String)> {
        let escape = |text: String| encode(&text, escaped);
        let pair = |name: &str, value: &Value| (encode(name, IN_URL), escape(scalar(value)));
        match (self.kind, value) {
            (StyleKind::Json, _) => vec![pair(name, &value.to_string().into())],
            (StyleKind::DeepObject, Value::Object(members)) => (members.iter())
                .flat_map(|(key, value)| self.pairs(&format!("{name}[{key}]"), value, escaped))
                .collect(),
            (StyleKind::DeepObject, Value::Array(items)) => (items.iter().enumerate())
                .flat_map(|(at, value)| self.pairs(&format!("{name}[{at}]"), value, escaped))
                .collect(),
            (_, Value::Object(members)) if self.explodes => members
                .iter()
                .map(|(key, value)| pair(key, value))
                .collect(),
            (_, Value::Array(items)) if self.explodes => {
                items.iter().map(|item| pair(name, item)).collect()
            }
            (StyleKind::Form(between), _) => {
                vec![(encode(name, IN_URL), self.joined(value, between, &escape))]
            }
            _ => vec![(encode(name, IN_URL), self.joined(value, ",", &escape))],
        }
    }

    fn joined(self, value: &Value, between: &str, escape: &dyn Fn(String) -> String) -> String {
        let in_pair = if self.explodes { "=" } else { between };
        let pieces: Vec<_> = match value {
            Value::Array(items) => items.iter().map(|item| escape(scalar(item))).collect(),
            Value::Object(members) => (members.iter())
                .map(|(key, value)| [escape(key.clone()), escape(scalar(value))].join(in_pair))
                .collect(),
            _ => return escape(scalar(value)),
        };
        pieces.join(between)
    }
}

pub(super) fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub(super) fn encode(text: &str, escaped: &'static AsciiSet) -> String {
    utf8_percent_encode(text, escaped).to_string()
}

/// Turns `%252F` back into `%2F`, since `allowReserved` passes on what was already encoded.
fn encoded_once(encoded: &str) -> String {
    let mut pieces = encoded.split("%25");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        let is_code = piece.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        text + if is_code { "%" } else { "%25" } + piece
    })
}

pub(super) fn join(pairs: &[(String, String)], between: &str) -> String {
    let pairs = pairs.iter().map(|(name, value)| format!("{name}={value}"));
    pairs.collect::<Vec<_>>().join(between)
}
