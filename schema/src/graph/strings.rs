//! `pattern`, and the string formats that are asserted.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use email_address::{EmailAddress, Options};
use fluent_uri::{Iri, IriRef, Uri, UriRef};
use regex::Regex;

use crate::formats::SCHEMARS_FORMATS;

/// Compiles a pattern in JSON Schema's dialect, to match in linear time.
pub(super) fn pattern(pattern: &str) -> Result<Regex, String> {
    let translated = jsonschema_regex::to_standard_regex(pattern);
    Regex::new(translated.as_deref().unwrap_or(pattern)).map_err(|error| {
        let error = error.to_string();
        let why = error.lines().last().unwrap_or_default();
        format!(
            "`{pattern}`: {} (patterns have no look-around and no backreferences)",
            why.trim_start_matches("error: ")
        )
    })
}

macro_rules! matches_whole {
    ($text:expr, $($piece:literal)+) => {{
        static GRAMMAR: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(concat!("^(?:", $($piece,)+ ")$")).expect("a valid pattern"));
        GRAMMAR.is_match($text)
    }};
}

/// The check for a format, or `None` for one that is not enforced.
pub(super) fn format(name: &str) -> Option<fn(&str) -> bool> {
    Some(match name {
        "date" => is_date,
        "time" => is_time,
        "date-time" => |text| {
            (text.split_once(['T', 't'])).is_some_and(|(date, time)| is_date(date) && is_time(time))
        },
        "duration" => is_duration,
        "email" => |text| text.is_ascii() && is_email(text),
        "idn-email" => is_email,
        "hostname" => is_hostname,
        // Not a standard format, but `#[schemars(ip)]` puts it on a plain string.
        "ip" => |text| text.parse::<IpAddr>().is_ok(),
        "ipv4" => |text| text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => |text| text.parse::<Ipv6Addr>().is_ok(),
        "uri" => |text| Uri::parse(text).is_ok(),
        "uri-reference" => |text| UriRef::parse(text).is_ok(),
        "iri" => |text| Iri::parse(text).is_ok(),
        "iri-reference" => |text| IriRef::parse(text).is_ok(),
        "uri-template" => is_uri_template,
        "uuid" => |text| fits(text, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"),
        "json-pointer" => |text| matches_whole!(text, "(/([^~/]|~[01])*)*"),
        "relative-json-pointer" => {
            |text| matches_whole!(text, "(0|[1-9][0-9]*)(#|(/([^~/]|~[01])*)*)")
        }
        "regex" => jsonschema_regex::is_valid_ecma_regex,
        // The Rust type parses these. Refusing blanks here lets repair read them as absent.
        _ if SCHEMARS_FORMATS.iter().any(|(own, _)| *own == name) => {
            |text| !matches!(text, "" | "null")
        }
        _ => return None,
    })
}

/// In the template, `0` stands for a decimal digit and `x` for a hexadecimal one.
fn fits(text: &str, template: &str) -> bool {
    let mut pairs = text.bytes().zip(template.bytes());
    text.len() == template.len()
        && pairs.all(|(byte, wanted)| match wanted {
            b'0' => byte.is_ascii_digit(),
            b'x' => byte.is_ascii_hexdigit(),
            _ => byte == wanted,
        })
}

/// The numbers in a text such as `09:30`, if it fits the template.
fn numbers<const N: usize>(text: &str, template: &str) -> Option<[i32; N]> {
    let mut numbers = text.split(['-', ':']).filter_map(|part| part.parse().ok());
    fits(text, template).then(|| std::array::from_fn(|_| numbers.next().unwrap_or_default()))
}

fn is_date(text: &str) -> bool {
    numbers(text, "0000-00-00").is_some_and(|[year, month, day]| {
        let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let days = match month {
            2 => 28 + i32::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => 0,
        };
        (1..=days).contains(&day)
    })
}

/// RFC 3339's `full-time`.
fn is_time(text: &str) -> bool {
    let (clock, zone) = text.split_at(text.find(['Z', 'z', '+', '-']).unwrap_or(0));
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    let minutes_ahead = match (zone, zone.get(1..).and_then(|n| numbers(n, "00:00"))) {
        ("Z" | "z", _) => 0,
        (_, Some([hours @ 0..24, minutes @ 0..60])) if zone.starts_with('+') => {
            hours * 60 + minutes
        }
        (_, Some([hours @ 0..24, minutes @ 0..60])) if zone.starts_with('-') => {
            -(hours * 60 + minutes)
        }
        _ => return false,
    };
    let is_clock = match numbers(clock, "00:00:00") {
        Some([0..24, 0..60, 0..60]) => true,
        // A leap second comes just before midnight in UTC.
        Some([hour @ 0..24, minute @ 0..60, 60]) => {
            (hour * 60 + minute + 1 - minutes_ahead) % (24 * 60) == 0
        }
        _ => false,
    };
    is_clock && !fraction.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit())
}

/// RFC 3339's `duration`, except that a unit may be skipped, as in ISO 8601: `PT1H2S`.
fn is_duration(text: &str) -> bool {
    !text.ends_with(['P', 'T'])
        && matches_whole!(
            text,
            "P[0-9]+W|"
            "P([0-9]+Y)?([0-9]+M)?([0-9]+D)?(T([0-9]+H)?([0-9]+M)?([0-9]+S)?)?"
        )
}

fn is_hostname(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.trim_matches('-') == label
            && (label.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

fn is_email(text: &str) -> bool {
    let parsed = EmailAddress::parse_with_options(text, Options::default().without_display_text());
    parsed.is_ok_and(|address| match address.domain().strip_prefix('[') {
        Some(literal) => match literal.trim_end_matches(']').split_once(':') {
            Some((tag, ip)) => tag.eq_ignore_ascii_case("IPv6") && ip.parse::<Ipv6Addr>().is_ok(),
            None => literal.trim_end_matches(']').parse::<Ipv4Addr>().is_ok(),
        },
        None => !address.domain().is_ascii() || is_hostname(address.domain()),
    })
}

/// RFC 6570.
fn is_uri_template(text: &str) -> bool {
    matches_whole!(
        text,
        r#"([^\x00-\x20"%<>\\^`{|}\x7F]|%[[:xdigit:]]{2}|\{[+#./;?&=,!@|]?"#
        r"([[:word:]]|%[[:xdigit:]]{2})(\.?([[:word:]]|%[[:xdigit:]]{2}))*(:[1-9][0-9]{0,3}|\*)?"
        r"(,([[:word:]]|%[[:xdigit:]]{2})(\.?([[:word:]]|%[[:xdigit:]]{2}))*(:[1-9][0-9]{0,3}|\*)?)*"
        r"\})*"
    )
}
