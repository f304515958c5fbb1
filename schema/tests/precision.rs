//! `.ci/checks/json-schema` runs this with serde_json's `arbitrary_precision` too.

use serde_json::json;
use toolrack_schema::Input;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(tag = "kind")]
enum Payment {
    Cash { amount: f64 },
}

#[test]
fn a_fraction_is_read_inside_a_tagged_enum() {
    let input = Input::hand_written(json!({"type": "object"})).unwrap();
    let sent = serde_json::from_str(r#"{"kind": "Cash", "amount": 1.50}"#).unwrap();
    let read: Payment = input.read("payment", &sent).unwrap();
    assert_eq!(read, Payment::Cash { amount: 1.5 });
}
