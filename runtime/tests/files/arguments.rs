//! What is published for an `Upload`, and what is checked before the function runs.

use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolrack::{Caller, testing::TestClient};

use crate::{
    support::{assert_code, builder, embedded, object},
    tools::Inbox,
};

async fn listed(client: &TestClient, name: &str) -> Option<Value> {
    client
        .tools()
        .await
        .into_iter()
        .find(|it| it["name"] == name)
}

#[tokio::test]
async fn it_is_published_as_chatgpts_file_object() {
    let client = builder().test_client().await.unwrap();
    let tool = listed(&client, "read_table").await.unwrap();
    assert_eq!(tool["_meta"]["openai/fileParams"], json!(["table"]));
    let table = &tool["inputSchema"]["properties"]["table"];
    assert_eq!(table["required"], json!(["download_url", "file_id"]));
    for key in ["download_url", "file_id", "mime_type", "file_name"] {
        assert_eq!(table["properties"][key]["type"], "string", "{table}");
    }
    assert_eq!(table["x-max-size"], "10 B");
    assert_eq!(table["x-accept"], "text/csv, .tsv");
    let many = listed(&client, "read_many").await.unwrap();
    assert_eq!(
        many["_meta"]["openai/fileParams"],
        json!(["cover", "pages"])
    );
}

#[tokio::test]
async fn create_upload_is_listed_only_where_a_tool_takes_a_file() {
    for (domain, is_listed) in [("inbox", true), ("outbox", false), ("plain", false)] {
        let server = builder().domains([domain]).setting("MCP_READ_ONLY", "true");
        let client = embedded(server).await;
        assert_eq!(listed(&client, "create_upload").await.is_some(), is_listed);
    }
}

#[tokio::test]
async fn a_server_without_http_neither_lists_nor_suggests_create_upload() {
    let client = builder().test_client().await.unwrap();
    assert!(listed(&client, "create_upload").await.is_none());
    let result = client
        .call("read_file", json!({ "file": object("a.csv") }))
        .await;
    assert!(
        result.text().contains("as a file: URL"),
        "{}",
        result.text()
    );
}

#[tokio::test]
async fn a_call_has_at_most_a_thousand_files() {
    let client = builder().test_client().await.unwrap();
    let call = |count| {
        client.call(
            "read_many",
            json!({ "pages": vec![object("data:image/png,1"); count] }),
        )
    };
    assert_eq!(call(1000).await.text().matches('1').count(), 1000);
    assert_code(&call(1001).await, "BAD_INPUT");
}

#[tokio::test]
async fn limits_hold_under_an_alias_and_in_a_struct() {
    let client = builder().test_client().await.unwrap();
    let placings: [fn(Value) -> Value; 3] = [
        |file| json!({ "pages": [], "front": file }),
        |file| json!({ "pages": [], "front": file.to_string() }),
        |file| json!({ "pages": [], "claim": { "receipt": file } }),
    ];
    for place in placings {
        let fitting = place(object("data:,1234567"));
        assert_eq!(client.call("read_many", fitting).await.text(), "1234567");
        let larger = place(object("data:,12345678"));
        assert_code(&client.call("read_many", larger).await, "FILE_TOO_LARGE");
    }
}

#[tokio::test]
async fn a_file_arrives_from_an_upload_or_a_data_url() {
    let client = builder().test_client().await.unwrap();
    let mut named = object("data:;base64,YSxi");
    named["file_name"] = "../../etc/\r\nb\u{202e}.csv".into();
    named["mime_type"] = Value::Null;
    for (file, expected) in [
        (client.upload("a.csv", "a,b").await, "a.csv text/csv 3 a,b"),
        (
            client.upload("empty", "").await,
            "empty application/octet-stream 0 ",
        ),
        (
            object("data:Text/CSV;charset=utf-8,a%2Cb"),
            "file text/csv 3 a,b",
        ),
        (named, "b.csv text/csv 3 a,b"),
    ] {
        let result = client.call("read_file", json!({ "file": file })).await;
        assert_eq!(result.text(), expected);
    }
    let file = client.upload("a.bin", vec![0; 700_000]).await;
    assert_eq!(
        client
            .call("measure_file", json!({ "file": file }))
            .await
            .json::<u64>(),
        700_000
    );
}

#[tokio::test]
async fn it_may_be_optional_in_a_list_or_in_a_struct() {
    let client = builder().test_client().await.unwrap();
    let page = |text| object(format!("data:image/png,{text}"));
    let arguments = json!({ "cover": null, "pages": [page("one"), page("two")] });
    assert_eq!(client.call("read_many", arguments).await.text(), "one+two");
    let cover = client.upload("c.txt", "\u{feff}top").await;
    let claim = json!({ "receipt": client.upload("r.txt", "receipt").await });
    let arguments = json!({ "cover": cover, "pages": [], "claim": claim });
    assert_eq!(
        client.call("read_many", arguments).await.text(),
        "top+receipt"
    );

    let result = client
        .call(
            "read_many",
            json!({ "pages": [page("one"), page("sixteen")] }),
        )
        .await;
    assert_code(&result, "FILE_TOO_LARGE");
    assert!(result.text().contains("`pages[1]`"), "{}", result.text());
}

#[tokio::test]
async fn a_file_that_does_not_fit_never_reaches_the_function() {
    let client = builder().test_client().await.unwrap();
    for (table, code) in [
        (
            client.upload("a.csv", "12345678901").await,
            "FILE_TOO_LARGE",
        ),
        (object("data:text/csv,12345678901"), "FILE_TOO_LARGE"),
        (client.upload("a.pdf", "1").await, "FILE_NOT_ACCEPTED"),
        (object("data:,1"), "FILE_NOT_ACCEPTED"),
        (object("data:text/csv;base64,!"), "BAD_INPUT"),
        (object("a.csv"), "BAD_INPUT"),
        (object("toolrack-upload:00"), "BAD_INPUT"),
        (object("toolrack-file:../../x"), "FILE_NOT_FOUND"),
    ] {
        assert_code(
            &client.call("read_table", json!({ "table": table })).await,
            code,
        );
    }
    assert_eq!(client.server().state::<Inbox>().runs.load(SeqCst), 0);
    for name in ["a.csv", "A.TSV"] {
        let table = client.upload(name, "1234567890").await;
        assert!(
            !client
                .call("read_table", json!({ "table": table }))
                .await
                .is_error()
        );
    }
}

#[tokio::test]
async fn an_upload_belongs_to_its_owner() {
    let server = builder().setting("MCP_PUBLIC_DOMAINS", "inbox");
    let client = embedded(server).await;
    let ada = || Caller::user("ada");
    let owner = client.as_caller(ada().with_tenant("north"));
    let arguments = json!({ "file": owner.upload("a.txt", "mine").await });
    for other in [
        ada(),
        ada().with_tenant("south"),
        Caller::user("bob").with_tenant("north"),
        Caller::local(),
    ] {
        assert_code(
            &client
                .as_caller(other)
                .call("read_file", arguments.clone())
                .await,
            "FILE_NOT_FOUND",
        );
    }
    assert!(
        owner
            .call("read_file", arguments)
            .await
            .text()
            .ends_with("mine")
    );

    let anonymous = client.as_caller(Caller::anonymous());
    assert_code(
        &anonymous
            .call("read_file", json!({ "file": object("data:,1") }))
            .await,
        "FORBIDDEN",
    );
    assert_code(
        &anonymous.call("create_upload", json!({})).await,
        "FORBIDDEN",
    );
}

#[tokio::test]
async fn whole_files_wait_for_room_in_the_memory_budget() {
    let server = builder()
        .setting("MCP_MAX_BUFFERED_BYTES", "4000000")
        .setting("MCP_MAX_BODY_BYTES", "100000");
    let client = server.test_client().await.unwrap();
    let arguments = json!({ "file": client.upload("a.bin", vec![0; 1_400_000]).await });
    for result in join_all((0..8).map(|_| client.call("hold_file", arguments.clone()))).await {
        assert_eq!(result.json::<u32>(), 1_400_000);
    }
    assert!(client.server().state::<Inbox>().most_holding.load(SeqCst) <= 2);

    let arguments = json!({ "file": client.upload("b.txt", vec![b'x'; 4_000_001]).await });
    let refused = client.call("hold_file", arguments.clone()).await;
    assert!(
        refused.text().contains("MCP_MAX_BUFFERED_BYTES"),
        "{}",
        refused.text()
    );
    assert_eq!(
        client.call("measure_file", arguments).await.json::<u32>(),
        4_000_001
    );
}

#[tokio::test]
async fn a_mounted_tool_takes_files_too() {
    let client = builder()
        .mount("staging", Inbox::default())
        .test_client()
        .await
        .unwrap();
    let arguments = json!({ "table": client.upload("a.csv", "1").await });
    assert_eq!(
        client.call("staging_read_table", arguments).await.text(),
        "a.csv text/csv 1 1"
    );
}

#[cfg(feature = "tool-search")]
#[tokio::test]
async fn under_tool_search_a_file_tool_stays_listed_and_a_proxy_resolves_files() {
    let client = embedded(builder().setting("MCP_TOOL_SEARCH", "true")).await;
    for (name, is_listed) in [
        ("read_file", true),
        ("create_upload", true),
        ("say_hello", false),
    ] {
        assert_eq!(listed(&client, name).await.is_some(), is_listed, "{name}");
    }
    let arguments = json!({ "file": client.upload("a.txt", "hi").await });
    let result = client
        .call(
            "call_read_tool",
            json!({ "name": "read_file", "arguments": arguments }),
        )
        .await;
    assert_eq!(result.text(), "a.txt text/plain 2 hi");
}
