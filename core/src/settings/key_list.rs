//! Splits `MCP_API_KEYS`, or its file, into entries.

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
