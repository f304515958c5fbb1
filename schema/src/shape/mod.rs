//! A schema compiled into a graph. It decides what is valid, and repair and error reports walk it
//! beside a value.
//!
//! The `jsonschema` crate does the deciding too, but it alone takes about as long to build as a
//! whole rmcp server. The tests hold this module to that crate and to JSON Schema's own suite.

mod assertions;
mod compile;
mod cycles;
mod draft;
mod graph;
mod kinds;
mod references;
mod skim;
mod strings;
#[cfg(test)]
mod tests;
mod validate;
mod values;

use serde_json::Value;

pub(crate) use self::{
    graph::{Id, Node, ROOT, Shape, Union},
    kinds::Kinds,
};
use super::keywords::Object;

impl Shape {
    /// `Err` names the first keyword that cannot be enforced. Nothing is ever fetched.
    pub fn new(schema: Value) -> Result<Self, String> {
        match compile::compile(&schema) {
            (nodes, None) => Ok(Self { schema, nodes }),
            (_, Some(fault)) => Err(format!("its schema cannot be used, {fault}")),
        }
    }

    pub fn whole(&self) -> &Value {
        &self.schema
    }

    /// For describing a schema that was cut out of a sound one, so its references may lead nowhere.
    pub fn of_excerpt(schema: Value) -> Self {
        let (nodes, _) = compile::compile(&schema);
        Self { schema, nodes }
    }

    /// The keywords of a node, unless it is `true` or `false`.
    pub fn keywords(&self, id: Id) -> Option<&Object> {
        self.schema.pointer(&self[id].pointer)?.as_object()
    }
}

/// Whether every keyword of a schema can be enforced. `Err` names the first that cannot.
pub fn verify(schema: &Value) -> Result<(), String> {
    Shape::new(schema.clone()).map(drop)
}
