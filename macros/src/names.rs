//! The rules for names, and conversions between their cases.

use syn::{LitStr, Result};

use crate::errors::fail;

/// Checks the name of a tool, prompt, resource or domain. A domain's is safe as the segment of a
/// route. The runtime applies the same rule.
pub fn check(noun: &str, name: &LitStr) -> Result<()> {
    let (punctuation, listed) = match noun {
        "tool" | "event" => ("_-.", "`_`, `-` or `.`"),
        "resource" => ("_-. ", "`_`, `-`, `.` or spaces"),
        _ => ("_-", "`_` or `-`"),
    };
    let text = name.value();
    let stray = text
        .chars()
        .find(|c| !c.is_ascii_alphanumeric() && !punctuation.contains(*c));
    let problem = match stray {
        Some(stray) => format!("cannot contain {stray:?}"),
        None if !text.starts_with(|c: char| c.is_ascii_alphabetic()) => {
            "must start with a letter".to_owned()
        }
        None if text.len() > 64 => format!("has {} characters, and 64 is the most", text.len()),
        None => return Ok(()),
    };
    fail(
        name,
        format!(
            "this {noun}'s name {problem}; write `name = \"...\"` with a letter, then letters, digits, {listed}"
        ),
    )
}

/// A valid name as part of an identifier. Two names give the same one if they count as duplicates:
/// some clients turn `-` into `_`, and a tool's `.` too.
pub fn identifier(noun: &str, name: &str) -> String {
    let dot = if noun == "tool" { "_" } else { "__dot__" };
    name.replace('-', "_")
        .replace('.', dot)
        .replace(' ', "__space__")
}

/// `HTTPTools` becomes `http_tools`.
pub fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut snake = String::new();
    for (index, letter) in letters.iter().enumerate() {
        if index > 0 && letter.is_uppercase() && letters[index - 1] != '_' {
            let starts_word = letters
                .get(index + 1)
                .is_some_and(|next| next.is_lowercase());
            if starts_word || !letters[index - 1].is_uppercase() {
                snake.push('_');
            }
        }
        snake.extend(letter.to_lowercase());
    }
    snake
}

/// `order_book` and `order-book` become `OrderBook`.
pub fn pascal_case(name: &str) -> String {
    let mut pascal = String::new();
    for word in name.split(['_', '-']) {
        let mut letters = word.chars();
        pascal.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        pascal.extend(letters);
    }
    pascal
}

/// A `token` of RFC 9110, section 5.6.2.
pub fn is_http_token(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
}
