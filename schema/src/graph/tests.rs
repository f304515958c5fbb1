//! A binary holds one schema for each tool, and repair follows a refusal, so verdicts on thousands
//! of schemas are taken from inside.

use std::{env, fs, path::Path};

use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ROOT, SchemaGraph};
use crate::random;

fn graph(schema: &Value) -> Result<SchemaGraph, String> {
    SchemaGraph::new(schema.clone())
}

#[test]
fn random_schemas_give_the_verdicts_of_the_jsonschema_crate() {
    let mut rng = Rng::with_seed(9);
    let values: Vec<_> = (0..200).map(|_| random::value(&mut rng, 3)).collect();
    let texts: Vec<_> = values.iter().map(Value::to_string).collect();
    let mut verdicts = [0, 0];
    for _ in 0..2000 {
        let schema = random::root(&mut rng);
        let ours = graph(&schema).unwrap();
        let options = jsonschema::options().should_validate_formats(true);
        let theirs = options.build(&schema).unwrap();
        for (value, text) in values.iter().zip(&texts) {
            let verdict = theirs.is_valid(value);
            assert_eq!(
                ours.accepts_text(text, &mut |_| {}),
                verdict,
                "{text} for {schema}"
            );
            assert_eq!(ours.accepts(ROOT, value), verdict, "{value} for {schema}");
            verdicts[usize::from(verdict)] += 1;
        }
    }
    assert!(verdicts.iter().all(|n| *n > 100_000), "{verdicts:?}");
}

#[test]
fn damaged_texts_give_the_verdicts_of_the_jsonschema_crate() {
    let mut rng = Rng::with_seed(10);
    let letters: Vec<_> = "0123456789012359-+:./~#%{}*,@ TZaFé\n".chars().collect();
    for (format, sound) in [
        ("date", "2024-02-29"),
        ("date-time", "1998-12-31T15:59:60.123-08:00"),
        ("time", "09:30:00Z"),
        ("email", "first.last@example.com"),
        ("hostname", "www.example.com"),
        ("ipv4", "192.0.2.1"),
        ("ipv6", "2001:db8::1"),
        ("json-pointer", "/a~0b/0"),
        ("relative-json-pointer", "1/name"),
        ("uri", "https://example.com/a%20b?c#d"),
        ("uri-template", "/items/{id}{?a,b:3}"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000"),
    ] {
        let schema = json!({ "format": format });
        let ours = graph(&schema).unwrap();
        let options = jsonschema::options().should_validate_formats(true);
        let theirs = options.build(&schema).unwrap();
        assert!(ours.accepts(ROOT, &sound.into()), "{sound}");
        for _ in 0..2000 {
            let mut text: Vec<_> = sound.chars().collect();
            for _ in 0..rng.u8(1..3) {
                let at = rng.usize(..text.len());
                let letter = rng.choice(&letters).copied().filter(|_| rng.u8(..5) > 0);
                text.splice(at..at + usize::from(rng.u8(..5) > 0), letter);
            }
            let text = Value::from(String::from_iter(text));
            let verdict = theirs.is_valid(&text);
            assert_eq!(ours.accepts(ROOT, &text), verdict, "{text} for {format}");
        }
    }
}

#[test]
fn numbers_are_compared_exactly() {
    let above_floats = (1_u64 << 53) + 1;
    for (schema, value, verdict) in [
        (
            json!({"maximum": 2_f64.powi(53)}),
            json!(above_floats),
            false,
        ),
        (json!({"minimum": u64::MAX}), json!(u64::MAX - 1), false),
        (json!({"maximum": u64::MAX}), json!(2_f64.powi(64)), false),
        (json!({"const": 0}), json!(-0.0), true),
        (json!({"multipleOf": 0.1}), json!(0.3), true),
        (json!({"multipleOf": 0.01}), json!(19.999), false),
        (json!({"multipleOf": 2}), json!(above_floats), false),
        (json!({"multipleOf": 1e-300}), json!(1e300), true),
        (json!({"multipleOf": 1e300}), json!(1e-300), false),
    ] {
        let accepted = graph(&schema).unwrap().accepts(ROOT, &value);
        assert_eq!(accepted, verdict, "{value} for {schema}");
    }
}

#[derive(Deserialize)]
struct Group {
    description: String,
    schema: Value,
    tests: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    description: String,
    data: Value,
    valid: bool,
}

/// What a schema of the suite may be refused for. The manual names each.
const REFUSALS: [&str; 3] = [
    "no other document is read",
    "several dynamic anchors",
    "must name a draft",
];

/// Files that expect what the manual does not promise: that formats are only notes, that encoded
/// content and international host names are checked, and that `1.0` is no integer.
const LEFT_OUT: [&str; 4] = [
    "/format.json",
    "optional/content.json",
    "/idn-hostname.json",
    "/zeroTerminatedFloats.json",
];

#[test]
#[ignore = "needs the suite's files, which .ci/checks/json-schema fetches"]
fn json_schemas_own_suite_passes() {
    let suite = env::var("JSON_SCHEMA_SUITE").unwrap();
    let mut passed = 0;
    let mut refused = 0;
    let mut wrong = Vec::new();
    for (folder, draft) in [
        ("draft4", "draft-04"),
        ("draft6", "draft-06"),
        ("draft7", "draft-07"),
        ("draft2019-09", "draft/2019-09"),
        ("draft2020-12", "draft/2020-12"),
    ] {
        for (name, mut group) in groups(Path::new(&suite), folder) {
            if let Value::Object(schema) = &mut group.schema {
                let uri = format!("https://json-schema.org/{draft}/schema");
                schema.entry("$schema").or_insert(uri.into());
            }
            let compiled = graph(&group.schema);
            for case in &group.tests {
                let name = format!("{name}: {}: {}", group.description, case.description);
                match &compiled {
                    _ if LEFT_OUT.iter().any(|words| name.contains(words)) => {}
                    Ok(graph) if graph.accepts(ROOT, &case.data) == case.valid => passed += 1,
                    Ok(_) => wrong.push(format!("{name}: {}", case.data)),
                    Err(why) if REFUSALS.iter().any(|words| why.contains(words)) => refused += 1,
                    Err(why) => wrong.push(format!("{name}: {why}")),
                }
            }
        }
    }
    println!("{passed} cases pass, and the schemas of {refused} are refused");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(passed > 6000 && refused < 250);
}

fn groups(suite: &Path, folder: &str) -> Vec<(String, Group)> {
    let mut all = Vec::new();
    for entry in fs::read_dir(suite.join(folder)).unwrap() {
        let entry = entry.unwrap();
        let name = format!("{folder}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            all.extend(groups(suite, &name));
        } else {
            let file: Vec<Group> =
                serde_json::from_slice(&fs::read(entry.path()).unwrap()).unwrap();
            all.extend(file.into_iter().map(|group| (name.clone(), group)));
        }
    }
    all
}
