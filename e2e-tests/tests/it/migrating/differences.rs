//! The guide's differences, each as a function that takes rmcp's reply one step towards the port's.
//! A function copies from the port's reply only what the guide leaves open, such as wording.

use serde_json::{Value, json};
use toolrack_e2e_tests::{MODERN, text_of};

use super::requests::Case;

pub struct Exchange<'a> {
    pub revision: &'a str,
    pub case: &'a Case,
    /// The port's reply.
    pub port: &'a Value,
}

type Apply = fn(&Exchange, &mut Value);

/// They apply in this order, so those that replace a whole result come before those that add to any.
pub const DIFFERENCES: [(&str, Apply); 20] = [
    ("Invalid arguments", invalid_arguments),
    ("Stricter checks", stricter_checks),
    ("Repair", repair),
    ("Panics", panics),
    ("Protocol errors", protocol_errors),
    ("Capabilities", capabilities),
    ("Order", order),
    ("Titles", titles),
    ("Implied annotations", implied_annotations),
    ("Media types", media_types),
    ("Wrapped data", wrapped_data),
    ("More output schemas", more_output_schemas),
    ("Portable schemas", portable_schemas),
    ("Success", success),
    ("Error details", error_details),
    ("Structured errors", structured_errors),
    ("Old clients", old_clients),
    ("Prompt descriptions", prompt_descriptions),
    ("Cache hints", cache_hints),
    ("Server info", server_info),
];

const LISTS: [&str; 4] = ["tools", "prompts", "resources", "resourceTemplates"];
const ERROR_KEY: &str = "toolrack/error";

impl Exchange<'_> {
    fn provokes(&self, difference: &str) -> bool {
        self.case.provokes == Some(difference)
    }

    fn has_structured_content(&self) -> bool {
        self.revision >= "2025-06-18"
    }

    fn set_result(&self, reply: &mut Value, mut result: Value) {
        if self.revision == MODERN {
            result["resultType"] = json!("complete");
        }
        *reply = json!({ "jsonrpc": "2.0", "id": reply["id"], "result": result });
    }

    /// The port's text, which must start with this code, and the same in fields.
    fn error_with(&self, code: &str) -> (String, Value) {
        let message = text_of(self.port).trim_start_matches(&format!("{code}: "));
        (
            format!("{code}: {message}"),
            json!({ ERROR_KEY: { "code": code, "message": message } }),
        )
    }

    /// A tool fails with a result, and a prompt or a resource with a JSON-RPC error.
    fn set_failure(&self, reply: &mut Value, code: &str) {
        let (text, fields) = self.error_with(code);
        if self.case.method == "tools/call" {
            self.set_result(
                reply,
                json!({ "content": [text_block(text)], "isError": true, "_meta": fields }),
            );
        } else {
            set_error(
                reply,
                json!({ "code": -32602, "message": text, "data": fields }),
            );
        }
    }
}

fn set_error(reply: &mut Value, error: Value) {
    *reply = json!({ "jsonrpc": "2.0", "id": reply["id"], "error": error });
}

fn text_block(text: impl ToString) -> Value {
    json!({ "type": "text", "text": text.to_string() })
}

fn has_failed(reply: &Value) -> bool {
    reply.get("error").is_some() || reply["result"]["isError"] == true
}

/// Takes a key out of the result, if there is one.
fn remove(reply: &mut Value, key: &str) -> Option<Value> {
    reply.get_mut("result")?.as_object_mut()?.remove(key)
}

/// The entries of this list, and none if the reply is to another request.
fn entries<'a>(reply: &'a mut Value, list: &str) -> &'a mut [Value] {
    let entries = reply
        .get_mut("result")
        .and_then(|result| result.get_mut(list)?.as_array_mut());
    entries.map(Vec::as_mut_slice).unwrap_or_default()
}

fn invalid_arguments(exchange: &Exchange, reply: &mut Value) {
    if exchange.provokes("Invalid arguments") && has_failed(reply) {
        exchange.set_failure(reply, "INVALID_ARGUMENTS");
    }
}

fn stricter_checks(exchange: &Exchange, reply: &mut Value) {
    if !exchange.provokes("Stricter checks") || has_failed(reply) {
        return;
    }
    if exchange.case.params.get("cursor").is_some() {
        set_error(
            reply,
            json!({ "code": -32602, "message": "Unknown cursor." }),
        );
    } else {
        exchange.set_failure(reply, "INVALID_ARGUMENTS");
    }
}

/// The function runs as if the request had been right.
fn repair(exchange: &Exchange, reply: &mut Value) {
    if !exchange.provokes("Repair") {
        return;
    }
    match exchange.case.params["name"].as_str().unwrap() {
        "get_ticket" => exchange.set_result(
            reply,
            json!({ "content": [text_block("The kettle leaks")] }),
        ),
        "export_board" => set_error(
            reply,
            json!({ "code": -32603, "message": "The archive is offline." }),
        ),
        _ => {
            reply["result"]["messages"][0]["content"] =
                text_block("How urgent is \"Leak\"? Be brief.")
        }
    }
}

fn panics(exchange: &Exchange, reply: &mut Value) {
    if exchange.provokes("Panics") && reply["error"]["code"] == -32603 {
        exchange.set_failure(reply, "INTERNAL_ERROR");
    }
}

fn protocol_errors(exchange: &Exchange, reply: &mut Value) {
    if exchange.provokes("Protocol errors") {
        let mut error =
            json!({ "code": reply["error"]["code"], "message": text_of(exchange.port) });
        if let Some(uri) = exchange.case.params.get("uri") {
            error["data"] = json!({ "uri": uri });
        }
        set_error(reply, error);
    }
}

fn capabilities(exchange: &Exchange, reply: &mut Value) {
    if let Some(capabilities) = reply.pointer_mut("/result/capabilities") {
        capabilities["logging"] = json!({});
        capabilities["completions"] = json!({});
    }
    if exchange.provokes("Capabilities") && reply["error"]["code"] == -32601 {
        exchange.set_result(
            reply,
            json!({ "completion": { "values": [], "total": 0, "hasMore": false } }),
        );
    }
}

fn order(_: &Exchange, reply: &mut Value) {
    for list in LISTS {
        entries(reply, list).sort_by_key(|entry| entry["name"].to_string());
    }
    entries(reply, "supportedVersions").reverse();
}

fn titles(_: &Exchange, reply: &mut Value) {
    for list in LISTS {
        for entry in entries(reply, list) {
            let words = entry["name"].as_str().unwrap().split('_');
            let words: Vec<_> = words
                .map(|word| word[..1].to_uppercase() + &word[1..])
                .collect();
            entry["title"] = entry["annotations"]["title"]
                .as_str()
                .unwrap_or(&words.join(" "))
                .into();
            if list == "tools" {
                entry["annotations"]["title"] = entry["title"].clone();
            }
        }
    }
}

fn implied_annotations(_: &Exchange, reply: &mut Value) {
    for tool in entries(reply, "tools") {
        let hints = &mut tool["annotations"];
        if hints.get("readOnlyHint") == Some(&json!(true)) {
            hints["destructiveHint"] = json!(false);
            hints["idempotentHint"] = json!(true);
        } else if hints.get("destructiveHint").is_some() {
            hints["readOnlyHint"] = json!(false);
        }
    }
}

fn media_types(_: &Exchange, reply: &mut Value) {
    for template in entries(reply, "resourceTemplates") {
        template["mimeType"] = json!("text/plain");
    }
}

fn wrapped_data(exchange: &Exchange, reply: &mut Value) {
    if exchange.case.params["name"] == "list_labels" {
        let wrapped = json!({ "result": serde_json::from_str::<Value>(text_of(reply)).unwrap() });
        reply["result"]["content"] = json!([text_block(&wrapped)]);
        reply["result"]["structuredContent"] = wrapped;
    }
}

fn more_output_schemas(_: &Exchange, reply: &mut Value) {
    for tool in entries(reply, "tools") {
        let returns_json = ["assign_ticket", "list_labels", "tickets.search"]
            .contains(&tool["name"].as_str().unwrap());
        if returns_json && tool.get("outputSchema").is_none() {
            tool["outputSchema"] = json!({});
        }
    }
}

/// `contract check` compares what the schemas mean, in a test of its own.
fn portable_schemas(exchange: &Exchange, reply: &mut Value) {
    for (index, tool) in entries(reply, "tools").iter_mut().enumerate() {
        for key in ["inputSchema", "outputSchema"] {
            let rewritten = exchange.port["result"]["tools"][index].get(key);
            if let (Some(schema), Some(rewritten)) = (tool.get_mut(key), rewritten) {
                *schema = rewritten.clone();
            }
        }
    }
}

fn success(_: &Exchange, reply: &mut Value) {
    if !has_failed(reply) {
        remove(reply, "isError");
    }
}

fn error_details(exchange: &Exchange, reply: &mut Value) {
    if reply.pointer("/result/isError") == Some(&json!(true)) {
        let code = &exchange.port["result"]["_meta"][ERROR_KEY]["code"];
        if reply["result"].get("_meta").is_none() {
            reply["result"]["_meta"] =
                json!({ ERROR_KEY: { "code": code, "message": text_of(reply) } });
        }
    }
}

fn structured_errors(_: &Exchange, reply: &mut Value) {
    if has_failed(reply)
        && let Some(data) = remove(reply, "structuredContent")
    {
        reply["result"]["_meta"][ERROR_KEY]["details"] = data;
    }
}

fn old_clients(exchange: &Exchange, reply: &mut Value) {
    if exchange.has_structured_content() {
        return;
    }
    for tool in entries(reply, "tools") {
        tool.as_object_mut().unwrap().remove("outputSchema");
    }
    if let Some(data) = remove(reply, "structuredContent") {
        let content = reply["result"]["content"].as_array_mut().unwrap();
        if !content.contains(&text_block(&data)) {
            content.push(text_block(&data));
        }
    }
}

fn prompt_descriptions(_: &Exchange, reply: &mut Value) {
    if let Some(description) = reply.pointer_mut("/result/description") {
        *description = json!("Asks how urgent a ticket is.");
    }
}

fn cache_hints(exchange: &Exchange, reply: &mut Value) {
    if exchange.case.method != "resources/read" && reply.pointer("/result/ttlMs").is_some() {
        reply["result"]["ttlMs"] = json!(60_000);
        reply["result"]["cacheScope"] = json!("private");
    }
}

fn server_info(exchange: &Exchange, reply: &mut Value) {
    if exchange.revision == MODERN
        && let Some(result) = reply.get_mut("result")
    {
        result["_meta"]["io.modelcontextprotocol/serverInfo"] =
            json!({ "name": "tracker", "version": "1.2.0" });
    }
}
