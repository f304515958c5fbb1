//! Legal and stable names, and the patterns of `include` and `exclude`.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

const LONGEST: usize = 64;

/// Joins the runs of letters, digits, `_` and `-` with `_`.
pub(crate) fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("_")
}

/// The same, starting with a letter.
pub(crate) fn legal(text: &str) -> String {
    let name = words(text);
    match name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        true => name,
        false => format!("x{name}"),
    }
}

/// A name for each pair of a wanted name and what identifies the thing. Names that are too long or
/// would be alike all end in a digest, so none depends on the order or passes to another thing.
pub(crate) fn distinct(wanted: &[(String, String)]) -> Vec<String> {
    // Some clients turn `-` into `_`.
    let key = |name: &str| legal(name).replace('-', "_");
    let mut uses = HashMap::<String, usize>::new();
    for (name, _) in wanted {
        *uses.entry(key(name)).or_default() += 1;
    }
    let names = wanted.iter().map(|(name, identity)| match legal(name) {
        short if short.len() <= LONGEST && uses[&key(name)] == 1 => short,
        long => with_digest(&long, identity),
    });
    names.collect()
}

/// Expects ASCII.
pub(crate) fn with_digest(name: &str, identity: &str) -> String {
    let digest = Sha256::digest(identity);
    let digest = u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]);
    format!("{}_{digest:08x}", &name[..name.len().min(LONGEST - 9)])
}

/// `*` stands for any text, and letter case does not count.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.trim().to_lowercase(), name.to_lowercase());
    let mut pieces = pattern.split('*');
    let rest = pieces.next().and_then(|first| name.strip_prefix(first));
    match pieces.next_back() {
        None => rest == Some(""),
        Some(last) => (rest.and_then(|rest| rest.strip_suffix(last)))
            .and_then(|rest| pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)))
            .is_some(),
    }
}
