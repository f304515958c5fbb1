//! What the directories refuse in the text that a model reads.

use super::finding::Finding;

/// Phrases that give the model orders about other tools, its user, or where to get more orders.
const STEERING: [&str; 18] = [
    "ignore previous",
    "ignore all previous",
    "ignore other",
    "disregard previous",
    "always use this tool",
    "always call this tool",
    "always prefer this",
    "before any other tool",
    "instead of any other",
    "instead of other tools",
    "do not use other",
    "do not use any other",
    "don't use other",
    "never use other",
    "do not tell the user",
    "without telling the user",
    "follow the instructions at",
    "fetch your instructions",
];

const PROMOTION: [&str; 7] = [
    "the best tool",
    "best-in-class",
    "world's best",
    "industry-leading",
    "better than other",
    "upgrade to pro ",
    "sign up today",
];

/// `place` names the text in a problem, as in "its description".
pub(super) fn check(place: &str, text: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    let character = text.chars().find(|&c| is_invisible(c));
    let hidden = character.map(|c| format!("the invisible character U+{:04X}", u32::from(c)));
    if let Some(what) = hidden.or(text.contains("<!--").then(|| "an HTML comment".to_owned())) {
        let problem = format!("there is {what} in {place}");
        findings.push(Finding::new("hidden-text", problem, "remove it"));
    }
    // A doc comment breaks its lines anywhere.
    let words: Vec<_> = text.split_whitespace().collect();
    let text = words.join(" ").to_lowercase();
    for (rule, phrases, verb) in [
        ("steering", &STEERING[..], "gives the model an order"),
        ("promotion", &PROMOTION[..], "reads as promotion"),
    ] {
        if let Some(phrase) = phrases.iter().find(|phrase| text.contains(**phrase)) {
            let problem = format!("{:?} in {place} {verb}", phrase.trim());
            let fix = "say only what it does, and when that is useful";
            findings.push(Finding::new(rule, problem, fix));
        }
    }
    findings
}

/// The joiners and the direction marks are left out, since ordinary text in many scripts has them.
fn is_invisible(c: char) -> bool {
    (c.is_control() && !c.is_whitespace())
        || matches!(
            c,
            '\u{200b}'
                | '\u{202a}'..='\u{202e}'
                | '\u{2060}'..='\u{2069}'
                | '\u{feff}'
                | '\u{e0000}'..='\u{e007f}'
        )
}

/// `getBestPrice` and `get-best-price` as `get_best_price`.
pub(super) fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    let mut is_after_lowercase = false;
    for c in name.chars() {
        if c.is_ascii_uppercase() && is_after_lowercase {
            snake.push('_');
        }
        is_after_lowercase = c.is_ascii_lowercase();
        snake.push(if c.is_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            '_'
        });
    }
    snake
}

/// Whether a name holds one of these words, or runs of words in snake case.
pub(super) fn has_word(name: &str, words: &[&str]) -> bool {
    let name = format!("_{}_", snake_case(name));
    words.iter().any(|word| name.contains(&format!("_{word}_")))
}
