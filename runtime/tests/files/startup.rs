//! What stops a server with files from starting.

use serde_json::{Value, json};
use toolrack::{Builder, Ctx, Download, Json, Prompt, Tool, Upload};

use crate::support::{ADA, PUBLIC_URL, builder};

async fn refusal(server: Builder) -> String {
    server
        .start()
        .await
        .expect_err("it has started")
        .to_string()
}

#[tokio::test]
async fn an_exposed_server_with_a_file_tool_needs_a_place_and_an_address() {
    let exposed = |domain| {
        let server = builder()
            .domains([domain])
            .setting("MCP_STORE_URL", "memory:");
        server.setting("MCP_API_KEYS", format!("ada:{ADA}"))
    };
    for domain in ["inbox", "outbox"] {
        let without_place = exposed(domain).setting("MCP_PUBLIC_URL", PUBLIC_URL);
        assert!(refusal(without_place).await.contains("needs MCP_FILES_URL"));
        let without_address = exposed(domain).setting("MCP_FILES_URL", "temp:");
        assert!(
            refusal(without_address)
                .await
                .contains("needs MCP_PUBLIC_URL")
        );
    }
    assert!(exposed("plain").start().await.is_ok());

    let beside_data = Tool::new("plain", "export", "Exports.")
        .handler(|_: Ctx, _: Value| async { (Download::from_bytes("a.txt", "", "1"), Json(1)) });
    assert!(
        refusal(exposed("plain").tool(beside_data))
            .await
            .contains("needs MCP_FILES_URL")
    );
}

#[tokio::test]
async fn a_wrong_setting_is_named_without_its_value() {
    for (name, value) in [
        ("MCP_FILES_URL", "/var/hush"),
        ("MCP_FILES_URL", "s3://id:hush@bucket"),
        ("MCP_FILES_URL", "gs://hush"),
        ("MCP_FILES_ROOT", "/absent/hush"),
        ("MCP_FILES_TRUSTED_ORIGINS", "hush"),
    ] {
        let error = refusal(builder().local_only().setting(name, value)).await;
        assert!(error.contains(name) && !error.contains("hush"), "{error}");
    }
    let half = builder()
        .local_only()
        .setting("MCP_FILES_URL", "s3://bucket");
    let error = refusal(half.setting("MCP_FILES_S3_ACCESS_KEY_ID", "id")).await;
    assert!(error.contains("MCP_FILES_S3_SECRET_ACCESS_KEY"), "{error}");
}

#[tokio::test]
async fn an_upload_that_cannot_be_served_is_named() {
    #[derive(schemars::JsonSchema)]
    #[expect(dead_code)]
    struct Tree {
        file: Upload,
        children: Vec<Tree>,
    }

    #[derive(schemars::JsonSchema)]
    #[serde(tag = "kind")]
    #[expect(dead_code)]
    enum Attachment {
        Icon {
            #[schemars(extend("x-max-size" = "1 kB"))]
            file: Upload,
        },
        Film {
            file: Upload,
        },
    }

    #[derive(schemars::JsonSchema)]
    #[expect(dead_code)]
    struct Post {
        attachment: Attachment,
    }

    let limited = |keyword: &str, value: &str| {
        let mut file = Value::from(schemars::SchemaGenerator::default().subschema_for::<Upload>());
        file[keyword] = value.into();
        json!({ "type": "object", "properties": { "scan": file } })
    };
    let tool = || Tool::new("plain", "scan", "Scans.");
    let nothing = |_: Ctx, _: Value| async { "Done." };
    for (definition, expected) in [
        (
            tool()
                .input_schema(limited("x-max-size", "large"))
                .handler(nothing),
            "`scan`: its `max_size`",
        ),
        (
            tool()
                .input_schema(limited("x-accept", "pdf"))
                .handler(nothing),
            "`scan`: its `accept`",
        ),
        (tool().arguments::<Tree>().handler(nothing), "recursive"),
        (
            tool().arguments::<Post>().handler(nothing),
            "different limits",
        ),
        (
            Prompt::new("plain", "scan", "Scans.")
                .input_schema(limited("title", ""))
                .handler(nothing),
            "only a tool",
        ),
    ] {
        let error = refusal(builder().local_only().domains(["plain"]).tool(definition)).await;
        assert!(error.contains(expected), "{error}");
    }
}
