//! A schema compiled into a graph, which validates values.
//!
//! `compile` makes one [`Node`] for each subschema, and turns each reference into an edge. A node
//! holds the JSON types that it allows, the nodes of its keys and items, and its other rules.
//! `validate` walks the graph beside a value, and so do repair and error reports.
//!
//! The `jsonschema` crate validates too, but it alone takes about as long to build as a whole rmcp
//! server. The tests compare this module with that crate and with JSON Schema's own suite.

mod assertions;
mod compile;
mod draft;
mod node;
mod references;
mod streaming;
mod strings;
#[cfg(test)]
mod tests;
mod types;
mod validate;
mod values;

use serde_json::Value;

pub(crate) use self::{
    node::{Node, NodeId, ROOT, SchemaGraph, Union},
    types::TypeSet,
};
use super::keywords::Object;

impl SchemaGraph {
    /// `Err` names the first keyword that cannot be enforced. Nothing is ever fetched.
    pub fn new(schema: Value) -> Result<Self, String> {
        match compile::compile(&schema) {
            (nodes, None) => Ok(Self { schema, nodes }),
            (_, Some(error)) => Err(format!("its schema cannot be used, {error}")),
        }
    }

    /// Compiles a schema without checking it. This is for a part of a valid schema, whose
    /// references may lead nowhere.
    pub fn new_unchecked(schema: Value) -> Self {
        let (nodes, _) = compile::compile(&schema);
        Self { schema, nodes }
    }

    /// The keywords of a node, unless it is `true` or `false`.
    pub fn keywords(&self, id: NodeId) -> Option<&Object> {
        self.schema.pointer(&self[id].pointer)?.as_object()
    }

    pub fn add_alias(&mut self, id: NodeId, alias: String, name: String) {
        self.nodes[id.index()].aliases.push((alias, name));
    }

    /// Whether some object has named keys and takes others too, as with a flattened map.
    pub fn has_open_struct(&self) -> bool {
        self.nodes.iter().any(|node| {
            let takes_others = node.other_keys.is_some_and(|id| !self.is_never(id));
            !node.properties.is_empty() && (node.has_patterns() || takes_others)
        })
    }

    pub fn is_never(&self, id: NodeId) -> bool {
        self[id].types == TypeSet::NONE
    }
}

/// Whether every keyword of a schema can be enforced. `Err` names the first that cannot.
pub fn verify(schema: &Value) -> Result<(), String> {
    SchemaGraph::new(schema.clone()).map(drop)
}
