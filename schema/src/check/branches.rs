//! Picks the branch of a union that a value was meant for, from its type, keys and tags.

use serde_json::Value;

use super::budget::WorkBudget;
use crate::{
    graph::{Node, NodeId, SchemaGraph, TypeSet},
    keywords::{MAX_HOPS, Object},
};

impl SchemaGraph {
    /// The branches that the value's type and keys do not rule out. For a tagged enum or an
    /// `Option` there is at most one, so no branch has to be validated.
    pub fn candidates(&self, branches: &[NodeId], value: &Value) -> Vec<NodeId> {
        let fits = |id: &NodeId| {
            self[*id].types.has(TypeSet::of(value))
                && (value.as_object()).is_none_or(|members| self.could_fit(*id, members))
        };
        branches.iter().copied().filter(fits).collect()
    }

    /// The first branch that a valid value fits.
    pub fn first_matching(
        &self,
        branches: &[NodeId],
        value: &Value,
        budget: &mut WorkBudget,
    ) -> Option<NodeId> {
        let candidates = self.candidates(branches, value);
        let is_taken = |id: &NodeId| {
            candidates.len() == 1 || (budget.spend_on(value) && self.accepts(*id, value))
        };
        candidates.iter().copied().find(is_taken)
    }

    fn could_fit(&self, id: NodeId, members: &Object) -> bool {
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

    pub fn allows_tags(&self, id: NodeId, members: &Object) -> bool {
        self.tags(id)
            .all(|(key, tag)| is_among(members.get(key), tag))
    }

    /// The required keys of an object that take only listed strings, with their schemas.
    pub fn tags(&self, id: NodeId) -> impl Iterator<Item = (&str, &Node)> {
        let node = &self[self.resolved(id)];
        node.required.iter().filter_map(|key| {
            let tag = &self[*node.properties.get(key)?];
            (tag.types == TypeSet::STRING && tag.names().next().is_some()).then_some((&**key, tag))
        })
    }

    /// The target of a node that is only a reference.
    pub fn resolved(&self, mut id: NodeId) -> NodeId {
        for _ in 0..MAX_HOPS {
            match self[id].parts[..] {
                [target] if self[id].is_reference => id = target,
                _ => break,
            }
        }
        id
    }
}

/// Whether the value is one of the tag's names, in any letter case, or an alias.
pub(super) fn is_among(value: Option<&Value>, tag: &Node) -> bool {
    let text = value.and_then(Value::as_str);
    text.is_some_and(|text| {
        tag.names().any(|name| name.eq_ignore_ascii_case(text)) || tag.aliased_by(text).is_some()
    })
}
