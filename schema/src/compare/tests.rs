//! A binary holds one schema for each tool, so pairs of random schemas are compared from inside.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{Direction, compare};
use crate::random::{keyword, root, value};

fn changes(side: Direction, old: &Value, new: &Value) -> Vec<(bool, String)> {
    let changes = compare(side, old, new, &[], |_, _, _| false).into_iter();
    changes
        .map(|change| {
            (
                change.is_breaking,
                format!("{}: {}", change.path, change.what),
            )
        })
        .collect()
}

/// Adds, replaces or removes one keyword, at any depth.
fn mutate(rng: &mut Rng, schema: &mut Map<String, Value>) {
    let mut count = 0;
    crate::keywords::each_child(schema, &mut |_, _| count += 1);
    let mut chosen = rng.i32(0..=count);
    if chosen < count {
        crate::keywords::each_child_mut(schema, &mut |_, child| {
            if let (0, Value::Object(child)) = (chosen, child) {
                mutate(rng, child);
            }
            chosen -= 1;
        });
    } else if rng.bool() {
        let (keyword, content) = keyword(rng, 1);
        schema.insert(keyword.to_owned(), content);
    } else if let Some(keyword) = rng.choice(
        schema
            .keys()
            .filter(|key| *key != "$defs")
            .cloned()
            .collect::<Vec<_>>(),
    ) {
        schema.shift_remove(&keyword);
    }
}

#[test]
fn when_nothing_breaks_old_arguments_stay_valid_and_new_results_fit_the_old_schema() {
    let mut rng = Rng::with_seed(8);
    let values: Vec<_> = (0..300).map(|_| value(&mut rng, 3)).collect();
    let mut passed = 0;
    let mut broke = 0;
    for _ in 0..1500 {
        let one = root(&mut rng);
        let mut other = one.clone();
        for _ in 0..rng.u8(1..3) {
            mutate(&mut rng, other.as_object_mut().unwrap());
        }
        let [one, other] = [&one, &other].map(|schema| {
            (
                schema,
                jsonschema::options()
                    .should_validate_formats(true)
                    .build(schema)
                    .unwrap(),
            )
        });
        for (narrow, wide) in [(&one, &other), (&other, &one)] {
            let input = changes(Direction::Input, narrow.0, wide.0);
            let output = changes(Direction::Output, wide.0, narrow.0);
            if [input, output]
                .iter()
                .all(|changes| changes.iter().any(|change| change.0))
            {
                broke += 1;
                continue;
            }
            passed += usize::from(narrow.0 != wide.0);
            for value in values.iter().filter(|value| narrow.1.is_valid(value)) {
                assert!(
                    wide.1.is_valid(value),
                    "{value} fits {} but not {}",
                    narrow.0,
                    wide.0
                );
            }
        }
    }
    assert!(
        passed > 500 && broke > 500,
        "{passed} passed and {broke} broke"
    );
}

#[test]
fn a_schema_does_not_differ_from_itself() {
    let mut rng = Rng::with_seed(9);
    for _ in 0..500 {
        let schema = root(&mut rng);
        assert_eq!(
            changes(Direction::Input, &schema, &schema.clone()),
            [],
            "{schema}"
        );
    }
}

#[test]
fn variants_are_told_apart_by_their_tags() {
    let variant = |name, most| {
        let properties = json!({"kind": {"enum": [name]}, "size": {"maximum": most}});
        json!({"type": "object", "properties": properties, "required": ["kind"]})
    };
    let old = json!({"anyOf": [variant("dot", 1), variant("circle", 9)]});
    let new = json!({"anyOf": [variant("square", 9), variant("circle", 5), variant("dot", 1)]});
    let narrowed = "(circle).size: maximum changed from 9 to 5";
    let added = r#": variant added: an object with `kind`: "square""#;
    assert_eq!(
        changes(Direction::Input, &old, &new),
        [
            (true, format!("input{narrowed}")),
            (false, format!("input{added}"))
        ]
    );
    assert_eq!(
        changes(Direction::Output, &old, &new),
        [
            (false, format!("output{narrowed}")),
            (true, format!("output{added}"))
        ]
    );
}

#[test]
fn a_recursive_type_is_compared_once_whatever_its_name() {
    let tree = |name: &str, kind| {
        let node = json!({"$ref": format!("#/$defs/{name}")});
        json!({"items": node, "$defs": {name: {"properties": {"next": node, "size": {"type": kind}}}}})
    };
    assert_eq!(
        changes(
            Direction::Input,
            &tree("Tree", "number"),
            &tree("Node", "number")
        ),
        []
    );
    assert_eq!(
        changes(
            Direction::Input,
            &tree("Tree", "number"),
            &tree("Node", "integer")
        ),
        [(
            true,
            r#"input[].size: type changed from "number" to "integer""#.to_owned()
        )]
    );
}

#[test]
fn rules_that_are_published_in_words_count() {
    let list = |description| json!({"items": {"type": "string", "description": description}});
    for (old, new) in [
        ("May be null.", "A name."),
        ("A time.", "A time.\n\nWritten like `09:30:00`."),
    ] {
        assert!(
            changes(Direction::Input, &list(old), &list(new))
                .iter()
                .any(|change| change.0)
        );
        assert!(
            changes(Direction::Input, &list(new), &list(old))
                .iter()
                .all(|change| !change.0)
        );
    }
}
