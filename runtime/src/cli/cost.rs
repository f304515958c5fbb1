//! How much of a model's context the tools take, in characters of compact JSON.

use serde_json::Value;
use toolrack_core::Spec;

/// A tool's item in `tools/list`.
pub(super) fn of_tool(tool: &Spec) -> usize {
    Value::from(tool.list_item()).to_string().chars().count()
}

/// The array of these tools, with its brackets and commas.
pub(super) fn of_list(tools: &[Spec]) -> usize {
    let commas = tools.len().saturating_sub(1);
    tools.iter().map(of_tool).sum::<usize>() + commas + "[]".len()
}
