//! Has serde produce each message that `messages` reads.

#![expect(dead_code, reason = "the types are only ever deserialized")]

use std::num::NonZeroU8;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{ReadOptions, messages, try_read};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Item {
    #[serde(alias = "title")]
    name: String,
}

#[derive(Deserialize)]
struct Pair(u8, u8);

#[derive(Deserialize)]
enum Colour {
    #[serde(alias = "Crimson")]
    Red,
    Green,
}

#[derive(Deserialize)]
struct Flattened<T> {
    #[serde(flatten)]
    inner: T,
}

/// serde buffers the value of an untagged enum.
#[derive(Deserialize)]
#[serde(untagged)]
enum Buffered<T> {
    Only(T),
}

fn errors<T: DeserializeOwned>(value: Value) -> Vec<String> {
    try_read::<T>(&value, &ReadOptions::UNCHANGED).errors
}

fn error<T: DeserializeOwned>(value: Value) -> String {
    errors::<T>(value).remove(0)
}

#[test]
fn a_missing_or_duplicate_field_is_named() {
    let missing = error::<Item>(json!({}));
    assert_eq!(messages::missing_field(&missing), Some("name"));
    let duplicate = error::<Item>(json!({ "name": "a", "title": "b" }));
    assert_eq!(messages::duplicate_field(&duplicate), Some("name"));
}

#[test]
fn an_enum_lists_its_variants_and_their_aliases() {
    let message = error::<Buffered<Colour>>(json!("?"));
    let mut names: Vec<_> = messages::expected_variants(&message).unwrap().collect();
    names.sort_unstable();
    assert_eq!(names, ["Crimson", "Green", "Red"]);
}

#[test]
fn a_buffered_integer_of_128_bits_is_unsupported() {
    for message in [
        error::<Buffered<i128>>(json!(1)),
        error::<Buffered<u128>>(json!(1)),
    ] {
        assert!(messages::is_unsupported_integer(&message), "{message}");
    }
}

#[test]
fn a_wrong_structure_is_told_from_a_types_own_validation() {
    for message in [
        error::<String>(json!(1)),
        error::<Item>(json!({})),
        error::<Item>(json!({ "other": 1 })),
        error::<Colour>(json!("Blue")),
        errors::<Buffered<u8>>(json!("a")).remove(1),
        error::<Flattened<Colour>>(json!({})),
        error::<u8>(json!(-1)),
        error::<u16>(json!(-1)),
        error::<u32>(json!(-1)),
        error::<u64>(json!(-1)),
        error::<usize>(json!(-1)),
        error::<i8>(json!(u64::MAX)),
        error::<i16>(json!(u64::MAX)),
        error::<i32>(json!(u64::MAX)),
        error::<i64>(json!(u64::MAX)),
        error::<isize>(json!(u64::MAX)),
        error::<NonZeroU8>(json!(0)),
        error::<char>(json!("ab")),
        error::<[u8; 2]>(json!([1])),
        error::<(u8, u8)>(json!([1])),
        error::<Pair>(json!([1])),
        error::<Item>(json!([])),
        error::<Buffered<Colour>>(json!({})),
        error::<Buffered<Pair>>(json!([1, 2, 3])),
    ] {
        assert!(messages::is_type_mismatch(&message), "{message}");
    }
    let own = error::<std::net::Ipv4Addr>(json!("nowhere"));
    assert!(!messages::is_type_mismatch(&own), "{own}");
}
