//! Tells from a look at a value which branch of a union it was meant for.

use serde_json::Value;

use super::fuel::{Fuel, MOST_HOPS};
use crate::{
    keywords::Object,
    shape::{Id, Kinds, Node, Shape},
};

impl Shape {
    /// The branches that a look at the value's type and keys does not rule out. For a tagged enum
    /// or an `Option` that is at most one, so nothing has to be tried.
    pub fn candidates(&self, branches: &[Id], value: &Value) -> Vec<Id> {
        let fits = |id: &Id| {
            self[*id].kinds.has(Kinds::of(value))
                && (value.as_object()).is_none_or(|members| self.could_fit(*id, members))
        };
        branches.iter().copied().filter(fits).collect()
    }

    /// The first branch that a valid value fits.
    pub fn taken(&self, branches: &[Id], value: &Value, fuel: &mut Fuel) -> Option<Id> {
        let candidates = self.candidates(branches, value);
        let is_taken =
            |id: &Id| candidates.len() == 1 || (fuel.spend_on(value) && self.accepts(*id, value));
        candidates.iter().copied().find(is_taken)
    }

    fn could_fit(&self, id: Id, members: &Object) -> bool {
        let node = &self[self.resolved(id)];
        let has = |name: &String| {
            members.contains_key(name)
                || (node.aliases.iter())
                    .any(|(alias, of)| of == name && members.contains_key(alias))
        };
        let is_known = |key: &String| {
            node.member(key).is_none_or(|id| !self.is_never(id)) || node.aliased_by(key).is_some()
        };
        node.required.iter().all(has)
            && self.allows_tags(id, members)
            && (members.keys()).all(is_known)
    }

    pub fn allows_tags(&self, id: Id, members: &Object) -> bool {
        self.tags(id)
            .all(|(key, tag)| is_among(members.get(key), tag))
    }

    /// The required keys of an object that take only listed strings, with their schemas.
    pub fn tags(&self, id: Id) -> impl Iterator<Item = (&str, &Node)> {
        let node = &self[self.resolved(id)];
        node.required.iter().filter_map(|key| {
            let tag = &self[*node.properties.get(key)?];
            (tag.kinds == Kinds::STRING && tag.names().next().is_some()).then_some((&**key, tag))
        })
    }

    /// The target of a node that is only a reference.
    pub fn resolved(&self, mut id: Id) -> Id {
        for _ in 0..MOST_HOPS {
            match self[id].parts[..] {
                [target] if self[id].is_reference => id = target,
                _ => break,
            }
        }
        id
    }

    pub fn is_never(&self, id: Id) -> bool {
        self[id].kinds == Kinds::NONE
    }
}

/// Whether the value is one of the tag's names, in any letter case, or an alias.
pub(super) fn is_among(value: Option<&Value>, tag: &Node) -> bool {
    let text = value.and_then(Value::as_str);
    text.is_some_and(|text| {
        tag.names().any(|name| name.eq_ignore_ascii_case(text)) || tag.aliased_by(text).is_some()
    })
}
