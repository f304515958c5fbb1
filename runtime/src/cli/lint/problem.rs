//! One finding of `lint`.

use toolrack_core::Spec;

pub(super) struct Problem {
    /// A paragraph with its place, its rule and its fix.
    pub text: String,
    /// Whether the author's own code can excuse it with `allow`.
    pub can_be_allowed: bool,
}

impl Problem {
    /// A problem of something that is written in no one place, such as a domain or the server.
    pub fn new(rule: &str, subject: &str, problem: &str, fix: &str) -> Self {
        Self {
            text: format!("[{rule}] {subject}: {problem}\n  fix: {fix}\n\n"),
            can_be_allowed: false,
        }
    }

    pub fn of_function(rule: &str, spec: &Spec, problem: &str, fix: &str) -> Self {
        let subject = format!("{} `{}`", spec.primitive().noun(), spec.name());
        if spec.is_built_in() {
            return Self::new(rule, &format!("built-in {subject}"), problem, fix);
        }
        let mut found = Self::new(rule, &subject, problem, fix);
        found
            .text
            .insert_str(0, &format!("{}: ", spec.notes.source));
        found
    }
}
