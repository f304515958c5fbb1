//! "Did you mean".

/// No name is this long, and comparing costs the product of the lengths.
const LONGEST_NAME: usize = 128;

/// The candidate that `name` is most likely a slip for, if any is close.
pub fn nearest<'a>(name: &str, among: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = fold(name);
    let close = |candidate| Some((distance(&name, &fold(candidate))?, candidate));
    let best = among
        .into_iter()
        .filter_map(close)
        .min_by_key(|(distance, _)| *distance);
    best.map(|(_, candidate)| candidate)
}

/// Makes `maxResults` and `max_results` the same.
fn fold(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

fn distance(one: &str, other: &str) -> Option<usize> {
    let length = |name: &str| name.chars().count();
    let (shorter, longer) = if length(one) <= length(other) {
        (one, other)
    } else {
        (other, one)
    };
    let edits = strsim::osa_distance(shorter, longer);
    let is_typo = edits <= (length(longer) / 3).max(1) && edits < length(longer);
    let is_part = length(shorter) >= 3 && longer.contains(shorter);
    (is_typo || is_part).then_some(edits)
}
