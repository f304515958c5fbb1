//! Numbers as they are written, compared without passing through a float.

use std::cmp::Ordering;

/// `None` if either text is not a decimal number, such as `-12.50` or `1e3`.
pub(crate) fn order(left: &str, right: &str) -> Option<Ordering> {
    let ((sign, size), (other_sign, other_size)) = (parse(left)?, parse(right)?);
    Some(sign.cmp(&other_sign).then_with(|| match sign {
        Ordering::Less => other_size.cmp(&size),
        Ordering::Equal => Ordering::Equal,
        Ordering::Greater => size.cmp(&other_size),
    }))
}

/// The side of zero, the place of the first significant digit, and the significant digits.
fn parse(text: &str) -> Option<(Ordering, (i64, String))> {
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(unsigned) => (Ordering::Less, unsigned),
        None => (Ordering::Greater, text),
    };
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let significant = digits.trim_start_matches('0');
    let place = significant.len() as i64 - fraction.len() as i64;
    let place = place.checked_add(exponent.parse().ok()?)?;
    let sign = if significant.is_empty() {
        Ordering::Equal
    } else {
        sign
    };
    Some((sign, (place, significant.trim_end_matches('0').to_owned())))
}
