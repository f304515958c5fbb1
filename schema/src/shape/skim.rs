//! Validates JSON text as it is read, so that a large result never becomes one `Value`.
//!
//! It walks only the lists, objects and strings whose schemas ask for no more than a type and
//! required keys. Each other part is read whole, and judged as any value is.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use super::{
    Kinds,
    graph::{Id, Node, ROOT, Shape},
};

impl Shape {
    /// `true` if the text is valid. It may be valid otherwise too, such as with an escape in a key.
    /// `see` is shown parts of it that hold every number.
    pub fn plainly_accepts(&self, json: &str, see: &mut dyn FnMut(&Value)) -> bool {
        let mut json = serde_json::Deserializer::from_str(json);
        let (shape, id) = (self, Some(ROOT));
        Part { shape, id, see }.deserialize(&mut json).is_ok() && json.end().is_ok()
    }
}

struct Part<'a> {
    shape: &'a Shape,
    /// `None` if anything goes.
    id: Option<Id>,
    see: &'a mut dyn FnMut(&Value),
}

struct Walk<'a> {
    shape: &'a Shape,
    node: &'a Node,
    see: &'a mut dyn FnMut(&Value),
}

impl<'de> DeserializeSeed<'de> for Part<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        let Self { shape, id, see } = self;
        match id.map(|id| &shape[id]) {
            Some(node) if node.is_reference && node.parts.len() == 1 => {
                let id = Some(node.parts[0]);
                return Self { shape, id, see }.deserialize(json);
            }
            Some(node) if can_be_walked(node) => {
                return json.deserialize_any(Walk { shape, node, see });
            }
            _ => {}
        }
        let value = Value::deserialize(json)?;
        see(&value);
        require(id.is_none_or(|id| shape.accepts(id, &value)))
    }
}

fn can_be_walked(node: &Node) -> bool {
    !node.kinds.has(Kinds::INTEGER | Kinds::FRACTION)
        && node.rules.is_empty()
        && node.parts.is_empty()
        && node.unions.is_empty()
        && node.patterns.is_empty()
        && node.required.len() <= u64::BITS as usize
}

fn require<E: Error>(holds: bool) -> Result<(), E> {
    holds.then_some(()).ok_or_else(|| E::custom("not valid"))
}

impl Walk<'_> {
    fn part(&mut self, id: Option<Id>) -> Part<'_> {
        let (shape, see) = (self.shape, &mut *self.see);
        Part { shape, id, see }
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("what the schema allows")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        require(self.node.kinds.has(Kinds::NULL))
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<(), E> {
        require(self.node.kinds.has(Kinds::BOOLEAN))
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<(), E> {
        require(self.node.kinds.has(Kinds::STRING))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let (node, mut index) = (self.node, 0);
        require(node.kinds.has(Kinds::ARRAY))?;
        while items
            .next_element_seed(self.part(node.item(index)))?
            .is_some()
        {
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        let (node, mut found) = (self.node, 0_u64);
        require(node.kinds.has(Kinds::OBJECT))?;
        while let Some(key) = members.next_key::<&str>()? {
            // With `arbitrary_precision`, serde_json shows a number as an object with such a key.
            require(!key.starts_with("$serde_json"))?;
            if let Some(index) = node.required.iter().position(|name| name == key) {
                found |= 1 << index;
            }
            members.next_value_seed(self.part(node.member(key)))?;
        }
        require(found.count_ones() as usize == node.required.len())
    }
}
