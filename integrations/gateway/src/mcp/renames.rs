//! Puts the names that tools are served under where an upstream names its own tools: in an app's
//! page, and in the handles of a Toolrack server.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use super::capabilities::APP_MIME_TYPE;

/// How the notice starts that ends a part of a long result.
const CUT_NOTICE: &str = "[Cut to fit; ";

/// The served name of each tool that has another upstream.
#[derive(Default)]
pub(super) struct Renames(BTreeMap<String, String>);

impl Renames {
    pub fn add(&mut self, own_name: &str, served_name: &str) {
        if own_name != served_name {
            self.0.insert(own_name.to_owned(), served_name.to_owned());
        }
    }

    /// For the result of `resources/read`.
    pub fn apply_to_pages(&self, result: &mut Map<String, Value>) {
        let contents = result.get_mut("contents").and_then(Value::as_array_mut);
        for page in contents.into_iter().flatten() {
            let mime_type = page["mimeType"].as_str().unwrap_or_default();
            if self.0.is_empty() || mime_type.replace(' ', "") != APP_MIME_TYPE {
                continue;
            }
            if let Some(Value::String(html)) = page.get_mut("text") {
                *html = self.with_script(html);
            } else if let Some(Value::String(blob)) = page.get_mut("blob")
                && let Ok(Ok(html)) = BASE64_STANDARD.decode(&blob).map(String::from_utf8)
            {
                *blob = BASE64_STANDARD.encode(self.with_script(&html));
            }
        }
    }

    /// Browsers ignore the page's own doctype, and merge its `html` and `head` elements into those
    /// that are opened here.
    fn with_script(&self, page: &str) -> String {
        let script = include_str!("rename_tools.js");
        let names = json!(Vec::from_iter(&self.0)).to_string();
        let names = names.replace('<', "\\u003c");
        let page = page.trim_start_matches('\u{feff}');
        format!(
            "<!doctype html><meta charset=\"utf-8\"><script>\n{script}toolrackRenameTools(new Map({names}));\n</script>\n{page}"
        )
    }

    /// For the result of the tool that the upstream calls `tool`. Only the sentences that a Toolrack
    /// server writes itself are changed, and never a tool's own text.
    pub fn apply_to_handles(&self, tool: &str, result: &mut Map<String, Value>) {
        let has_tasks = self.0.contains_key("get_task_result");
        let blocks = result.get_mut("content").and_then(Value::as_array_mut);
        let last = blocks.and_then(|blocks| blocks.last_mut()?.get_mut("text"));
        let Some(Value::String(text)) = last else {
            return;
        };
        if text.starts_with(CUT_NOTICE)
            && let Some(served) = self.0.get("read_result")
        {
            *text = text.replace("call read_result with", &format!("call {served} with"));
        } else if has_tasks && tool == "cancel_task" {
            *text = self.in_backticks(text);
        } else if has_tasks
            && text.starts_with(r#"{"task_id":"#)
            && let Ok(mut handle) = serde_json::from_str::<Value>(text)
            && let Some(Value::String(next_step)) = handle.get_mut("next_step")
            && next_step.contains("`get_task_result`")
        {
            *next_step = self.in_backticks(next_step);
            *text = handle.to_string();
            if let Some(data) = result.get_mut("structuredContent") {
                *data = handle;
            }
        }
    }

    fn in_backticks(&self, text: &str) -> String {
        let pieces = text.split('`').map(|piece| match self.0.get(piece) {
            Some(served) => served,
            None => piece,
        });
        Vec::from_iter(pieces).join("`")
    }
}
