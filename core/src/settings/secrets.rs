//! Finds the secrets in the environment, and the parts of them that are secrets on their own, such
//! as each entry of `MCP_API_KEYS`.

use percent_encoding::percent_decode_str;

use super::Env;
use crate::api::Redactor;

pub(super) fn redactor<'a>(env: &Env, secrets: impl Iterator<Item = &'a str>) -> Redactor {
    let mut found = Vec::new();
    for (name, value) in secrets.filter_map(|name| Some((name, env.get(name)?))) {
        if name == "MCP_API_KEYS" {
            found.extend(key_entries(value).filter_map(|key| key.secret()));
            continue;
        }
        found.push(value);
        if name.ends_with("_HEADERS") {
            found.extend(fields(value, &[',']).map(|(_, value)| value));
        } else {
            let fields = fields(value, &['?', '&', ';', ' ']);
            let secret_fields = fields.filter(|(name, _)| Redactor::is_secret_name(name));
            found.extend(secret_fields.map(|(_, value)| value));
        }
    }
    // A URL in any variable may hold a password, as a proxy's address does. `user:password` is
    // added too, so that a password too short to redact alone is still hidden.
    for value in env.names().filter_map(|name| env.get(name)) {
        for userinfo in value.split("://").skip(1).filter_map(userinfo_of) {
            if let Some((_, password)) = userinfo.split_once(':') {
                found.extend([userinfo, password]);
            }
        }
    }
    let found = found.into_iter().flat_map(|secret| {
        let decoded = percent_decode_str(secret).decode_utf8_lossy();
        let token = ["Bearer ", "Basic "].map(|scheme| decoded.strip_prefix(scheme));
        let token = token.into_iter().flatten().next().unwrap_or_default();
        [secret.to_owned(), token.to_owned(), decoded.to_string()]
    });
    Redactor::default().with(found)
}

fn fields<'a>(text: &'a str, separators: &'a [char]) -> impl Iterator<Item = (&'a str, &'a str)> {
    let fields = text
        .split(separators)
        .filter_map(|field| field.split_once('='));
    fields.map(|(name, value)| (name.trim(), value.trim()))
}

/// The `user:password` part of a URL that is given without its scheme.
fn userinfo_of(url: &str) -> Option<&str> {
    let authority = url.split(['/', '?', '#', ' ']).next()?;
    Some(authority.rsplit_once('@')?.0)
}

/// One `name:secret` or `name:secret:scope scope`, without its comment.
pub struct KeyEntry<'a> {
    pub text: &'a str,
    /// Counted from 1.
    pub line: usize,
}

impl<'a> KeyEntry<'a> {
    pub fn secret(&self) -> Option<&'a str> {
        self.text.split(':').nth(1).map(str::trim)
    }
}

pub fn key_entries(list: &str) -> impl Iterator<Item = KeyEntry<'_>> {
    let lines = list.lines().flat_map(|line| line.split('\r')).zip(1..);
    lines.flat_map(|(text, line)| {
        let entries = without_comment(text).split(',').map(str::trim);
        entries
            .filter(|text| !text.is_empty())
            .map(move |text| KeyEntry { text, line })
    })
}

/// A secret may hold a `#`, so one starts a comment only where it starts a word or an entry.
fn without_comment(line: &str) -> &str {
    let starts_comment = |&at: &usize| {
        at == 0 || line[..at].ends_with(|before: char| before.is_whitespace() || before == ',')
    };
    let mut marks = line.match_indices('#').map(|(at, _)| at);
    marks.find(starts_comment).map_or(line, |at| &line[..at])
}
