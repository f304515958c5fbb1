//! Reads a valid value into its Rust type, also where serde alone would refuse it or lose part of
//! it.
//!
//! serde buffers what is inside a tagged enum or a flattened struct, and then no longer knows that
//! a map's keys are integers. It also turns a flattened `Option` into `None` on any error,
//! silently.
//!
//! So values are read with [`Reader`], whose error type records every error that is made, even one
//! that serde discards. Nearly every value reads with no error at all, and that is the end of it.
//! Otherwise it is read again with integer keys marked, and `dropped` checks whether a discarded
//! error has cost a key that was sent.

mod aliases;
mod dropped;
mod error;
pub(crate) mod messages;
mod objects;
mod reader;
#[cfg(test)]
mod tests;

use serde::de::DeserializeOwned;
use serde_json::{Number, Value};

pub use self::error::Unreadable;
pub(crate) use self::{
    aliases::alias_in,
    dropped::CheckedKeys,
    error::{ReadAttempt, TryReadFn, removed},
    reader::{Mutation, ReadOptions, Reader, try_read},
};
use self::{dropped::DroppedKeySearch, error::Error};
use crate::graph::{ROOT, SchemaGraph};

/// `key` is where the value lies in the root. Without one, it is the root.
pub(crate) fn read<T: DeserializeOwned>(
    graph: &SchemaGraph,
    known: &CheckedKeys,
    key: Option<&str>,
    value: &Value,
) -> Result<T, Unreadable> {
    let mut kept = None;
    read_erased(graph, known, key, value, &mut |reader| {
        let read = T::deserialize(reader)?;
        if !reader.is_mutated() {
            kept = Some(read);
        }
        Ok(())
    })?;
    Ok(kept.expect("kept by the attempt that succeeded"))
}

fn read_erased(
    graph: &SchemaGraph,
    known: &CheckedKeys,
    key: Option<&str>,
    value: &Value,
    deserialize: &mut dyn FnMut(Reader<'_>) -> Result<(), Error>,
) -> Result<(), Unreadable> {
    let mut attempt = |options: &ReadOptions<'_>| {
        ReadAttempt::of(|| deserialize(Reader::new(value, options))).discarded()
    };
    if attempt(&ReadOptions::UNCHANGED).is_ok_and(|discarded| discarded.is_empty()) {
        return Ok(());
    }
    let id = key.map_or(Some(ROOT), |key| graph[ROOT].member(key));
    let objects = id.map_or_else(Vec::new, |id| objects::all(graph, id, value));
    let integer_keyed = objects::integer_keyed(graph, &objects);
    let mut carefully = |as_floats| {
        let options = ReadOptions {
            integer_keyed: Some(&integer_keyed),
            as_floats,
            key_mutation: None,
        };
        let discarded = attempt(&options)?;
        let search = DroppedKeySearch {
            graph,
            known,
            options,
            discarded,
            attempt: &mut attempt,
        };
        search.check_objects(value, &objects)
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
