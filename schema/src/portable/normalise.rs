//! Brings what schemars generates to the normal form: inlined, closed, and free of `true`,
//! `const` and numeric formats.

use std::mem::take;

use schemars::{Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::Value;

use super::{
    bounds,
    definitions::{self, Definitions},
    newtypes, null, objects, unions,
};
use crate::{
    formats::{self, Direction},
    keywords::{self, Object},
};

/// How many schemas may be copied to spell out flattened enums, variant by variant.
const MAX_COPIED: usize = 4000;

/// Describes a type to schemars, as `SchemaGenerator::subschema_for::<T>` does.
pub type SchemaFn = fn(&mut SchemaGenerator) -> Schema;

pub(crate) fn of_type(of: SchemaFn, direction: Direction) -> Result<Object, String> {
    normal_form(direction, &|generator| of(generator).to_value())
}

pub(crate) fn normal_form(
    direction: Direction,
    generate: &dyn Fn(&mut SchemaGenerator) -> Value,
) -> Result<Object, String> {
    let run = |generator: &mut SchemaGenerator| {
        let root = generate(generator);
        let definitions = Definitions::new(&root, generator.take_definitions(false));
        (root, definitions)
    };
    let mut first = generator(direction, false);
    let (mut root, mut definitions) = run(&mut first);
    if definitions.can_all_be_inlined() {
        (root, definitions) = run(&mut generator(direction, true));
    } else if definitions.may_hide_bounds()
        && let Some(mut second) = newtypes::keep_references(
            generator(direction, true),
            &first,
            &definitions.to_refer_to(),
        )
    {
        (root, definitions) = run(&mut second);
    }
    if let Some(name) = definitions.hiding_bounds() {
        return Err(format!(
            "schemars would drop any bound on a field of the type `{name}`; put `#[schemars(inline)]` on that type"
        ));
    }
    if direction == Direction::Input {
        bounds::check_formats(&root, &definitions.bodies)?;
    }
    Ok(normalise_all(root, definitions, direction))
}

/// A schema in draft 2020-12, whose references all point into its `$defs`.
pub(crate) fn of_schema(mut root: Object, direction: Direction) -> Object {
    let bodies = root.shift_remove("$defs").map(keywords::into_object);
    let root = root.into();
    let definitions = Definitions::new(&root, bodies.unwrap_or_default());
    normalise_all(root, definitions, direction)
}

fn normalise_all(root: Value, definitions: Definitions, direction: Direction) -> Object {
    let mut normaliser = Normaliser {
        direction,
        definitions,
        inlining: Vec::new(),
        referenced: Vec::new(),
        copies_left: MAX_COPIED,
    };
    let mut root = keywords::into_object(root);
    normaliser.normalise(&mut root, Position::Root);

    let mut kept = Object::new();
    while let Some(name) = normaliser.referenced.get(kept.len()).cloned() {
        let mut body = normaliser.definitions.body(&name).unwrap_or_default();
        normaliser.normalise(&mut body, Position::Whole);
        kept.insert(name, body.into());
    }
    if !kept.is_empty() {
        root.insert("$defs".to_owned(), kept.into());
    }
    root
}

pub(crate) fn generator(direction: Direction, inline: bool) -> SchemaGenerator {
    let mut settings = match direction {
        Direction::Input => SchemaSettings::draft2020_12().for_deserialize(),
        Direction::Output => SchemaSettings::draft2020_12().for_serialize(),
    };
    settings.inline_subschemas = inline;
    settings.into_generator()
}

/// How much of a value a schema describes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    /// The whole value, at the root. Clients look for `type` and `properties` there, and follow no
    /// reference.
    Root,
    /// The whole value, anywhere else.
    Whole,
    /// One of several schemas for a value, so it must allow the keys that the others name.
    Part,
}

struct Normaliser {
    direction: Direction,
    definitions: Definitions,
    /// The definitions being inlined around the current schema.
    inlining: Vec<String>,
    referenced: Vec<String>,
    copies_left: usize,
}

impl Normaliser {
    fn normalise(&mut self, schema: &mut Object, position: Position) {
        let depth = self.inlining.len();
        let mut nullable = null::remove(schema);
        while self.inline(schema, position) {
            nullable |= null::remove(schema);
        }
        simplify_keywords(schema);

        let closes = self.direction == Direction::Input && position != Position::Part;
        let mut gathered = Vec::new();
        if closes {
            if position == Position::Whole {
                objects::distribute(schema, &mut self.copies_left);
            }
            gathered = objects::close(schema);
        }
        self.normalise_children(schema, position);

        unions::simplify(schema);
        if position == Position::Whole {
            objects::tie_to_variants(schema, gathered);
        }
        ensure_items(schema);
        formats::replace_numeric(schema, self.direction);
        if self.direction == Direction::Input {
            bounds::extend_to_text(schema);
            null::treat_as_absent(schema);
        }
        if nullable {
            null::allow(schema);
        }
        self.inlining.truncate(depth);
    }

    /// Replaces the schema's `$ref` by its target, unless it has to stay.
    fn inline(&mut self, schema: &mut Object, position: Position) -> bool {
        let Some(name) = definitions::target(schema) else {
            return false;
        };
        let Some(body) = self.definitions.body(&name) else {
            return false;
        };
        // Draft-07 ignores what stands beside a `$ref`, such as an enum's tag.
        let stands_alone = position != Position::Root
            && (schema.keys()).all(|keyword| keyword == "$ref" || keywords::is_annotation(keyword));
        if self.definitions.kept.contains(&name) && (stands_alone || self.inlining.contains(&name))
        {
            if !self.referenced.contains(&name) {
                self.referenced.push(name);
            }
            return false;
        }
        schema.shift_remove("$ref");
        keywords::merge(schema, body);
        self.inlining.push(name);
        true
    }

    fn normalise_children(&mut self, schema: &mut Object, position: Position) {
        let shares_keys = schema.contains_key("properties");
        keywords::each_child_mut(schema, &mut |keyword, child| {
            let position = match keyword {
                "additionalProperties" | "unevaluatedProperties" if *child == false => return,
                "anyOf" | "oneOf" if shares_keys || position == Position::Part => Position::Part,
                "allOf" | "not" | "if" | "then" | "else" | "dependentSchemas" | "contains" => {
                    Position::Part
                }
                "properties" if position == Position::Part && is_condition(child) => Position::Part,
                _ => Position::Whole,
            };
            let mut object = keywords::into_object(child.take());
            self.normalise(&mut object, position);
            *child = object.into();
        });
    }
}

/// A derived struct always names its type; a hand-written condition on a few keys seldom does.
fn is_condition(schema: &Value) -> bool {
    schema.get("properties").is_some() && schema.get("type").is_none()
}

fn simplify_keywords(schema: &mut Object) {
    schema.retain(|keyword, _| !matches!(keyword.as_str(), "$schema" | "$id"));
    if !schema.contains_key("enum")
        && let Some(only) = schema.shift_remove("const")
    {
        schema.insert("enum".to_owned(), vec![only].into());
    }
    let choices = keywords::list(schema, "enum");
    if !choices.is_empty() && choices.iter().all(Value::is_string) {
        schema.entry("type").or_insert("string".into());
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        *required = unions::distinct(take(required));
    }
}

/// Gives every array a single schema as `items`. Beside `prefixItems` it has no effect in 2020-12,
/// but it is all that a draft-07 client sees.
fn ensure_items(schema: &mut Object) {
    if schema.contains_key("items") || !keywords::has_type(schema, "array") {
        return;
    }
    let positions = keywords::list(schema, "prefixItems");
    let most = schema.get("maxItems").and_then(Value::as_u64);
    let mut items = Object::new();
    if !positions.is_empty() && most == Some(positions.len() as u64) {
        let schemas = unions::distinct(positions.to_vec());
        if schemas.len() == 1 {
            schema.shift_remove("prefixItems");
        }
        items.insert("anyOf".to_owned(), schemas.into());
        unions::simplify(&mut items);
    }
    schema.insert("items".to_owned(), items.into());
}
