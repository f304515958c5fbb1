//! Checks the syntax of `#[arg(pattern = "...")]`.
//!
//! The names of Unicode classes are checked at startup, when the pattern is compiled.

use regex_syntax::ast::{ErrorKind, parse::Parser};
use syn::{LitStr, Result};

use crate::errors::fail;

pub fn check(pattern: LitStr) -> Result<LitStr> {
    let Err(error) = Parser::new().parse(&without_ecma_forms(&pattern.value())) else {
        return Ok(pattern);
    };
    let advice = match error.kind() {
        // Half of a surrogate pair, which the validator joins.
        ErrorKind::EscapeHexInvalid => return Ok(pattern),
        ErrorKind::UnsupportedLookAround | ErrorKind::UnsupportedBackreference => {
            "patterns run in linear time, so check this in the function"
        }
        _ => "to match a special character itself, put a backslash before it",
    };
    fail(
        pattern,
        format!("invalid `pattern`: {}; {advice}", error.kind()),
    )
}

/// JSON Schema's dialect has forms that Rust's parser refuses and the validator translates:
/// `\cJ`, `\0`, `[]`, `[^]`, and `\b` or a bare `[` inside a class. Each becomes something plain.
fn without_ecma_forms(pattern: &str) -> String {
    let mut plain = String::new();
    // Where the items of the open class begin.
    let mut class = None;
    let mut chars = pattern.chars().peekable();
    while let Some(next) = chars.next() {
        match (next, class) {
            ('\\', _) => match chars.next() {
                Some('c') if chars.next_if(char::is_ascii_alphabetic).is_some() => plain.push('\0'),
                Some('0') => plain.push('\0'),
                Some('b') if class.is_some() => plain.push('\x08'),
                escaped => plain.extend([Some('\\'), escaped].into_iter().flatten()),
            },
            ('[', Some(_)) => plain.push_str(r"\["),
            ('[', None) => {
                plain.push('[');
                plain.extend(chars.next_if_eq(&'^'));
                class = Some(plain.len());
            }
            (']', Some(start)) => {
                plain.push_str(if plain.len() == start { "x]" } else { "]" });
                class = None;
            }
            _ => plain.push(next),
        }
    }
    plain
}
