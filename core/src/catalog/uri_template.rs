//! Resources' URIs: the part of RFC 6570 that can be matched as well as expanded.

use std::cmp::Reverse;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

/// A URI, with `{variable}` for one segment, `{+variable}` for several, and `{?a,b}` at its end.
pub struct UriTemplate {
    prefix: String,
    path: Vec<PathVariable>,
    query: Vec<String>,
}

/// A `{name}` or `{+name}` in the path of a template.
struct PathVariable {
    name: String,
    spans_segments: bool,
    /// The fixed text that follows.
    suffix: String,
}

impl UriTemplate {
    /// `#[mcp_resource]` applies the same rules when it is compiled.
    pub fn parse(template: &str) -> Result<Self, String> {
        Self::read(template).map_err(|why| format!("the URI `{template}` {why}"))
    }

    fn read(template: &str) -> Result<Self, &'static str> {
        let is_scheme = |scheme: &str| {
            scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                && scheme
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        if !(template.split_once(':')).is_some_and(|(scheme, _)| is_scheme(scheme)) {
            return Err("needs a scheme, as in `orders://{id}`");
        }
        if template.contains(|c: char| !c.is_ascii_graphic() || "\"<>\\^`|".contains(c)) {
            return Err("has a character that must be percent-encoded");
        }
        let (path, query) = match template.split_once("{?") {
            Some((path, query)) => {
                let names = query
                    .strip_suffix('}')
                    .filter(|_| !path.contains(['?', '#']));
                let names = names.ok_or("can have `{?a,b}` only at its end, as its whole query")?;
                (path, names.split(',').map(str::to_owned).collect())
            }
            None => (template, Vec::new()),
        };
        if path.contains("}{") {
            return Err("needs fixed text between two variables");
        }
        let mut parts = path.split('{');
        let prefix = parts.next().filter(|prefix| !prefix.contains('}'));
        let variables = parts.map(|part| {
            let (name, suffix) = part
                .split_once('}')
                .filter(|(_, rest)| !rest.contains('}'))?;
            Some(PathVariable {
                name: name.strip_prefix('+').unwrap_or(name).to_owned(),
                spans_segments: name.starts_with('+'),
                suffix: suffix.to_owned(),
            })
        });
        let (Some(prefix), Some(path)) = (prefix, variables.collect()) else {
            return Err("has braces that do not pair up");
        };
        let prefix = prefix.to_owned();
        let template = Self {
            prefix,
            path,
            query,
        };
        for (index, name) in template.variables().enumerate() {
            if name.is_empty() || name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
                return Err("can have only `{name}`, `{+name}` and `{?a,b}` as variables");
            }
            if template.variables().take(index).any(|other| other == name) {
                return Err("has two variables of one name");
            }
        }
        Ok(template)
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let path = self.path.iter().map(|variable| &variable.name);
        path.chain(&self.query).map(String::as_str)
    }

    pub fn has_variables(&self) -> bool {
        self.variables().next().is_some()
    }

    /// The template without its variables' names. Two resources of one shape cannot be told apart.
    pub fn shape(&self) -> String {
        let mut shape = self.prefix.clone();
        for variable in &self.path {
            shape += if variable.spans_segments { "{+}" } else { "{}" };
            shape += &variable.suffix;
        }
        shape + if self.query.is_empty() { "" } else { "{?}" }
    }

    /// A sort key that puts the most specific template first.
    pub fn generality(&self) -> impl Ord + use<> {
        let fixed = self.prefix.len() + self.path.iter().map(|v| v.suffix.len()).sum::<usize>();
        let spanning = self.path.iter().filter(|v| v.spans_segments).count();
        let has_query = !self.query.is_empty();
        (self.has_variables(), Reverse(fixed), spanning, has_query)
    }

    /// The decoded value of each variable that the URI fills, if it matches.
    pub fn variables_of(&self, uri: &str) -> Option<Map<String, Value>> {
        let (path, query) = match uri.split_once('?') {
            Some(parts) if !self.query.is_empty() => parts,
            _ => (uri, ""),
        };
        let mut values = Map::new();
        let texts = self.split(path.strip_prefix(&self.prefix)?)?;
        for (variable, text) in self.path.iter().zip(texts) {
            let value = decode(text, variable.spans_segments)?;
            values.insert(variable.name.clone(), value);
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, text) = pair.split_once('=').unwrap_or((pair, ""));
            let name = self.query.iter().find(|own| *own == name)?;
            if text.contains('#') || values.insert(name.clone(), decode(text, false)?).is_some() {
                return None;
            }
        }
        Some(values)
    }

    /// Divides `text` among the path's variables, and gives each the shortest part that lets the
    /// rest match.
    ///
    /// It first goes through the variables from last to first, and marks each position at which the
    /// variable may stop. It then picks the earliest such position for each. This needs no
    /// backtracking, so the time is linear in the length of the text.
    fn split<'a>(&self, text: &'a str) -> Option<Vec<&'a str>> {
        if self.path.is_empty() {
            return text.is_empty().then(Vec::new);
        }
        let bytes = text.as_bytes();
        let mut may_start = vec![false; bytes.len() + 1];
        may_start[bytes.len()] = true;
        let mut stops = Vec::new();
        for variable in self.path.iter().rev() {
            let suffix = variable.suffix.as_bytes();
            let stops_at = |at: usize| {
                may_start.get(at + suffix.len()) == Some(&true) && bytes[at..].starts_with(suffix)
            };
            let may_stop: Vec<_> = (0..=bytes.len()).map(stops_at).collect();
            may_start[bytes.len()] = false;
            for (at, byte) in bytes.iter().enumerate().rev() {
                let is_allowed = variable.spans_segments || !b"/?#".contains(byte);
                may_start[at] = is_allowed && (may_stop[at + 1] || may_start[at + 1]);
            }
            stops.push(may_stop);
        }
        let mut start = may_start[0].then_some(0)?;
        let mut texts = Vec::new();
        for (variable, may_stop) in self.path.iter().zip(stops.iter().rev()) {
            let stop = (start + 1..=bytes.len()).find(|at| may_stop[*at])?;
            texts.push(text.get(start..stop)?);
            start = stop + variable.suffix.len();
        }
        Some(texts)
    }
}

/// Percent-decodes a variable's value. Returns `None` for a value that would escape from a folder
/// if a handler joined it to that folder's path.
fn decode(text: &str, may_be_absolute: bool) -> Option<Value> {
    let value = percent_decode_str(text).decode_utf8().ok()?;
    let climbs = value.split(['/', '\\']).any(|segment| segment == "..");
    let is_absolute = matches!(
        value.as_bytes(),
        [b'/' | b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'/' | b'\\', ..]
    );
    (!climbs && (may_be_absolute || !is_absolute)).then(|| value.into())
}
