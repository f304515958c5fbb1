//! Keywords that are compared only for equality.

use serde_json::Value;

use super::{Comparison, Effect, Pair, containers, keys, scalars};
use crate::keywords;

impl<'a> Comparison<'a> {
    pub(super) fn other_keywords(&mut self, pair @ [old, new]: Pair<'a>) {
        let is_compared = |keyword: &str| {
            keywords::is_annotation(keyword)
                || matches!(keyword, "anyOf" | "$defs" | "definitions")
                || scalars::is_compared(keyword)
                || containers::is_compared(keyword, pair)
        };
        for keyword in keys(pair).filter(|keyword| !is_compared(keyword)) {
            let is_independent = matches!(
                keyword,
                "not" | "allOf" | "oneOf" | "propertyNames" | "dependentRequired"
            );
            let effect = match (old.get(keyword), new.get(keyword)) {
                (Some(before), Some(after)) if before == after => {
                    // What these mean depends on other parts of the schema.
                    let reaches_out = keyword.starts_with("unevaluated") || refers(keyword, before);
                    if reaches_out && self.roots[0] != self.roots[1] {
                        self.report(
                            Effect::Breaking,
                            &format!("cannot tell whether `{keyword}` still means the same"),
                        );
                    }
                    continue;
                }
                (None, Some(_)) if is_independent => Effect::Narrower,
                (Some(_), None) if is_independent => Effect::Wider,
                _ => Effect::Breaking,
            };
            self.report_keyword(effect, keyword, pair);
        }
    }
}

fn refers(keyword: &str, content: &Value) -> bool {
    matches!(keyword, "$ref" | "$dynamicRef" | "$recursiveRef")
        || match content {
            Value::Array(items) => items.iter().any(|item| refers("", item)),
            Value::Object(members) => members.iter().any(|(key, content)| refers(key, content)),
            _ => false,
        }
}
