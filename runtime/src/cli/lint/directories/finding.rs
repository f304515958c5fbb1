//! A broken rule, before it is known whose problem it is.

pub(super) struct Finding {
    pub rule: &'static str,
    pub problem: String,
    pub fix: String,
}

impl Finding {
    pub fn new(rule: &'static str, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            rule,
            problem: problem.into(),
            fix: fix.into(),
        }
    }
}
