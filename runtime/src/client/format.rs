use serde_json::{Value, json};

/// An API for models, which takes its `tools` in a shape of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolFormat {
    /// Anthropic's Messages API.
    Anthropic,
    /// OpenAI's Chat Completions API, and the many that copy it.
    OpenAiChat,
    /// OpenAI's Responses API.
    OpenAiResponses,
}

impl ToolFormat {
    /// Converts an item of `tools/list`.
    pub(super) fn convert(self, tool: &Value) -> Value {
        let name = name_for_model(tool["name"].as_str().unwrap_or_default());
        let description = tool["description"].as_str().unwrap_or_default();
        let schema = &tool["inputSchema"];
        match self {
            Self::Anthropic => {
                json!({ "name": name, "description": description, "input_schema": schema })
            }
            Self::OpenAiChat => json!({
                "type": "function",
                "function": { "name": name, "description": description, "parameters": schema },
            }),
            // Strict mode is this API's default, and takes only a part of JSON Schema.
            Self::OpenAiResponses => json!({
                "type": "function",
                "name": name,
                "description": description,
                "parameters": schema,
                "strict": false,
            }),
        }
    }
}

/// The name under which a model knows a tool. MCP allows a `.`, and none of these APIs does. No
/// other tool has that name, since the catalog refuses two that differ only in `.`, `-` and `_`.
pub(super) fn name_for_model(name: &str) -> String {
    name.replace('.', "-")
}

/// Whether an item of `tools/list` is for the model, and not only for an app.
pub(super) fn is_for_model(tool: &Value) -> bool {
    let visibility = tool["_meta"]["ui"]["visibility"].as_array();
    visibility.is_none_or(|shown_to| shown_to.iter().any(|who| who == "model"))
}
