//! The examples of a tool.

use serde_json::Value;

/// One use of a tool: what a user asks for, and the arguments that serve it.
///
/// ```
/// # use toolrack::{Ctx, Tool, serde_json::{Value, json}};
/// let tool = Tool::new("wiki", "find_pages", "Finds pages.")
///     .input_schema(json!({ "type": "object", "properties": { "query": { "type": "string" } } }))
///     .example("Where is the holiday policy?", json!({ "query": "holiday" }))
///     .handler(|_: Ctx, _: Value| async { "Nothing." });
///
/// let example = &tool.spec().examples()[0];
/// assert_eq!(example.request(), "Where is the holiday policy?");
/// assert_eq!(example.arguments()["query"], "holiday");
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    pub(crate) request: String,
    pub(crate) arguments: Value,
}

impl Example {
    /// The request, in a user's words.
    pub fn request(&self) -> &str {
        &self.request
    }

    /// The arguments of the call, which are an object.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }
}
