//! Tools that answer without asking.

use std::time::Duration;

use toolrack::{
    Audio, Image, LogLevel, Resource,
    platform::sleep,
    prelude::*,
    serde_json::{Value, json},
};

use crate::PNG;

/// The header of a sound of no length.
const WAV: &[u8] =
    b"RIFF$\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\0\0\0\0";

const PAUSE: Duration = Duration::from_millis(50);

/// Returns text.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_simple_text() -> &'static str {
    "This is a simple text response for testing."
}

/// Returns a picture.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_image_content() -> Image {
    Image::new(PNG, "image/png")
}

/// Returns a sound.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_audio_content() -> Audio {
    Audio::new(WAV, "audio/wav")
}

/// Returns an embedded resource.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_embedded_resource() -> Resource {
    Resource::text(
        "test://embedded-resource",
        "This is an embedded resource content.",
    )
    .with_mime_type("text/plain")
}

/// Returns text, a picture and a resource together.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_multiple_content_types() -> Vec<Content> {
    let data = json!({ "test": "data", "value": 123 }).to_string();
    let resource = Resource::text("test://mixed-content-resource", data);
    vec![
        "Multiple content types test:".into(),
        Image::new(PNG, "image/png").into(),
        resource.with_mime_type("application/json").into(),
    ]
}

/// Always fails.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_error_handling() -> Result<(), ToolError> {
    let message = "This tool intentionally returns an error for testing";
    Err(ToolError::new("TEST_FAILURE", message))
}

/// Reports progress three times.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_tool_with_progress(ctx: &Ctx) {
    for done in [0, 50, 100] {
        ctx.progress(done, 100, "");
        sleep(PAUSE).await;
    }
}

/// Sends three log messages.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_tool_with_logging(ctx: &Ctx) {
    for stage in [
        "execution started",
        "processing data",
        "execution completed",
    ] {
        ctx.log(LogLevel::Info, format!("Tool {stage}"));
        sleep(PAUSE).await;
    }
}

/// Sends a log message, if the request asked for any.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_logging_tool(ctx: &Ctx) {
    ctx.log(LogLevel::Info, "The tool ran.");
}

/// Returns an argument that clients repeat in a header.
#[mcp_tool(domain = "conformance", read_only)]
async fn test_mirrored_header(
    /// Where the call is to be routed.
    #[arg(header = "Region")]
    region: String,
) -> String {
    region
}

/// Tool with JSON Schema 2020-12 features
#[mcp_tool(domain = "conformance", read_only, input_schema = contact_schema)]
async fn json_schema_2020_12_tool(name: Option<String>) -> String {
    format!("Saved {}.", name.as_deref().unwrap_or("a contact"))
}

fn contact_schema() -> Value {
    let text = json!({ "type": "string" });
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {
            "address": {
                "$anchor": "addressDef",
                "type": "object",
                "properties": { "street": text, "city": text },
            },
        },
        "properties": {
            "name": text,
            "address": { "$ref": "#/$defs/address" },
            "contactMethod": { "type": "string", "enum": ["phone", "email"] },
            "phone": text,
            "email": text,
        },
        "allOf": [{ "anyOf": [{ "required": ["phone"] }, { "required": ["email"] }] }],
        "if": {
            "properties": { "contactMethod": { "const": "phone" } },
            "required": ["contactMethod"],
        },
        "then": { "required": ["phone"] },
        "else": { "required": ["email"] },
        "additionalProperties": false,
    })
}
