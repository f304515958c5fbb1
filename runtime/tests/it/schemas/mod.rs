//! What is published.

mod mistakes;
pub mod types;

use std::{env, fs, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolrack::{Server, prelude::*, testing::TestClient};

use self::types::{Colour, Internal, Metres, client};

async fn tool(client: &TestClient, name: &str) -> Value {
    let mut tools = client.tools().await.into_iter();
    tools.find(|tool| tool["name"] == name).unwrap()
}

async fn input_of(name: &str) -> Value {
    tool(&client().await, name).await["inputSchema"]["properties"]["value"].take()
}

async fn output_of(name: &str) -> Value {
    tool(&client().await, name).await["outputSchema"].take()
}

/// Every schema in a schema, found without the runtime's help.
fn subschemas(schema: &Value) -> Vec<&Value> {
    let named = ["properties", "patternProperties", "$defs"].map(|key| schema[key].as_object());
    let listed = ["anyOf", "oneOf", "allOf", "prefixItems"].map(|key| schema[key].as_array());
    let single = ["items", "additionalProperties"].map(|key| schema.get(key));
    let children = (named.into_iter().flatten().flat_map(Map::values))
        .chain(listed.into_iter().flatten().flatten())
        .chain(
            single
                .into_iter()
                .flatten()
                .filter(|child| **child != false),
        );
    children.flat_map(subschemas).chain([schema]).collect()
}

#[tokio::test]
async fn published_schemas_match_the_snapshot() {
    let mut text = String::new();
    for tool in client().await.tools().await {
        let (name, input, output) = (&tool["name"], &tool["inputSchema"], &tool["outputSchema"]);
        text += &format!(
            "{}\n  in  {input}\n  out {output}\n",
            name.as_str().unwrap()
        );
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/schemas/published.snap");
    if env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    let saved = fs::read_to_string(path).unwrap();
    for (now, saved) in text.lines().zip(saved.lines()) {
        assert_eq!(now, saved, "if this is meant, run with UPDATE_SNAPSHOTS=1");
    }
    assert_eq!(text.lines().count(), saved.lines().count());
}

#[tokio::test]
async fn no_schema_holds_what_clients_trip_on() {
    let recursive = ["tree", "forest", "expression", "maze", "namesakes"];
    for tool in client().await.tools().await {
        let name = tool["name"].as_str().unwrap();
        for root in [&tool["inputSchema"], &tool["outputSchema"]] {
            assert_eq!(root["type"], "object", "{name}");
            for schema in subschemas(root) {
                assert!(schema.is_object(), "{name}: {schema}");
                for banned in ["$schema", "nullable", "const"] {
                    assert!(schema.get(banned).is_none(), "{name}: {schema}");
                }
                let may_refer = recursive.contains(&&name["echo_".len()..]);
                assert!(
                    may_refer || schema.get("$ref").is_none(),
                    "{name}: {schema}"
                );
                assert!(
                    schema["type"] != "array" || schema["items"].is_object(),
                    "{name}"
                );
                let format = schema["format"].as_str().unwrap_or("date");
                assert!(
                    ["date", "date-time", "duration", "uuid"].contains(&format),
                    "{name}"
                );
            }
        }
        let input = &tool["inputSchema"];
        assert!(jsonschema::draft7::meta::is_valid(input), "{name}");
        assert!(jsonschema::draft202012::meta::is_valid(input), "{name}");
        for schema in subschemas(input) {
            assert!(
                !schema["type"].is_array() && schema["type"] != "null",
                "{name}: {schema}"
            );
            assert!(schema.get("unevaluatedProperties").is_none(), "{name}");
        }
    }
}

#[tokio::test]
async fn an_option_has_one_type_going_in_and_keeps_null_going_out() {
    let tool = tool(&client().await, "echo_option").await;
    let value = json!({"type": "integer", "minimum": 0, "maximum": u32::MAX});
    assert_eq!(
        tool["inputSchema"],
        json!({"type": "object", "properties": {"value": value}, "additionalProperties": false})
    );
    let result = &tool["outputSchema"]["properties"]["result"];
    assert_eq!(result["type"], json!(["integer", "null"]));
}

#[tokio::test]
async fn a_free_form_value_is_an_empty_schema() {
    assert_eq!(input_of("echo_free_form").await, json!({}));
    assert_eq!(
        input_of("echo_free_form_map").await["additionalProperties"],
        json!({})
    );
}

#[tokio::test]
async fn the_docs_of_unit_variants_move_into_the_description() {
    let docs = "- `red`: Stop, at once.\n- `green`: Go.";
    let colour = input_of("echo_colour").await;
    assert_eq!(colour["description"], format!("A colour.\n\n{docs}"));
    assert_eq!(colour["type"], "string");
    assert_eq!(colour["enum"], json!(["amber", "red", "green"]));
    let field = &input_of("echo_filter").await["properties"]["colour"];
    assert_eq!(field["description"], format!("Only this colour.\n\n{docs}"));
}

#[tokio::test]
async fn a_tuple_means_the_same_to_both_drafts() {
    let pair = json!({"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2});
    assert_eq!(input_of("echo_pair").await, pair);
    let tuple = input_of("echo_tuple").await;
    let (good, bad) = (
        json!(["a", 1, {"size": 2}]),
        json!(["a", true, {"size": 2}]),
    );
    for is_valid in [
        jsonschema::draft7::is_valid,
        jsonschema::draft202012::is_valid,
    ] {
        assert!(is_valid(&tuple, &good) && !is_valid(&tuple, &bad));
    }
}

#[tokio::test]
async fn names_and_defaults_that_look_like_keywords_are_left_alone() {
    let properties = input_of("echo_keywords").await["properties"].take();
    assert_eq!(properties["$ref"], json!({"type": "boolean"}));
    assert_eq!(properties["format"]["type"], "integer");
    let default = json!({"type": ["integer", "null"], "format": "uint8", "items": true});
    assert_eq!(properties["properties"], json!({"default": default}));
}

#[tokio::test]
async fn an_output_does_not_require_what_it_may_skip() {
    let required = json!(["name", "colour", "ids", "depth"]);
    assert_eq!(output_of("echo_filter").await["required"], required);
}

#[tokio::test]
async fn recursive_results_fit_their_schema_at_the_root_and_under_result() {
    let client = client().await;
    let leaf = json!({"size": {"size": 1}, "children": [], "next": null});
    let tree = json!({"size": {"size": 2}, "children": [leaf], "next": leaf});
    for (name, value, pointer) in [
        ("echo_tree", tree.clone(), ""),
        ("echo_forest", json!([tree]), "/result/0"),
    ] {
        let schema = output_of(name).await;
        let call = json!({"name": name, "arguments": {"value": value}});
        let mut sent =
            client.request("tools/call", call).await.unwrap()["structuredContent"].take();
        assert_eq!(sent.pointer(pointer), Some(&tree));
        assert!(jsonschema::is_valid(&schema, &sent));
        sent.pointer_mut(pointer).unwrap()["children"][0]["size"] = json!(true);
        assert!(!jsonschema::is_valid(&schema, &sent));
    }
}

#[mcp_domain]
struct Publishing;

async fn publishing() -> TestClient {
    let server = Server::builder().domains(["publishing"]);
    server.test_client().await.unwrap()
}

/// Takes nothing.
#[mcp_tool(domain = Publishing)]
async fn publish_nothing() {}

/// Takes every option.
#[mcp_tool(domain = Publishing)]
async fn publish_options(
    /// How many.
    #[arg(min = 1, max = 10, default = 3)]
    count: u32,
    #[arg(min_len = 2, pattern = "^[a-z]+$", header = "Region")] region: Option<String>,
    #[arg(max_len = 4)] ids: Vec<bool>,
    #[arg(default = Colour::Red)] colour: Colour,
) -> String {
    json!([count, region, ids, colour]).to_string()
}

#[tokio::test]
async fn a_tool_without_arguments_has_properties_and_allows_any_key() {
    let schema = &tool(&publishing().await, "publish_nothing").await["inputSchema"];
    assert_eq!(*schema, json!({"type": "object", "properties": {}}));
}

#[tokio::test]
async fn argument_options_are_published() {
    let schema = &tool(&publishing().await, "publish_options").await["inputSchema"];
    let properties = &schema["properties"];
    assert_eq!(schema["required"], json!(["ids"]));
    assert_eq!(
        properties["count"],
        json!({"type": "integer", "description": "How many.", "minimum": 1, "maximum": 10, "default": 3})
    );
    assert_eq!(
        properties["region"],
        json!({"type": "string", "minLength": 2, "pattern": "^[a-z]+$", "x-mcp-header": "Region"})
    );
    assert_eq!(properties["ids"]["maxItems"], 4);
    assert_eq!(properties["colour"]["default"], "red");
}

/// Each level holds the next one twice, so inlining them all would take 2^24 copies.
macro_rules! doubling {
    ($last:ident) => {
        #[derive(Serialize, Deserialize, JsonSchema)]
        struct $last { lit: bool, #[schemars(range(max = 10))] height: Option<Metres> }
    };
    ($name:ident $next:ident $($rest:ident)*) => {
        #[derive(Serialize, Deserialize, JsonSchema)]
        struct $name { left: Option<Box<$next>>, right: Option<Box<$next>> }
        doubling!($next $($rest)*);
    };
}
doubling!(L0 L1 L2 L3 L4 L5 L6 L7 L8 L9 L10 L11 L12 L13 L14 L15 L16 L17 L18 L19 L20 L21 L22 L23 L24);

/// Takes a type that is huge when inlined.
#[mcp_tool(domain = Publishing)]
async fn publish_doubling(value: L0) -> bool {
    value.left.is_some()
}

#[tokio::test]
async fn inlining_stops_before_it_explodes() {
    let client = publishing().await;
    assert!(tool(&client, "publish_doubling").await.to_string().len() < 300_000);
    let value = (0..24).fold(json!({"lit": "true"}), |inner, _| json!({"left": inner}));
    assert!(
        client
            .call("publish_doubling", json!({"value": value}))
            .await
            .json::<bool>()
    );
    let value = (0..24).fold(
        json!({"lit": true, "height": 11}),
        |inner, _| json!({"right": inner}),
    );
    let result = client
        .call("publish_doubling", json!({"value": value}))
        .await;
    assert!(
        result.text().contains("height`: expected a number"),
        "{}",
        result.text()
    );
}

macro_rules! switches {
    ($($name:ident $field:ident $tag:literal,)*) => {
        $(
            #[derive(Serialize, Deserialize, JsonSchema)]
            #[serde(tag = $tag)]
            enum $name { Off, Low, High, Auto }
        )*
        #[derive(Serialize, Deserialize, JsonSchema)]
        struct Switches {
            #[serde(flatten)]
            shape: Internal,
            $(#[serde(flatten)] $field: $name,)*
        }
    };
}
switches!(A a "a", B b "b", C c "c", D d "d", E e "e", F f "f",);

/// Takes enums with 12,288 combinations.
#[mcp_tool(domain = Publishing)]
async fn publish_switches(value: Switches) -> Json<Switches> {
    Json(value)
}

#[tokio::test]
async fn many_flattened_enums_stay_small_and_closed() {
    let client = publishing().await;
    assert!(tool(&client, "publish_switches").await.to_string().len() < 20_000);
    let mut value = json!({
        "kind": "circle", "radius": 1,
        "a": "Off", "b": "Low", "c": "High", "d": "Auto", "e": "Off", "f": "Off",
    });
    let result = client
        .call("publish_switches", json!({"value": value}))
        .await;
    assert_eq!(result.json::<Value>(), value);
    let mut mixed = value.clone();
    mixed["size"] = json!(2);
    let result = client
        .call("publish_switches", json!({"value": mixed}))
        .await;
    assert!(
        result
            .text()
            .contains("`value.size`: the variant that has this key was not chosen"),
        "{}",
        result.text()
    );
    value["radios"] = json!(2);
    let result = client
        .call("publish_switches", json!({"value": value}))
        .await;
    assert!(
        result
            .text()
            .contains("`value.radios`; did you mean `radius`?"),
        "{}",
        result.text()
    );
}
