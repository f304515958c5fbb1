//! The examples of a tool.
//!
//! A model sees only a tool's name, description and input schema, and some providers refuse schema
//! keywords that they do not know. So each example is published once, as a line of the description.

use serde_json::Value;
use toolrack_schema::Input;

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
    request: String,
    arguments: Value,
}

impl Example {
    pub(crate) fn new(request: &str, arguments: Value) -> Self {
        let words: Vec<_> = request.split_whitespace().collect();
        let request = words.join(" ");
        Self { request, arguments }
    }

    /// The request, in a user's words, on one line.
    pub fn request(&self) -> &str {
        &self.request
    }

    /// The arguments of the call, which are an object.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// Fails unless `input` takes the arguments as they are. `unchecked` names one that an extension
    /// has yet to add, and is checked then.
    pub(super) fn check(&self, input: &Input, unchecked: Option<&str>) -> Result<(), String> {
        let request = &self.request;
        if request.is_empty() {
            return Err("an example needs a request in a user's words".to_owned());
        }
        let mut arguments = self.arguments.clone();
        if let (Value::Object(arguments), Some(name)) = (&mut arguments, unchecked) {
            arguments.shift_remove(name);
        }
        input.check_strictly(&arguments).map_err(|problems| {
            let problems: Vec<_> = problems.iter().map(ToString::to_string).collect();
            let problems = problems.join("; ");
            format!("its example {request:?} does not fit its schema: {problems}")
        })
    }
}
