//! A server on rmcp's macros and its port get the same requests. Their replies may differ only as
//! `docs/migrating.md` says.

mod differences;
mod requests;

use std::collections::BTreeSet;

use differences::{DIFFERENCES, Exchange};
use serde_json::{Value, json};
use toolrack_e2e_tests::{Finished, MODERN, Program, legacy_request, request};

const ORIGINAL: &str = env!("CARGO_BIN_EXE_tracker_rmcp");
const PORT: &str = env!("CARGO_BIN_EXE_tracker_toolrack");
const GUIDE: &str = include_str!("../../../../docs/migrating.md");
const REVISIONS: [&str; 5] = [
    MODERN,
    "2025-11-25",
    "2025-06-18",
    "2025-03-26",
    "2024-11-05",
];

/// Starts a server as its installed clients do, and returns its greeting and then each reply.
async fn replies(binary: &str, revision: &str, requests: &[(&str, Value)]) -> Vec<Value> {
    let mut server = Program::new(binary).args(["mcp"]).connect();
    let mut replies = vec![if revision == MODERN {
        server
            .exchange(&request(0, "server/discover", json!({})))
            .await
    } else {
        server.initialize(revision, json!({})).await
    }];
    for (index, (method, params)) in requests.iter().enumerate() {
        let message = if revision == MODERN {
            request(index + 1, method, params.clone())
        } else {
            legacy_request(index + 1, method, params.clone())
        };
        replies.push(server.exchange(&message).await);
    }
    let (rest, finished) = server.finish().await;
    assert!(
        rest.is_empty() && finished.status.success(),
        "{rest:?} {finished:?}"
    );
    replies
}

#[tokio::test]
async fn the_replies_differ_by_every_listed_difference_and_by_nothing_else() {
    let cases = requests::all();
    let requests: Vec<_> = cases
        .iter()
        .map(|case| (case.method, case.params.clone()))
        .collect();
    let mut unseen: BTreeSet<_> = DIFFERENCES.iter().map(|(name, _)| *name).collect();
    for revision in REVISIONS {
        let original = replies(ORIGINAL, revision, &requests).await;
        let port = replies(PORT, revision, &requests).await;
        let greeting = requests::case("the greeting", json!({}));
        let cases = [&greeting].into_iter().chain(&cases);
        for ((case, original), port) in cases.zip(original).zip(&port) {
            let context = format!(
                "{revision}, {} {}\nrmcp sent {original}",
                case.method, case.params
            );
            let exchange = Exchange {
                revision,
                case,
                port,
            };
            let mut expected = original;
            for (name, apply) in DIFFERENCES {
                let before = expected.clone();
                apply(&exchange, &mut expected);
                if expected != before {
                    unseen.remove(name);
                } else {
                    assert_ne!(case.provokes, Some(name), "it no longer occurs: {context}");
                }
            }
            assert!(
                *port == expected,
                "{context}\nthe guide predicts {expected}\nthe port sent {port}"
            );
        }
    }
    assert!(unseen.is_empty(), "these no longer occur: {unseen:?}");
}

#[test]
fn the_guide_lists_exactly_the_differences_that_the_comparison_allows() {
    let (_, section) = GUIDE.split_once("### Differences that remain").unwrap();
    let section = section.split("\n#").next().unwrap();
    let listed = section
        .lines()
        .filter_map(|line| line.strip_prefix("| **")?.split("**").next());
    let allowed = DIFFERENCES.iter().map(|(name, _)| *name);
    assert_eq!(listed.collect::<BTreeSet<_>>(), allowed.collect());
}

/// Checks the port against the original's own reply to `tools/list`.
async fn check_contract(revision: &str) -> Finished {
    let list = &replies(ORIGINAL, revision, &[("tools/list", json!({}))]).await[1];
    let port = Program::new(PORT).file("old.json", list.to_string());
    port.args(["mcp", "contract", "check", "old.json"])
        .run()
        .await
}

#[tokio::test]
async fn contract_check_finds_no_break_in_the_schemas_but_the_wrapped_list() {
    let legacy = check_contract("2025-11-25").await;
    let report = "\
compatible tool `assign_ticket`, output: the result is now typed
compatible tool `list_labels`, output: the result is now typed
compatible tool `tickets.search`, output: the result is now typed
3 changes, none breaking.
";
    assert_eq!(
        (legacy.stdout.as_str(), legacy.status.code()),
        (report, Some(0))
    );

    // Only in this revision does rmcp publish the schema of a result that is not an object.
    let modern = check_contract(MODERN).await;
    let report = "\
BREAKING   tool `list_labels`, output: the result is now wrapped as `{\"result\": ...}`
compatible tool `assign_ticket`, output: the result is now typed
compatible tool `tickets.search`, output: the result is now typed
3 changes, 1 breaking.
";
    assert_eq!(modern.stdout, report);
    assert_eq!(modern.status.code(), Some(1));
}

#[tokio::test]
async fn the_programs_own_subcommand_still_works() {
    for binary in [ORIGINAL, PORT] {
        let finished = Program::new(binary).args(["titles"]).run().await;
        assert_eq!(finished.stdout, "#1 The kettle leaks\n", "{finished:?}");
    }
}
