//! Validates JSON text as it is parsed, so that a large result is never built as one `Value`.
//!
//! Lists, objects and strings are streamed if their schemas ask only for a type and required keys.
//! Any other part is parsed into a `Value` and validated as usual.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use super::{
    TypeSet,
    node::{Node, NodeId, ROOT, SchemaGraph},
};

impl SchemaGraph {
    /// Returns true only if the text is valid. After false, the caller must validate it as a
    /// `Value`, because some valid text is refused here, such as a key with an escape. `inspect` is
    /// called with each part that is parsed into a `Value`, and those include every number.
    pub fn accepts_text(&self, json: &str, inspect: &mut dyn FnMut(&Value)) -> bool {
        let mut json = serde_json::Deserializer::from_str(json);
        let graph = self;
        let id = Some(ROOT);
        let check = ValueCheck { graph, id, inspect };
        check.deserialize(&mut json).is_ok() && json.end().is_ok()
    }
}

struct ValueCheck<'a> {
    graph: &'a SchemaGraph,
    /// `None` if anything goes.
    id: Option<NodeId>,
    inspect: &'a mut dyn FnMut(&Value),
}

/// The check of a value whose node [`can_be_walked`].
struct StreamingCheck<'a> {
    check: ValueCheck<'a>,
    node: &'a Node,
}

impl<'de> DeserializeSeed<'de> for ValueCheck<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(mut self, json: D) -> Result<(), D::Error> {
        let graph = self.graph;
        match self.id.map(|id| &graph[id]) {
            Some(node) if node.is_reference && node.parts.len() == 1 => {
                self.part(Some(node.parts[0])).deserialize(json)
            }
            Some(node) if can_be_walked(node) => {
                json.deserialize_any(StreamingCheck { check: self, node })
            }
            _ => {
                let value = Value::deserialize(json)?;
                (self.inspect)(&value);
                require(self.id.is_none_or(|id| graph.accepts(id, &value)))
            }
        }
    }
}

fn can_be_walked(node: &Node) -> bool {
    !node.types.has(TypeSet::INTEGER | TypeSet::FRACTION)
        && node.rules.is_empty()
        && node.parts.is_empty()
        && node.unions.is_empty()
        && node.patterns.is_empty()
        && node.required.len() <= u64::BITS as usize
}

fn require<E: Error>(holds: bool) -> Result<(), E> {
    holds.then_some(()).ok_or_else(|| E::custom("not valid"))
}

impl ValueCheck<'_> {
    fn part(&mut self, id: Option<NodeId>) -> ValueCheck<'_> {
        let graph = self.graph;
        let inspect = &mut *self.inspect;
        ValueCheck { graph, id, inspect }
    }
}

impl<'de> Visitor<'de> for StreamingCheck<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("what the schema allows")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        require(self.node.types.has(TypeSet::NULL))
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<(), E> {
        require(self.node.types.has(TypeSet::BOOLEAN))
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<(), E> {
        require(self.node.types.has(TypeSet::STRING))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let node = self.node;
        let mut index = 0;
        require(node.types.has(TypeSet::ARRAY))?;
        while items
            .next_element_seed(self.check.part(node.item(index)))?
            .is_some()
        {
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        let node = self.node;
        let mut found = 0_u64;
        require(node.types.has(TypeSet::OBJECT))?;
        while let Some(key) = members.next_key::<&str>()? {
            // With `arbitrary_precision`, serde_json shows a number as an object with such a key.
            require(!key.starts_with("$serde_json"))?;
            if let Some(index) = node.required.iter().position(|name| name == key) {
                found |= 1 << index;
            }
            members.next_value_seed(self.check.part(node.member(key)))?;
        }
        require(found.count_ones() as usize == node.required.len())
    }
}
