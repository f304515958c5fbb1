//! Has schemars inline only the types that take bounds.
//!
//! schemars drops a field's `range`, `length` or `pattern` if the field's type is a reference, and
//! its settings inline either every type or none. But even an inlining generator refers to a type
//! that it is still generating, since that is how it handles recursion. So each type that should
//! stay a reference is marked as being generated, by means of [`Unfinished`].

use std::{borrow::Cow, cell::RefCell, mem};

use schemars::{JsonSchema, Schema, SchemaGenerator};

/// Makes an inlining generator refer to the type that `earlier` has defined under each name.
/// `None` if one was not found.
pub(super) fn keep_references(
    mut generator: SchemaGenerator,
    earlier: &SchemaGenerator,
    names: &[&str],
) -> Option<SchemaGenerator> {
    // schemars exposes the id behind a name only in its `Debug` output, as `SchemaUid("id",
    // Deserialize): "Name"`.
    let shown = format!("{earlier:?}");
    for name in names {
        let (before, _) = shown.split_once(&format!("\", {:?}): {name:?}", earlier.contract()))?;
        let (_, id) = before.rsplit_once("SchemaUid(")?;
        TYPE_ID.set(serde_json::from_str(&format!("{id}\"")).ok()?);
        generator.subschema_for::<Unfinished>();
        generator = CAPTURED_GENERATOR.take()?;
    }
    Some(generator)
}

thread_local! {
    static TYPE_ID: RefCell<String> = const { RefCell::new(String::new()) };
    static CAPTURED_GENERATOR: RefCell<Option<SchemaGenerator>> = const { RefCell::new(None) };
}

/// A type that has the id in [`TYPE_ID`]. While it is being generated, it moves the generator into
/// [`CAPTURED_GENERATOR`], which then treats that id as in progress for ever.
struct Unfinished;

impl JsonSchema for Unfinished {
    fn schema_name() -> Cow<'static, str> {
        TYPE_ID.with_borrow(|id| id.clone().into())
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        CAPTURED_GENERATOR.set(Some(mem::take(generator)));
        true.into()
    }
}
