//! Which crates a program serves. The programs are in `src`.

use std::process::{Command, Stdio};

/// What the command prints if it succeeds, or else that and its error.
fn run(program: &str, command: &str) -> Result<String, String> {
    let mut program = Command::new(program);
    let program = program.args(command.split(' ')).env_remove("MCP_DOMAINS");
    let output = program.stdin(Stdio::null()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap().replace('\\', "/");
    if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(text([output.stdout, output.stderr].concat()))
    }
}

#[track_caller]
fn assert_names(text: &str, present: &[&str], absent: &[&str]) {
    for name in present {
        assert!(text.contains(name), "no {name} in {text}");
    }
    for name in absent {
        assert!(!text.contains(name), "{name} in {text}");
    }
}

#[test]
fn a_crate_with_tools_that_the_program_does_not_name_stops_startup() {
    for command in ["stdio", "list"] {
        let error = run(env!("CARGO_BIN_EXE_toolrack-ui-tests"), command).unwrap_err();
        let advice = "src/main.rs:14, write `toolrack_ui_tests` to serve them, or `#[exclude] toolrack_ui_tests`";
        assert_names(&error, &[advice, "`fixture_wiki`", "`fixture_stock`"], &[]);
    }
}

#[test]
fn the_link_of_another_package_does_not_stand_in_for_the_programs() {
    let program = env!("CARGO_BIN_EXE_unlinked");
    let error = run(program, "stdio").unwrap_err();
    assert_names(&error, &["`fixture_wiki`", "the program's own crate"], &[]);
    assert_names(&run(program, "--version").unwrap(), &[], &["wiki"]);
}

#[test]
fn a_program_that_only_calls_its_library_serves_what_that_names() {
    let program = env!("CARGO_BIN_EXE_thin");
    let served = ["open_till", "docs_delete_all_pages", "depot_count_stock"];
    assert_names(
        &run(program, "list").unwrap(),
        &served,
        &["get_order", "docs_depot"],
    );
    assert_names(&run(program, "settings").unwrap(), &["WIKI_HOME"], &[]);
    assert_names(
        &run(program, "--version").unwrap(),
        &["toolrack-ui-tests"],
        &[],
    );
}

#[test]
fn an_excluded_crate_counts_for_nothing_and_neither_do_those_that_it_names() {
    let program = env!("CARGO_BIN_EXE_excluding");
    let served = ["make_slug", "open_till", "get_order"];
    let left_out = [
        "wiki",
        "delete_all_pages",
        "review_page",
        "count_stock",
        "twin",
    ];
    assert_names(&run(program, "list").unwrap(), &served, &left_out);
    assert_names(&run(program, "settings").unwrap(), &[], &["WIKI_HOME"]);
    run(program, "stdio").unwrap();
}

const COMPOSED: &str = env!("CARGO_BIN_EXE_composed");

/// The names of a domain's tools, prompts and resources.
fn names_in(domain: &str) -> Vec<String> {
    let docs = run(COMPOSED, &format!("docs --part domains --domains {domain}")).unwrap();
    let headings = docs.lines().filter_map(|line| line.strip_prefix("### "));
    let names = headings.filter_map(|heading| heading.split('`').nth(1));
    names.map(str::to_owned).collect()
}

#[test]
fn a_prefix_goes_on_the_names_of_its_own_crate() {
    assert_eq!(names_in("orders"), ["get_order"]);
    let of_other = ["other_get_order", "other_orders.find", "other_Our terms.md"];
    assert_eq!(names_in("other_twin"), of_other);
    let of_acme = [
        "acme_cancel_order",
        "acme_get_order",
        "count_orders",
        "acme_review_order",
        "acme_receipt",
    ];
    assert_eq!(names_in("acme_orders"), of_acme);
    let docs = run(COMPOSED, "docs --domains acme_orders").unwrap();
    assert_names(&docs, &["/acme_orders/mcp", "`orders://{id}`"], &[]);
}

#[test]
fn an_unlisted_method_is_called_under_its_crates_prefix() {
    assert_eq!(
        run(COMPOSED, "call other_orders.find").unwrap().trim(),
        "found"
    );
    let listed = run(COMPOSED, "list --domains other_twin").unwrap();
    let line = listed
        .lines()
        .find(|line| line.contains("other_orders.find"));
    assert!(line.unwrap().ends_with("(unlisted)"), "{listed}");
}

#[test]
fn the_program_overrides_the_prefix_that_a_library_gives() {
    let served = ["manual_delete_all_pages", "depot_count_stock"];
    assert_names(&run(COMPOSED, "list").unwrap(), &served, &["docs_"]);
}

#[test]
fn namesakes_reach_their_own_functions_and_states() {
    assert_eq!(
        run(COMPOSED, "call get_order --domains orders,acme_orders")
            .unwrap()
            .trim(),
        "ours ours"
    );
    let error = run(COMPOSED, "call acme_get_order").unwrap_err();
    assert_names(&error, &["there is no order 1"], &[]);
    assert_names(&run(COMPOSED, "call count_orders").unwrap(), &["3"], &[]);
}

#[test]
fn a_mounts_name_replaces_the_prefix() {
    let of_eu = [
        "eu_cancel_order",
        "eu_count_orders",
        "eu_get_order",
        "eu_review_order",
        "eu_receipt",
    ];
    assert_eq!(names_in("eu"), of_eu);
    let docs = run(COMPOSED, "docs --domains eu").unwrap();
    assert_names(&docs, &["/eu/mcp", "`eu://{id}`"], &["acme"]);
}

#[test]
fn the_commands_know_prefixes_and_mounts() {
    let checked = run(COMPOSED, "check").unwrap();
    assert_names(
        &checked,
        &["\ndraft: ok, 1 tool", "\nmanual_wiki: ok, 1 tool"],
        &[],
    );

    let settings = run(COMPOSED, "settings").unwrap();
    assert_names(
        &settings,
        &["---- manual_wiki ----", "# WIKI_HOME="],
        &["draft"],
    );

    // The verb is looked for after the prefix.
    let problems = run(COMPOSED, "lint").unwrap_err();
    assert_names(&problems, &["tool `acme_get_order`"], &["[verb]"]);
}
