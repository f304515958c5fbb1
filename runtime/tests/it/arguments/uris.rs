//! Which URIs fill a resource's arguments.

use serde_json::json;
use toolrack::{Server, prelude::*};

#[mcp_domain]
struct Addressed;

/// A note.
#[mcp_resource(domain = Addressed, uri = "note://{name}")]
async fn addressed_note(name: String) -> String {
    name
}

/// A file.
#[mcp_resource(domain = Addressed, uri = "files://{+dir}/{file}.txt")]
async fn addressed_file(dir: String, file: String) -> String {
    format!("{dir} {file}")
}

/// A shelf.
#[mcp_resource(domain = Addressed, uri = "shelves://{shelf}{?tag,limit}")]
async fn addressed_shelf(shelf: u8, tag: Option<String>, #[arg(default = 5)] limit: u8) -> String {
    format!("{shelf} {tag:?} {limit}")
}

#[tokio::test]
async fn each_uri_gives_its_values_or_no_match() {
    let server = Server::builder().domains(["addressed"]);
    let client = server.test_client().await.unwrap();
    let long = format!("files://{}", "a/.txt".repeat(50_000) + "/");
    for (uri, text) in [
        ("note://a%2Fb", Some("a/b")),
        ("note://a..b", Some("a..b")),
        ("note://..", None),
        ("note://..%2F..%2Fx", None),
        ("note://a%5C%2e%2E%5Cx", None),
        ("note://%2Fetc%2Fpasswd", None),
        ("note://%5C%5Chost", None),
        ("note://C:%5Cx", None),
        ("files://a/b/c.txt", Some("a/b c")),
        ("files:///a/é.txt.txt", Some("/a é.txt")),
        ("files://a/../c.txt", None),
        ("files://c.txt", None),
        (&long, None),
        ("shelves://1", Some("1 None 5")),
        ("shelves://1?limit=2", Some("1 None 2")),
        ("shelves://1?limit=2&tag=a%26b", Some(r#"1 Some("a&b") 2"#)),
        ("shelves://1?tag=c++&limit=", Some(r#"1 Some("c++") 5"#)),
        ("shelves://1?tag=a&tag=b", None),
        ("shelves://1?shelf=2", None),
        ("shelves://1?tag=../x", None),
    ] {
        let read = client.request("resources/read", json!({"uri": uri})).await;
        let read = read.ok().map(|mut read| read["contents"][0]["text"].take());
        assert_eq!(read, text.map(Into::into), "{uri:.60}");
    }
}
