//! What both servers are sent, in order.

use serde_json::{Value, json};

pub struct Case {
    pub method: &'static str,
    pub params: Value,
    /// A difference that is allowed only for the requests that name it, and must occur for those.
    pub provokes: Option<&'static str>,
}

impl Case {
    fn provoking(self, difference: &'static str) -> Self {
        Self {
            provokes: Some(difference),
            ..self
        }
    }
}

pub fn case(method: &'static str, params: Value) -> Case {
    Case {
        method,
        params,
        provokes: None,
    }
}

fn call(name: &str, arguments: Value) -> Case {
    case(
        "tools/call",
        json!({ "name": name, "arguments": arguments }),
    )
}

fn prompt(name: &str, arguments: Value) -> Case {
    case(
        "prompts/get",
        json!({ "name": name, "arguments": arguments }),
    )
}

fn read(uri: &str) -> Case {
    case("resources/read", json!({ "uri": uri }))
}

pub fn all() -> Vec<Case> {
    let ada = json!({ "login": "ada", "team": "tea" });
    let whole = json!({ "title": "The lid sticks", "priority": "high", "labels": ["lid"], "assignee": ada });
    let completion = json!({ "ref": { "type": "ref/prompt", "name": "triage" }, "argument": { "name": "tone", "value": "" } });
    vec![
        case("tools/list", json!({})),
        case("prompts/list", json!({})),
        case("resources/list", json!({})),
        case("resources/templates/list", json!({})),
        // These succeed.
        call("create_ticket", whole),
        call(
            "create_ticket",
            json!({ "title": "The \"Größe\" dial\n🫖" }),
        ),
        call(
            "create_ticket",
            json!({ "title": "3", "priority": null, "assignee": { "login": "bo", "team": null } }),
        ),
        call("get_ticket", json!({ "id": 3 })),
        call("tickets.search", json!({ "query": "The" })),
        call("tickets.search", json!({ "query": "The", "maxResults": 1 })),
        call("assign_ticket", json!({ "id": 1, "to": ada })),
        call("close_ticket", json!({ "id": 2 })),
        call("delete_ticket", json!({ "id": 4 })),
        call("divide_tickets", json!({ "people": 3 })),
        call("list_labels", json!({})),
        call("draw_chart", json!({ "unused": true })),
        case("tools/call", json!({ "name": "draw_chart" })),
        prompt("triage", json!({ "title": "Leak" })),
        prompt("triage", json!({ "title": "Leak", "tone": "kind" })),
        read("tracker://board"),
        read("tracker://chart"),
        read("tracker://tickets/1"),
        // The tracker's own code refuses these.
        call("create_ticket", json!({ "title": "" })),
        call("get_ticket", json!({ "id": 99 })),
        call("close_ticket", json!({ "id": 2 })),
        call("assign_ticket", json!({ "id": 1, "to": ada })),
        call("assign_ticket", json!({ "id": 2, "to": ada })),
        call("delete_ticket", json!({ "id": 4 })),
        call("export_board", json!({})),
        prompt("triage", json!({ "title": "" })),
        read("tracker://tickets/99"),
        // The frameworks answer these themselves.
        call("divide_tickets", json!({ "people": 0 })).provoking("Panics"),
        call("create_ticket", json!({})).provoking("Invalid arguments"),
        call(
            "create_ticket",
            json!({ "title": "A", "priority": "urgent" }),
        )
        .provoking("Invalid arguments"),
        call("assign_ticket", json!({ "id": 3, "to": { "login": 7 } }))
            .provoking("Invalid arguments"),
        prompt("triage", json!({})).provoking("Invalid arguments"),
        read("tracker://tickets/first").provoking("Invalid arguments"),
        call("get_ticket", json!({ "id": 1, "verbose": true })).provoking("Stricter checks"),
        call(
            "tickets.search",
            json!({ "query": "The", "maxResults": 51 }),
        )
        .provoking("Stricter checks"),
        prompt("triage", json!({ "title": "Leak", "mood": "calm" })).provoking("Stricter checks"),
        case("resources/list", json!({ "cursor": "2" })).provoking("Stricter checks"),
        call("get_ticket", json!({ "id": "1" })).provoking("Repair"),
        call("export_board", Value::Null).provoking("Repair"),
        prompt("triage", json!({ "title": "Leak", "tone": "" })).provoking("Repair"),
        call("reopen_ticket", json!({})).provoking("Protocol errors"),
        call("draw_chart", json!([])).provoking("Protocol errors"),
        prompt("estimate", json!({})).provoking("Protocol errors"),
        read("tracker://people").provoking("Protocol errors"),
        case("tools/list", json!({ "cursor": "2" })).provoking("Protocol errors"),
        case("tickets/list", json!({})).provoking("Protocol errors"),
        case("completion/complete", completion).provoking("Capabilities"),
        // The failures have left both servers in the same state.
        read("tracker://board"),
    ]
}
