//! Schemas that cannot work stop the server, all in one message.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use toolrack::{Server, prelude::*};

use super::types::{Colour, FlatEnum, Metres, Size, Untagged};

#[mcp_domain]
struct SchemaMistakes;

#[derive(Deserialize, JsonSchema)]
struct Percent(#[schemars(range(max = 100))] u8);

/// Bounds that the compiler cannot judge, since the types are the user's own.
#[mcp_tool(domain = SchemaMistakes)]
async fn mistake_bounds(
    #[arg(min = 1)] colour: Colour,
    #[arg(max_len = 3)] metres: Metres,
    #[arg(max = 200)] percent: Percent,
    #[arg(default = "purple")] paint: Colour,
    #[arg(pattern = "^[a-z]+$", default = "ABC")] code: String,
) -> String {
    json!([colour, metres, percent.0, paint, code]).to_string()
}

/// Options that cannot hold.
#[mcp_tool(domain = SchemaMistakes)]
async fn mistake_options(
    #[arg(max = 5)] _count: Untagged,
    #[arg(flatten)] _shape: FlatEnum,
    #[arg(flatten)] _sized: Size,
    _size: u8,
    #[arg(alias = "limit")] _most: u8,
    #[arg(flatten)] _paging: Paging,
) {
}

macro_rules! types {
    ($($item:item)*) => {$(
        #[derive(serde::Serialize, Deserialize, JsonSchema)]
        $item
    )*};
}

types! {
    struct Boughs(Vec<Bough>);
    struct Bough { #[schemars(length(max = 2))] boughs: Boughs }

    struct Mailing { #[schemars(email)] recipients: Option<Vec<String>> }
    struct Listener { #[schemars(ipv4)] address: u32 }
    #[serde(untagged)]
    enum Links { One(String), Many(Vec<String>) }
    struct Bookmark { #[schemars(url)] links: Option<Links> }

    struct Labelled<T> { name: String, #[serde(flatten)] labels: BTreeMap<String, T> }

    struct Span { from: u8, to: u8 }
    struct Sort { by: String, #[serde(flatten)] span: Option<Span> }
    struct Listing { id: uuid::Uuid, #[serde(flatten)] sort: Option<Sort> }
    #[serde(tag = "kind")]
    enum Request { Ping, List { listings: Vec<Listing> } }

    #[serde(untagged)]
    enum Who { Named { name: String }, Placed { name: String, town: String } }
    #[serde(untagged, deny_unknown_fields)]
    enum Strict { Named { name: String }, Placed { name: String, town: String } }
    #[serde(untagged)]
    enum Load { Light { #[schemars(range(max = 10))] kilos: u32 }, Heavy { kilos: u32 } }
    #[serde(untagged)]
    enum Count { Small(u8), Large(u64), Id(uuid::Uuid), Name(String) }
    struct Spans { count: Count, #[serde(flatten)] span: Option<Span>, #[serde(flatten)] size: Option<Size>, who: Option<Strict> }
}

/// A newtype that is met again inside itself.
#[mcp_tool(domain = SchemaMistakes)]
async fn mistake_newtype(_boughs: Boughs) {}

/// A map that is flattened into a flattened struct.
#[mcp_tool(domain = SchemaMistakes)]
async fn mistake_map_of_text(#[arg(flatten)] _labelled: Labelled<String>) {}

/// The same, with any values.
#[mcp_tool(domain = SchemaMistakes)]
async fn mistake_map_of_values(#[arg(flatten)] _labelled: Labelled<Value>) {}

/// A format on a list.
#[mcp_tool(domain = SchemaMistakes)]
async fn mistake_format_on_list(_mailing: Mailing) {}

/// A format on a number.
#[mcp_tool(domain = SchemaMistakes)]
async fn mistake_format_on_number(_listener: Listener) {}

/// A format that one variant would escape.
#[mcp_tool(domain = SchemaMistakes)]
async fn mistake_format_on_union(_bookmark: Bookmark) {}

/// Types that serde would misread, and one that it reads well.
#[mcp_tool(domain = SchemaMistakes)]
async fn mistake_losses(_request: Request, _who: Who, _load: Load, _sound: Spans) {}

/// A header for what is not a scalar.
#[mcp_tool(domain = SchemaMistakes)]
async fn mistake_mirrored(#[arg(header = "Size")] size: Size) -> String {
    json!(size).to_string()
}

macro_rules! hand_written {
    ($($tool:ident $function:ident $schema:tt)*) => {$(
        fn $function() -> Value {
            json!($schema)
        }

        /// Has a schema that cannot be used.
        #[mcp_tool(domain = SchemaMistakes, input_schema = $function)]
        async fn $tool() {}
    )*};
}

hand_written! {
    mistake_root root {"type": "array"}
    mistake_remote remote {"type": "object", "properties": {"a": {"$ref": "http://127.0.0.1:1/a.json"}}}
    mistake_header header {"type": "object", "properties": {"a": {"items": {"type": "string", "x-mcp-header": "A"}}}}
    mistake_keyword keyword {"type": "object", "properties": {"a": {"minimum": "one"}}}
    mistake_lookahead lookahead {"type": "object", "properties": {"a": {"pattern": "^(?!x)(a+)\\1"}}}
    mistake_circle circle {"type": "object", "properties": {"a": {"anyOf": [{"$ref": "#/properties/a"}]}}}
    mistake_tuple tuple {"type": "object", "properties": {"a": {"items": [{"type": "string"}]}}}
    mistake_type misnamed {"type": "object", "$defs": {"a": {"type": "int"}}}
    mistake_draft draft {"type": "object", "$schema": "https://example.com/draft"}
}

#[tokio::test]
async fn startup_names_each_one() {
    let server = Server::builder().domains(["schema_mistakes"]);
    let message = server.test_client().await.err().unwrap().to_string();
    for (tool, words) in [
        ("mistake_bounds", "argument `colour`: `min` needs a number"),
        (
            "mistake_bounds",
            "argument `metres`: `max_len` needs a string, a list or a map",
        ),
        (
            "mistake_bounds",
            "argument `percent`: `max = 200` is out of range: it must be at most 100",
        ),
        (
            "mistake_bounds",
            "argument `paint`: its default is not valid",
        ),
        (
            "mistake_bounds",
            r#"argument `code`: its default is not valid: "ABC" does not fit {"type":"string","pattern":"^[a-z]+$"}"#,
        ),
        (
            "mistake_mirrored",
            "of `size` needs a string, an integer or a boolean",
        ),
        (
            "mistake_options",
            "argument `count`: its type also takes a JSON array, which would escape `max`",
        ),
        (
            "mistake_options",
            "argument `(FlatEnum)`: `flatten` needs a struct",
        ),
        (
            "mistake_options",
            "an enum flattened into it; take `flatten` off that",
        ),
        ("mistake_map_of_text", "take `flatten` off the map"),
        ("mistake_map_of_values", "take `flatten` off the map"),
        ("mistake_options", "two arguments are named `size`"),
        ("mistake_options", "its alias `limit` is an argument's name"),
        (
            "mistake_newtype",
            "type `Boughs`; put `#[schemars(inline)]`",
        ),
        (
            "mistake_losses",
            "argument `request`: serde hides whether `by` needs `from`",
        ),
        ("mistake_losses", "argument `who`: `town` would be lost"),
        (
            "mistake_losses",
            "argument `load`: a value for a later variant",
        ),
        (
            "mistake_format_on_list",
            "`recipients`: `email` needs a string",
        ),
        (
            "mistake_format_on_number",
            "`address`: `ipv4` needs a string",
        ),
        (
            "mistake_format_on_union",
            "`links`: its type also takes a JSON array, which would escape `url`",
        ),
        ("mistake_root", r#"needs "type": "object" at the root"#),
        ("mistake_remote", "127.0.0.1:1/a.json"),
        ("mistake_header", "not in a list, a union or a definition"),
        ("mistake_keyword", "#/properties/a/minimum"),
        ("mistake_lookahead", "no look-around and no backreferences"),
        ("mistake_circle", "`#/properties/a`: it refers to itself"),
        ("mistake_tuple", "go under `prefixItems`"),
        ("mistake_type", "`#/$defs/a/type`: it must be string,"),
        ("mistake_draft", "`#/$schema`: it must name a draft"),
    ] {
        let is_named = |line: &str| line.contains(tool) && line.contains(words);
        assert!(message.lines().any(is_named), "{words}\n{message}");
    }
    assert!(!message.contains("`sound`"), "{message}");
}
