//! Numbers as they are written in decimal, for arithmetic that a float would round.

use std::cmp::Ordering;

use serde_json::Number;

/// The number `digits` × 10^`exponent`, with a sign.
pub(crate) struct Decimal {
    /// How the number compares with zero.
    sign: Ordering,
    /// Without leading or trailing zeros, and so empty for zero.
    digits: String,
    exponent: i64,
}

impl Decimal {
    /// Reads a number such as `-12.50` or `1e3`.
    pub fn parse(text: &str) -> Option<Self> {
        let (sign, unsigned) = match text.strip_prefix('-') {
            Some(unsigned) => (Ordering::Less, unsigned),
            None => (Ordering::Greater, text),
        };
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let trailing_zeros = all.len() - all.trim_end_matches('0').len();
        let exponent = i64::checked_add(
            exponent.parse().ok()?,
            trailing_zeros as i64 - fraction.len() as i64,
        )?;
        let digits = all.trim_matches('0').to_owned();
        let sign = if digits.is_empty() {
            Ordering::Equal
        } else {
            sign
        };
        Some(Self {
            sign,
            digits,
            exponent,
        })
    }

    /// The number as an integer, if it is whole and fits.
    pub fn as_integer(&self) -> Option<i128> {
        if self.sign.is_eq() {
            return Some(0);
        }
        let scale = 10_i128.checked_pow(self.exponent.try_into().ok()?)?;
        scale.checked_mul(self.digits.parse::<i128>().ok()? * self.sign as i128)
    }

    /// Orders numbers of one sign: by the place of the first digit, and then by the digits.
    fn magnitude(&self) -> (i128, &str) {
        (
            i128::from(self.exponent) + self.digits.len() as i128,
            &self.digits,
        )
    }
}

/// Compares two numbers exactly. `None` if either text is not a decimal number.
pub(crate) fn order(left: &str, right: &str) -> Option<Ordering> {
    let left = Decimal::parse(left)?;
    let right = Decimal::parse(right)?;
    Some(left.sign.cmp(&right.sign).then_with(|| match left.sign {
        Ordering::Less => right.magnitude().cmp(&left.magnitude()),
        Ordering::Equal => Ordering::Equal,
        Ordering::Greater => left.magnitude().cmp(&right.magnitude()),
    }))
}

/// Works on the decimals that the numbers are written as: in binary, 0.3 is no multiple of 0.1.
pub(crate) fn is_multiple(number: &Number, of: &Number) -> bool {
    let (digits, exponent) = digits_and_exponent(number);
    let (divisor, its_exponent) = digits_and_exponent(of);
    match u32::try_from(exponent - its_exponent) {
        // A divisor of 64 bits has no more twos or fives than that to cancel.
        Ok(zeros) => (0..zeros.min(64)).fold(digits % divisor, |rest, _| rest * 10 % divisor) == 0,
        Err(_) => (10_u128.checked_pow(exponent.abs_diff(its_exponent)))
            .and_then(|scale| scale.checked_mul(divisor))
            .map_or(digits == 0, |divisor| digits % divisor == 0),
    }
}

/// The magnitude, as digits times a power of ten.
fn digits_and_exponent(number: &Number) -> (u128, i32) {
    let text = match number.as_i128() {
        Some(integer) => integer.to_string(),
        None => format!("{:e}", number.as_f64().unwrap_or_default()),
    };
    let decimal = Decimal::parse(&text).expect("a finite number");
    let digits = format!("0{}", decimal.digits).parse();
    (digits.expect("at most 128 bits"), decimal.exponent as i32)
}
