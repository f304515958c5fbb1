//! Tools that break each rule. They are linked into no binary, so they are linted from inside.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{ResourceTemplate, Server, Tool, prelude::*};

#[mcp_domain]
struct Linted;

#[derive(Debug, Deserialize, JsonSchema)]
struct Tree(#[expect(dead_code)] Vec<Tree>);

/// A type's own description does not say what an argument is for.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code)]
enum Key {
    Id(u32),
    Name(String),
}

/// Breaks the rules on names.
#[mcp_tool(domain = Linted, requires = "NEVER_SET")]
async fn frobnicate_every_last_one_of_the_widgets_in_the_whole_store() {}

/// Is not marked.
#[mcp_tool(domain = Linted, destructive = false)]
async fn delete_widget() {}

/// Breaks the rules on arguments, and is not marked.
#[mcp_tool(domain = Linted, name = "getWidget")]
async fn get_widget(
    key: Key,
    /// Recursive.
    tree: Option<Tree>,
    /// Untyped.
    extras: Vec<Value>,
    /// Fine.
    labels: BTreeMap<String, Value>,
) -> String {
    format!("{key:?} {tree:?} {extras:?} {labels:?}")
}

/// Is excused, but for a typo.
#[mcp_tool(domain = Linted, allow = ["verb", "untyped", "readonly"])]
async fn widget_dump(
    /// Untyped.
    value: Value,
) -> String {
    value.to_string()
}

#[derive(Default, serde::Serialize, JsonSchema)]
struct Serial(u64);

#[derive(Default, serde::Serialize, JsonSchema)]
struct Widget {
    id: Option<Serial>,
    part_ids: Vec<i64>,
    #[schemars(range(max = 1_000_000))]
    shelf_id: u64,
    maker_id: u32,
    paid: u64,
}

/// Is long, and a task.
#[mcp_tool(domain = Linted, task, at_most_once)]
async fn create_widget() {}

/// Returns ids that JavaScript rounds, after most clients have left.
#[mcp_tool(domain = Linted, timeout = "61s")]
async fn run_widget() -> Json<Widget> {
    Json::default()
}

#[derive(Deserialize, JsonSchema)]
enum Finish {
    #[serde(alias = "Matte")]
    Matt,
    Gloss,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind")]
#[expect(dead_code)]
enum Part {
    Bolt { serials: Vec<u128> },
    Panel { finish: Finish },
}

/// Takes what serde cannot read, beside the same where it can.
#[mcp_tool(domain = Linted, allow = ["union", "undocumented-argument"])]
async fn add_part(_part: Part, _serial: u128, _finish: (u8, Finish)) {}

/// Refuses the usual sample.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Email;

impl TryFrom<String> for Email {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.contains('@').then_some(Self).ok_or("it has no @")
    }
}

macro_rules! types {
    ($($item:item)*) => {$(
        #[derive(Deserialize, JsonSchema)]
        #[allow(dead_code)]
        $item
    )*};
}

types! {
    #[serde(untagged)]
    enum Who<A, B> { Named { name: A }, Placed { name: B, town: String } }
    #[serde(untagged)]
    enum Load<T> { Light { by: T, #[schemars(range(max = 10))] kilos: u32 }, Heavy { by: T, kilos: u32 } }
    struct Code(#[schemars(regex(pattern = "^[A-Z]+$"))] String);
    #[serde(untagged)]
    enum Size { Any(bool), Small(#[schemars(range(max = 10))] u32), Large(u32) }
    struct Beside<T> { email: Email, inner: T }
    struct Span { from: u8, to: u8 }
    struct Sort<T> { by: T, #[serde(flatten)] span: Option<Span> }
    struct Listing<A, B> { owner: A, #[serde(flatten)] sort: Option<Sort<B>> }

    struct Contact { email: Email, name: Option<String>, span: Option<Span>, #[serde(default)] age: u8 }
    #[serde(tag = "kind")]
    enum Notice { Mail { to: Email, tries: u8 }, Copy { to: Email, tries: u8, contact: Contact } }
    #[serde(untagged)]
    enum Target { Small(u8), Large(u64), Mail(Email), Name(String) }
    #[serde(untagged)]
    enum Handle { Mail(#[schemars(regex(pattern = "@"))] Email), Name(String) }
    struct Paged { #[schemars(example = &"a@b")] owner: Email, #[serde(flatten)] span: Option<Span> }
}

/// Each of these loses a key or a bound, which its samples cannot prove.
#[mcp_tool(domain = Linted, allow = ["union", "undocumented-argument"])]
#[expect(clippy::too_many_arguments)]
async fn send_doubts(
    _key: Who<Email, Email>,
    _earlier: Who<Email, String>,
    _beside: Beside<Who<String, String>>,
    _bound: Load<Email>,
    _pattern: Load<Code>,
    _quoted: Size,
    _outer: Listing<Email, String>,
    _inner: Listing<String, Email>,
) {
}

/// None of these can lose anything.
#[mcp_tool(domain = Linted, allow = ["union", "undocumented-argument"])]
async fn send_notice(_contact: Contact, _notice: Notice, _target: Target, _paged: Paged) {}

/// `Email` keeps its own bound. Samples cannot show that, which is no reason to stop the server.
#[mcp_tool(domain = Linted, allow = ["union", "undocumented-argument"])]
async fn send_mail(_handle: Handle) {}

/// Tell the model here what this tool does, and when to use it.
#[mcp_tool(domain = Linted)]
async fn send_text(
    /// Tell the model here what to send.
    text: String,
) -> String {
    text
}

fn by_hand() -> Value {
    json!({"type": "object", "properties": {"id": {"type": ["string", "null"]}}})
}

/// Has a schema of its own.
#[mcp_tool(domain = Linted, read_only, input_schema = by_hand)]
async fn list_widgets() {}

fn problems(verbs: &[String]) -> Vec<String> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build();
    let builder = Server::builder().domains(["linted"]);
    texts(
        &runtime.unwrap().block_on(builder.manifest()).unwrap(),
        verbs,
    )
}

fn texts(manifest: &crate::server::Manifest, verbs: &[String]) -> Vec<String> {
    let problems = super::problems(manifest, verbs);
    problems.into_iter().map(|problem| problem.text).collect()
}

#[test]
fn each_rule_names_the_place_the_problem_and_the_fix() {
    let expected = [
        (
            "[unreadable] tool `add_part`: `part.finish` cannot take the alias `Matte`",
            "move it",
        ),
        (
            "[unreadable] tool `add_part`: `part.serials[]` is a 128-bit integer",
            "a `String`",
        ),
        ("[destructive] tool `delete_widget`", "add `destructive`"),
        ("[verb] tool `frobnicate_", "pass `--verb frobnicate`"),
        (
            "[name-length] tool `frobnicate_",
            "shorten it to 52 characters",
        ),
        (
            "[undocumented-argument] tool `getWidget`: the argument `key`",
            "a doc comment",
        ),
        ("[recursive] tool `getWidget`: `tree[]`", "a flat list"),
        (
            "[untyped] tool `getWidget`: `extras[]`",
            "a struct or a map",
        ),
        ("[union] tool `getWidget`: `key`", "a unit enum"),
        ("[read-only] tool `getWidget`", "add `read_only`"),
        (
            "[undocumented-argument] tool `list_widgets`",
            "a `description`",
        ),
        ("[union] tool `list_widgets`: `id`", "a unit enum"),
        ("[wide-id] tool `run_widget`: `Widget.id`", "as a string"),
        (
            "[wide-id] tool `run_widget`: `Widget.part_ids[]`",
            "as a string",
        ),
        ("[task] tool `run_widget`: its timeout is 61s", "add `task`"),
        ("[unchecked] tool `send_doubts`: `key`", "it has no @"),
        ("[unchecked] tool `send_doubts`: `earlier`", "it has no @"),
        (
            "[unchecked] tool `send_doubts`: `beside.inner`",
            "it has no @",
        ),
        ("[unchecked] tool `send_doubts`: `bound`", "it has no @"),
        (
            "[unchecked] tool `send_doubts`: `pattern`",
            "past its own bounds",
        ),
        ("[unchecked] tool `send_doubts`: `quoted`", "a `tag`"),
        ("[unchecked] tool `send_doubts`: `outer`", "it has no @"),
        (
            "[unchecked] tool `send_doubts`: `inner`",
            "`#[schemars(example)]`",
        ),
        ("[unchecked] tool `send_mail`: `handle`", "it has no @"),
        (
            "[placeholder] tool `send_text`: its description",
            "its doc comment",
        ),
        (
            "[placeholder] tool `send_text`: the argument `text`",
            "what to send",
        ),
        ("[allow] tool `widget_dump`", r#"write "read-only""#),
    ];
    let found = problems(&[]);
    assert_eq!(found.len(), expected.len(), "{}", found.concat());
    for (problem, (what, fix)) in found.iter().zip(expected) {
        assert!(problem.starts_with(concat!(file!(), ":")), "{problem}");
        assert!(problem.contains(what) && problem.contains(fix), "{problem}");
    }
}

#[test]
fn the_list_of_verbs_can_be_extended() {
    assert!(
        !problems(&["Frobnicate".to_owned()])
            .concat()
            .contains("[verb]")
    );
}

#[tokio::test]
async fn a_name_that_some_clients_mind_is_reported_with_those_clients() {
    let text = |_: Ctx, _: Value| async { "" };
    let tool = |name| Tool::new("dotted", name, "Sends.");
    let resource = |name, uri| ResourceTemplate::new("dotted", name, "A page.", uri).handler(text);
    let builder = (Server::builder().domains(["dotted"]))
        .tool(tool("mail.send_letter").handler(text))
        .tool(
            tool("mail.send_card")
                .allow("name-characters")
                .handler(text),
        )
        .tool(tool("mail.old_name").unlisted().handler(text))
        .tool(resource("Our address", "dotted://address"))
        .tool(resource("address.txt", "dotted://file"));
    let found = texts(&builder.manifest().await.unwrap(), &[]);
    let [resource, tool] = &found[..] else {
        panic!("{}", found.concat());
    };
    assert!(
        resource.contains("[name-characters] resource `Our address`"),
        "{resource}"
    );
    assert!(
        tool.contains("[name-characters] tool `mail.send_letter`"),
        "{tool}"
    );
    assert!(resource.contains("Claude Code") && tool.contains("Claude Desktop"));
}
