//! Limits the work of a walk over a value to a multiple of the value's size. Unions and references
//! could otherwise make it exponential.

use serde_json::Value;

/// The work that a walk may still do. A walk that runs out leaves the rest of the value alone.
pub(crate) struct WorkBudget(usize);

impl WorkBudget {
    pub fn for_value(value: &Value) -> Self {
        Self(100_000 + 8 * weight(value))
    }

    pub fn spend(&mut self, amount: usize) -> bool {
        self.0 = self.0.saturating_sub(amount);
        self.0 > 0
    }

    /// Pays for copying, parsing or validating the whole of a value.
    pub fn spend_on(&mut self, value: &Value) -> bool {
        self.0 > 0 && self.spend(weight(value))
    }
}

/// The size of a value. A string counts as much as the list that it could be parsed into.
fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 2,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(members) => members
            .iter()
            .map(|(key, v)| key.len() / 2 + weight(v))
            .sum(),
        _ => 0,
    }
}
