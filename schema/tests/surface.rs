//! What only this crate's own surface can show. The runtime's tests cover the rest, through tools.

use schemars::SchemaGenerator;
use serde_json::{Value, json};
use toolrack_schema::{Direction, Input, Output, Param, Type, compare};

fn contract(name: &'static str, aliases: &'static [&'static str], max_len: u64) -> Value {
    let param = Param {
        name,
        description: "",
        ty: Type::of::<String>(),
        is_flattened: false,
        aliases,
        is_optional: false,
        default: None,
        min: None,
        max: None,
        min_len: None,
        max_len: Some(max_len),
        pattern: None,
        annotations: Vec::new(),
    };
    Input::of_params([param]).unwrap().contract().clone()
}

#[test]
fn a_rename_is_compatible_for_as_long_as_the_old_name_is_an_alias() {
    for (old, new, breaks) in [
        (contract("a", &[], 5), contract("b", &["a"], 5), false),
        (contract("a", &[], 5), contract("b", &["a"], 4), true),
        (contract("a", &[], 5), contract("b", &[], 5), true),
        (contract("b", &["a"], 5), contract("b", &[], 5), true),
        (contract("b", &["a"], 5), contract("c", &["b"], 5), true),
        (
            contract("b", &["a"], 5),
            contract("c", &["a", "b"], 5),
            false,
        ),
        (contract("b", &["a"], 5), contract("a", &["b"], 5), false),
    ] {
        let changes = compare(Direction::Input, &old, &new, &[], |_, _, _| false);
        assert!(!changes.is_empty());
        assert_eq!(
            changes.iter().any(|change| change.is_breaking),
            breaks,
            "{changes:?}"
        );
    }
}

#[test]
fn a_wrapped_schema_still_refers_to_itself() {
    let lists = json!({"type": "array", "items": {"$ref": "#"}});
    let output = Output::hand_written(lists).unwrap();
    assert!(output.is_wrapped() && output.check("[[]]").is_ok() && output.check("[1]").is_err());
    assert!(jsonschema::is_valid(
        output.published(),
        &json!({"result": [[]]})
    ));
    assert!(!jsonschema::is_valid(
        output.published(),
        &json!({"result": [1]})
    ));
}

#[test]
fn an_integer_that_javascript_rounds_is_noticed() {
    let output = Output::of_type(SchemaGenerator::subschema_for::<Value>).unwrap();
    for (json, is_unsafe) in [
        ("[9007199254740991, -9007199254740991, 1e300]", false),
        (r#"{"id": "9007199254740993"}"#, false),
        (r#"{"rows": [{"id": 9007199254740993}]}"#, true),
        ("-9007199254740992", true),
    ] {
        assert_eq!(
            output.check(json).unwrap().has_unsafe_integer,
            is_unsafe,
            "{json}"
        );
    }
}
