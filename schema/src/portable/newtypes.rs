//! schemars drops a field's `range`, `length` or `pattern` when the field's type is a reference,
//! and it can only inline every type or none. This has it inline just those that take bounds.

use std::{borrow::Cow, cell::RefCell, mem};

use schemars::{JsonSchema, Schema, SchemaGenerator};

/// Makes an inlining generator refer to the type that `earlier` has defined under each name.
/// `None` if one was not found.
pub(super) fn keep_references(
    mut generator: SchemaGenerator,
    earlier: &SchemaGenerator,
    names: &[&str],
) -> Option<SchemaGenerator> {
    // Only here does schemars show the id behind a name: `SchemaUid("id", Deserialize): "Name"`.
    let shown = format!("{earlier:?}");
    for name in names {
        let (before, _) = shown.split_once(&format!("\", {:?}): {name:?}", earlier.contract()))?;
        let (_, id) = before.rsplit_once("SchemaUid(")?;
        ID.set(serde_json::from_str(&format!("{id}\"")).ok()?);
        generator.subschema_for::<Unfinished>();
        generator = TAKEN.take()?;
    }
    Some(generator)
}

thread_local! {
    static ID: RefCell<String> = const { RefCell::new(String::new()) };
    static TAKEN: RefCell<Option<SchemaGenerator>> = const { RefCell::new(None) };
}

/// A generator refers to any type that it is in the middle of. This one poses as [`ID`], and takes
/// the generator away at that moment.
struct Unfinished;

impl JsonSchema for Unfinished {
    fn schema_name() -> Cow<'static, str> {
        ID.with_borrow(|id| id.clone().into())
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        TAKEN.set(Some(mem::take(generator)));
        true.into()
    }
}
