use serde_json::json;

use super::{assert_says, client, refusal};

#[tokio::test]
async fn one_error_lists_every_problem_and_the_tool_does_not_run() {
    let client = client().await;
    let arguments = json!({"slug": "waytoolong", "limit": 999, "limt": 3, "zzz": 1});
    assert_says(
        &refusal(&client, "checked_lookup", arguments).await,
        "The arguments have 4 problems:\n\
         - `slug`: expected a string of 1 to 5 characters, got \"waytoolong\"\n\
         - `limit`: expected an integer from 1 to 10, got 999\n\
         - unknown argument `limt`; did you mean `limit`?\n\
         - unknown argument `zzz`; expected only `slug`, `limit`, `live`, `ids`, `page_size`, `days`",
    );
    assert_eq!(
        client.call("checked_runs", json!({})).await.json::<usize>(),
        0
    );
}

#[tokio::test]
async fn a_string_that_is_too_short_is_not_absent() {
    let client = client().await;
    let missing = refusal(&client, "checked_lookup", json!({"pageSize": 1})).await;
    assert_says(
        &missing,
        "`slug`: required but missing; expected a string of 1 to 5 characters",
    );
    assert_says(&missing, "did you mean `page_size`?");
    let empty = refusal(&client, "checked_lookup", json!({"slug": ""})).await;
    assert_says(
        &empty,
        r#"`slug`: expected a string of 1 to 5 characters, got """#,
    );
}

#[tokio::test]
async fn each_problem_has_its_path_and_what_was_expected() {
    let client = client().await;
    #[rustfmt::skip]
    let cases = [
        ("u32", json!(-1), "`value`: expected an integer from 0 to 4294967295, got -1"),
        ("i64", json!(u64::MAX), "`value`: expected an integer, in plain digits and within 64 bits"),
        ("u128", json!(1e30), "within 64 bits"),
        ("non_zero_u8", json!(0), "from 1 to 255"),
        ("non_zero_i32", json!(0), "other than 0"),
        ("char", json!("ab"), "a string of exactly 1 character"),
        ("colour", json!("gren"), r#"expected one of "amber", "red", "green", got "gren"; did you mean `green`?"#),
        ("date", json!("31/01/2025"), r#"in date format, such as "2025-01-31""#),
        ("uuid", json!("x"), "in uuid format"),
        ("chrono_naive", json!("yesterday"), "- `value`: "),
        ("pair", json!([1]), "an array of exactly 2 items (each a number)"),
        ("tuple", json!([1, 1, null]), "`value[0]`: expected a string, got 1"),
        ("set", json!([1, 1]), "with no duplicates"),
        ("map", json!({"a b\n": "x"}), r#"`value["a b\n"]`: expected an integer"#),
        ("integer_keys", json!({"x": true}), "unknown key `value.x`; expected only a key that matches"),
        ("integer_keys", json!({"256": true}), "- `value"),
        ("enum_keys", json!({"Lift": 1}), "did you mean `Left`?"),
        ("filters", json!([{"name": "a", "ids": [1, 2, "x"]}]), "`value[0].ids[2]`: expected an integer"),
        ("filters", json!([{"name": "a", "color": "red"}]), "unknown key `value[0].color`; did you mean `colour`?"),
        ("aliased", json!({"color": true, "colour": true}), "`value.color`: another name of `colour`; send only one"),
        ("bounded", json!({"height": 10, "levels": []}), "`value.height`: expected a number from 1 to 9"),
        ("bounded", json!({"height": 1, "levels": [4]}), "`value.levels[0]`: expected an integer from 0 to 3"),
        ("bounded", json!({"height": 1, "levels": [], "code": "A"}), "that matches `^[a-z]+$`"),
        ("external", json!({"rectangle": {"width": 1}}), "`value.rectangle.height`: required but missing"),
        ("external", json!({"oval": 1}), r#"expected "dot", or an object with `circle`, or"#),
        ("internal", json!({"kind": "cirle"}), r#"`value.kind`: expected one of "circle", "dot", "square", got "cirle"; did you mean `circle`?"#),
        ("internal", json!({"radius": 1}), "`value.kind`: required but missing"),
        ("internal", json!({"kind": "dot", "radius": 1}), "unknown key `value.radius`"),
        ("internal", json!({"kind": "square", "size": 1, "x": 1}), "unknown key `value.x`"),
        ("adjacent", json!({"kind": "square", "with": {"sise": 1}}), "`value.with.sise`; did you mean `size`?"),
        ("untagged", json!(true), r#"expected an integer from 0 to 255, or one of "Left", "Right", or an array"#),
        ("untagged", json!([1, 256]), "`value[1]`"),
        ("flat_struct", json!({"id": 1, "size": 1, "sise": 1}), "did you mean `size`?"),
        ("flat_option", json!({"id": 1, "size": 256}), "`value.size`"),
        ("flat_map", json!({"id": 1, "any": 2}), "`value.any`: expected true or false"),
        ("flat_enum", json!({"id": 1, "kind": "dot", "size": 1}), "unknown key `value.size`"),
        ("flat_optional_enum", json!({"id": 1, "kind": "circle"}), "`value.radius`: required but missing"),
        ("flat_enums", json!({"kind": "dot", "grey": 1, "glossy": true}), "unknown key `value.g"),
        ("exactly_one", json!({"a": 1, "b": 2}), "exactly one of: an object with `a`, or an object with `b`"),
        ("exactly_one", json!({"b": null}), "exactly one of"),
        ("tree", json!({"size": {"size": 1}, "children": [{"size": {"size": -1}, "children": []}]}), "`value.children[0].size.size`"),
        ("expression", json!({"op": "not", "of": {"op": "not", "off": 1}}), "`value.of.off`; did you mean `of`?"),
    ];
    for (tool, sent, words) in cases {
        let message = refusal(&client, &format!("echo_{tool}"), json!({"value": sent})).await;
        assert_says(&message, words);
    }
}
