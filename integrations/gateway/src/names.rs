//! Legal and stable names, and the patterns of `include` and `exclude`.

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use wildmatch::WildMatchPattern;

const MAX_NAME_LENGTH: usize = 64;

/// Joins the runs of letters, digits, `_` and `-` with `_`.
pub(crate) fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("_")
}

/// As [`words`], but the name starts with a letter.
pub(crate) fn legal(text: &str) -> String {
    let name = words(text);
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name
    } else {
        format!("x{name}")
    }
}

pub(crate) fn is_legal(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH && legal(name) == name
}

/// Makes a valid, unique name from each pair of a wanted name and a stable identity. Names that are
/// too long or would collide all get a digest of the identity, so that no name depends on the order
/// of the list or moves to another item.
pub(crate) fn distinct(wanted: &[(String, String)]) -> Vec<String> {
    // Some clients turn `-` into `_`.
    let key = |name: &str| legal(name).replace('-', "_");
    let mut uses = HashMap::<String, usize>::new();
    for (name, _) in wanted {
        *uses.entry(key(name)).or_default() += 1;
    }
    let names = wanted.iter().map(|(name, identity)| match legal(name) {
        short if short.len() <= MAX_NAME_LENGTH && uses[&key(name)] == 1 => short,
        long => with_digest(&long, identity),
    });
    names.collect()
}

/// Appends a digest of `identity` to an ASCII name, within the limit on its length.
pub(crate) fn with_digest(name: &str, identity: &str) -> String {
    let digest = Sha256::digest(identity);
    let digest = u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]);
    format!(
        "{}_{digest:08x}",
        &name[..name.len().min(MAX_NAME_LENGTH - 9)]
    )
}

/// `*` stands for any text, and letter case does not count.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    // A `?` stands for itself, as in a URI's query. The wildcard for one character cannot be turned
    // off, so it is one that no pattern holds.
    WildMatchPattern::<'*', '\0'>::new_case_insensitive(pattern.trim()).matches(name)
}
