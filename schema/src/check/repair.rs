//! Repairs the parts of a value that are invalid as sent and can mean only one thing.

use serde_json::Value;

use super::{
    budget::{self, MAX_NESTING, WorkBudget},
    retype,
    unquote::unquote,
};
use crate::{
    graph::{NodeId, ROOT, SchemaGraph, TypeSet, Union},
    keywords::MAX_HOPS,
};

pub(crate) fn repair(graph: &SchemaGraph, value: &mut Value) {
    let budget = WorkBudget::for_value(value);
    Repair { graph, budget }.value(ROOT, value, 0);
}

struct Repair<'a> {
    graph: &'a SchemaGraph,
    budget: WorkBudget,
}

impl<'a> Repair<'a> {
    /// `depth` counts the lists and objects around the value.
    fn value(&mut self, id: NodeId, value: &mut Value, depth: usize) {
        if value.is_string()
            && self.budget.spend_on(value)
            && !self.graph.accepts(id, value)
            && let Some(repaired) = value.as_str().and_then(|text| self.meaning(id, text))
            && budget::nesting(&repaired) <= MAX_NESTING.saturating_sub(depth)
        {
            *value = repaired;
        }
        if let Some(whole) = retype::as_integer(value)
            && self.graph[id].types.has(TypeSet::INTEGER)
            && !self.graph[id].types.has(TypeSet::FRACTION)
            && !self.graph.accepts(id, value)
        {
            *value = whole;
        }
        if value.is_array() || value.is_object() {
            self.container(id, value, depth, 0);
        }
    }

    /// The value that an invalid string stands for: null, an enum's choice, or JSON in quotes.
    fn meaning(&mut self, id: NodeId, text: &str) -> Option<Value> {
        let types = self.graph[id].types;
        if is_blank(text) {
            return (types.has(TypeSet::NULL) && !types.has(TypeSet::TEXT)).then_some(Value::Null);
        }
        let mut matches = Vec::new();
        self.choices_like(id, text, &mut matches, 0);
        match matches[..] {
            [only] => Some(only.into()),
            _ => unquote(text, types),
        }
    }

    /// Collects the enum values that differ from `text` only in letter case, or have it as an alias.
    fn choices_like(&mut self, id: NodeId, text: &str, found: &mut Vec<&'a str>, hops: usize) {
        let graph = self.graph;
        let node = &graph[id];
        if hops > MAX_HOPS || !node.types.has(TypeSet::STRING) || !self.budget.spend(1) {
            return;
        }
        let like = node.names().filter(|name| name.eq_ignore_ascii_case(text));
        for name in like.chain(node.aliased_by(text)) {
            if !found.contains(&name) {
                found.push(name);
            }
        }
        let branches = node.unions.iter().flat_map(|union| &union.branches);
        for inner in node.parts.iter().chain(branches) {
            self.choices_like(*inner, text, found, hops + 1);
        }
    }

    fn container(&mut self, id: NodeId, value: &mut Value, depth: usize, hops: usize) {
        let graph = self.graph;
        let node = &graph[id];
        if hops > MAX_HOPS || !node.types.has(TypeSet::of(value)) {
            return;
        }
        match value {
            Value::Array(items) if self.budget.spend(1 + items.len()) => {
                for (index, item) in items.iter_mut().enumerate() {
                    if let Some(id) = node.item(index) {
                        self.value(id, item, depth + 1);
                    }
                }
            }
            Value::Object(members) if self.budget.spend(1 + members.len()) => {
                for (alias, name) in &node.aliases {
                    if !members.contains_key(name)
                        && let Some(member) = members.shift_remove(alias)
                    {
                        members.insert(name.clone(), member);
                    }
                }
                members.retain(|key, member| {
                    let Some(id) = node.member(key) else {
                        return true;
                    };
                    if self.means_absent(id, member) && node.is_optional(key) {
                        return false;
                    }
                    self.value(id, member, depth + 1);
                    true
                });
            }
            _ => return,
        }
        for part in &node.parts {
            self.container(*part, value, depth, hops + 1);
        }
        for Union { branches, .. } in &node.unions {
            match &graph.candidates(branches, value)[..] {
                [] => {}
                [only] => self.container(*only, value, depth, hops + 1),
                several => self.try_each(several, value, depth, hops + 1),
            }
        }
    }

    fn means_absent(&self, id: NodeId, member: &Value) -> bool {
        let types = self.graph[id].types;
        let blank = match member {
            Value::Null => true,
            // Where null is valid, it may differ from an absent key, as in `Option<Option<T>>`.
            Value::String(text) if text == "null" && types.has(TypeSet::NULL) => false,
            Value::String(text) => is_blank(text) && !types.has(TypeSet::TEXT),
            _ => false,
        };
        blank && !self.graph.accepts(id, member)
    }

    /// Repairs a copy for each branch, and takes the result only if those that succeed agree.
    fn try_each(&mut self, branches: &[NodeId], value: &mut Value, depth: usize, hops: usize) {
        for branch in branches {
            if !self.budget.spend_on(value) || self.graph.accepts(*branch, value) {
                return;
            }
        }
        let mut agreed = None;
        for branch in branches {
            if !self.budget.spend_on(value) {
                return;
            }
            let mut copy = value.clone();
            self.container(*branch, &mut copy, depth, hops);
            if !self.budget.spend_on(&copy) {
                return;
            }
            if self.graph.accepts(*branch, &copy) {
                if agreed.as_ref().is_some_and(|earlier| *earlier != copy) {
                    return;
                }
                agreed = Some(copy);
            }
        }
        if let Some(agreed) = agreed {
            *value = agreed;
        }
    }
}

fn is_blank(text: &str) -> bool {
    matches!(text, "" | "null")
}
