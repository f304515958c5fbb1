//! The validation attributes of schemars.

#![expect(dead_code, reason = "only the schemas of these types are used")]

use std::collections::BTreeMap;

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::json;
use toolrack_schema::Input;

#[derive(JsonSchema)]
#[schemars(untagged)]
enum Amount {
    Number(u32),
    Text(String),
}

#[derive(JsonSchema)]
struct Formatted {
    #[schemars(ip)]
    host: Option<String>,
    #[schemars(inner(email))]
    recipients: Option<Vec<String>>,
}

#[test]
fn a_format_on_a_string_is_enforced() {
    let input = Input::of_type(SchemaGenerator::subschema_for::<Formatted>).unwrap();
    assert!(input.accepts(&json!({"host": "192.0.2.1", "recipients": ["a@example.com"]})));
    assert!(input.accepts(&json!({"host": "2001:db8::1"})));
    assert!(!input.accepts(&json!({"host": "example.com"})));
    assert!(!input.accepts(&json!({"recipients": ["nobody"]})));
}

#[derive(JsonSchema)]
struct Extended {
    #[schemars(extend("maxProperties" = 1))]
    labels: Option<BTreeMap<String, u8>>,
    #[schemars(extend("maximum" = 5))]
    amount: Option<Amount>,
}

#[test]
fn a_keyword_that_is_written_out_is_enforced_on_a_map_and_on_an_untagged_enum() {
    let input = Input::of_type(SchemaGenerator::subschema_for::<Extended>).unwrap();
    assert!(input.accepts(&json!({"labels": {"a": 1}, "amount": 5})));
    assert!(!input.accepts(&json!({"labels": {"a": 1, "b": 2}})));
    assert!(!input.accepts(&json!({"amount": 6})));
}

#[derive(JsonSchema)]
struct Bounded {
    #[schemars(length(max = 3), inner(range(max = 3)))]
    map: BTreeMap<String, u8>,
    #[schemars(range(max = 3), length(max = 3), pattern("^a"))]
    untagged: Amount,
    #[schemars(range(max = 3), contains(pattern = "a"))]
    list: Vec<String>,
    #[schemars(length(max = 3))]
    number: u32,
}

#[derive(JsonSchema)]
struct Unbounded {
    map: BTreeMap<String, u8>,
    untagged: Amount,
    list: Vec<String>,
    number: u32,
}

/// The manual says that these bounds cannot be seen. If this fails, they can, and must be enforced.
#[test]
fn schemars_leaves_no_trace_of_a_bound_that_does_not_fit_its_type() {
    for inline in [false, true] {
        let settings = SchemaSettings::default().with(|it| it.inline_subschemas = inline);
        let mut first = settings.clone().into_generator();
        let mut second = settings.into_generator();
        assert_eq!(
            Bounded::json_schema(&mut first),
            Unbounded::json_schema(&mut second)
        );
        assert_eq!(format!("{first:?}"), format!("{second:?}"));
    }
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Outdated {
    #[schemars(extend("x-toolrack-unlisted" = true))]
    owner: Option<u8>,
    #[schemars(extend("x-toolrack-unlisted" = true))]
    title: String,
}

#[test]
fn an_unlisted_property_is_checked_and_in_the_contract_but_published_only_if_it_is_required() {
    let input = Input::of_type(SchemaGenerator::subschema_for::<Outdated>).unwrap();
    assert!(input.accepts(&json!({"title": "T", "owner": 1})));
    assert!(!input.accepts(&json!({"title": "T", "owner": 256})));
    assert!(input.contract()["properties"]["owner"].is_object());
    let published = input.published()["properties"].as_object().unwrap();
    assert_eq!(Vec::from_iter(published.keys()), ["title"]);
    assert_eq!(published["title"], json!({"type": "string"}));
}

#[test]
fn neither_an_error_nor_an_example_shows_an_unlisted_property() {
    let input = Input::of_type(SchemaGenerator::subschema_for::<Outdated>).unwrap();
    for key in ["colour", "owners"] {
        let problems = input.check(&mut json!({"title": "T", key: 1})).unwrap_err();
        let problem = problems.iter().next().unwrap().to_string();
        assert!(problem.ends_with("expected only `title`"), "{problem}");
    }
    assert!(input.check_strictly(&json!({"title": "T"})).is_ok());
    let example = json!({"title": "T", "owner": 1});
    assert!(input.check_strictly(&example).is_err());
}
