//! Reads a valid value into its Rust type, where serde alone would refuse it or lose part of it.
//!
//! serde buffers what is inside a tagged enum or a flattened struct, and then no longer knows that
//! a key is an integer. It also turns a flattened `Option` into `None` on any error, without a
//! word. A value that reads with no error at all, as nearly all do, pays for none of this.

mod aliases;
mod dropped;
mod error;
mod objects;
mod plan;
mod reader;

use serde::de::DeserializeOwned;
use serde_json::{Number, Value};

pub use self::error::Unreadable;
pub(crate) use self::{
    aliases::alias_in,
    dropped::KeysThatCount,
    error::{Reading, TryFn, removed},
    plan::{Harm, Plan, Tamper},
    reader::{Reader, try_on},
};
use self::{dropped::Search, error::Error};
use crate::shape::{ROOT, Shape};

/// `key` is where the value lies in the root. Without one, it is the root.
pub(crate) fn read<T: DeserializeOwned>(
    shape: &Shape,
    known: &KeysThatCount,
    key: Option<&str>,
    value: &Value,
) -> Result<T, Unreadable> {
    let mut kept = None;
    read_erased(shape, known, key, value, &mut |reader| {
        let read = T::deserialize(reader)?;
        if !reader.is_tampered() {
            kept = Some(read);
        }
        Ok(())
    })?;
    Ok(kept.expect("kept by the attempt that succeeded"))
}

fn read_erased(
    shape: &Shape,
    known: &KeysThatCount,
    key: Option<&str>,
    value: &Value,
    deserialize: &mut dyn FnMut(Reader<'_>) -> Result<(), Error>,
) -> Result<(), Unreadable> {
    let mut attempt =
        |plan: &Plan<'_>| Reading::of(|| deserialize(Reader::new(value, plan))).swallowed();
    if attempt(&Plan::AS_SENT).is_ok_and(|swallowed| swallowed.is_empty()) {
        return Ok(());
    }
    let id = key.map_or(Some(ROOT), |key| shape[ROOT].member(key));
    let objects = id.map_or_else(Vec::new, |id| objects::all(shape, id, value));
    let integer_keyed = objects::integer_keyed(shape, &objects);
    let mut carefully = |as_floats| {
        let plan = Plan {
            integer_keyed: Some(&integer_keyed),
            as_floats,
            tamper: None,
        };
        let swallowed = attempt(&plan)?;
        let search = Search {
            shape,
            known,
            plan,
            swallowed,
            attempt: &mut attempt,
        };
        search.in_all(value, &objects)
    };
    match carefully(false) {
        Err(_) if has_arbitrary_precision() => carefully(true),
        outcome => outcome,
    }
}

/// Whether some crate of the program has turned on that feature of serde_json.
fn has_arbitrary_precision() -> bool {
    "1.50"
        .parse()
        .is_ok_and(|number: Number| number.to_string().len() == 4)
}
