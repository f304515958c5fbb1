//! Finds the name that was probably meant, for "Did you mean" in an error.

/// No name is this long, and comparing costs the product of the lengths.
const MAX_NAME_BYTES: usize = 128;

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(name: &str, among: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    let name = fold(name);
    let close = |candidate| Some((distance_if_close(&name, &fold(candidate))?, candidate));
    let close = among.into_iter().filter_map(close);
    let best = close.min_by_key(|(distance, _)| *distance);
    best.map(|(_, candidate)| candidate)
}

/// The number of insertions, deletions, substitutions and swaps between two names. Only their letters
/// and digits count, in either case, so `maxResults` and `max_results` are the same.
pub fn edit_distance(one: &str, other: &str) -> usize {
    strsim::osa_distance(&fold(one), &fold(other))
}

fn fold(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric(), "")
        .to_lowercase()
}

/// The distance between two folded names, if one could be a misspelling or a part of the other.
fn distance_if_close(one: &str, other: &str) -> Option<usize> {
    let length = |name: &str| name.chars().count();
    let mut names = [one, other];
    names.sort_by_key(|name| length(name));
    let [shorter, longer] = names;
    let edits = strsim::osa_distance(shorter, longer);
    let is_typo = edits <= (length(longer) / 3).max(1) && edits < length(longer);
    let is_part = length(shorter) >= 3 && longer.contains(shorter);
    (is_typo || is_part).then_some(edits)
}
