//! Decides whether a value fits a schema, in time that grows with the value alone.

use std::ptr;

use foldhash::HashMap;
use serde_json::Value;

use super::{
    TypeSet,
    node::{Node, NodeId, Rule, SchemaGraph, Union, size_as},
    values,
};
use crate::{
    decimal,
    keywords::{self, Object},
};

impl SchemaGraph {
    pub fn accepts(&self, id: NodeId, value: &Value) -> bool {
        Validator::new(self).accepts(id, value)
    }

    /// The keys of an object that belong to other variants than the one that it matches.
    pub fn keys_of_other_variants<'a>(&self, id: NodeId, value: &'a Value) -> Vec<&'a str> {
        let node = &self[id];
        let keys = node.rules.iter().find_map(|rule| match rule {
            Rule::VariantKeys(keys) => Some(keys),
            _ => None,
        });
        keys.map_or_else(Vec::new, |keys| {
            Validator::new(self).foreign_keys(node, keys, value)
        })
    }
}

struct Validator<'a> {
    graph: &'a SchemaGraph,
    /// The results for shared nodes, by the value's address. Without this cache, each level of a
    /// recursive union would double the work.
    cache: Option<HashMap<(NodeId, *const Value), bool>>,
}

impl<'a> Validator<'a> {
    fn new(graph: &'a SchemaGraph) -> Self {
        Self { graph, cache: None }
    }

    #[inline]
    fn accepts(&mut self, id: NodeId, value: &Value) -> bool {
        let node = &self.graph[id];
        if !node.types.has(TypeSet::of(value)) {
            return false;
        }
        if node.is_shared && (value.is_array() || value.is_object()) {
            self.validate_cached(id, value)
        } else {
            self.validate(node, value)
        }
    }

    fn validate_cached(&mut self, id: NodeId, value: &Value) -> bool {
        let key = (id, ptr::from_ref(value));
        if let Some(is_valid) = self.cache.get_or_insert_default().get(&key) {
            return *is_valid;
        }
        let is_valid = self.validate(&self.graph[id], value);
        self.cache.get_or_insert_default().insert(key, is_valid);
        is_valid
    }

    fn validate(&mut self, node: &Node, value: &Value) -> bool {
        node.rules.iter().all(|rule| self.meets(rule, node, value))
            && match value {
                Value::Array(items) => self.items(node, items),
                Value::Object(members) => self.members(node, members),
                _ => true,
            }
            && node.parts.iter().all(|part| self.accepts(*part, value))
            && node.unions.iter().all(|union| self.union(union, value))
    }

    fn items(&mut self, node: &Node, items: &[Value]) -> bool {
        let mut items = items.iter().enumerate();
        items.all(|(index, item)| node.item(index).is_none_or(|id| self.accepts(id, item)))
    }

    fn members(&mut self, node: &Node, members: &Object) -> bool {
        let fits = |(key, member): (&String, &Value)| {
            node.member(key).is_none_or(|id| self.accepts(id, member))
                && (node.patterns.is_empty() || self.patterns(node, key, member))
        };
        has_all(members, &node.required) && members.iter().all(fits)
    }

    /// A key may be named and match several patterns too, and then all of their schemas hold.
    fn patterns(&mut self, node: &Node, key: &str, member: &Value) -> bool {
        let already_checked = usize::from(!node.properties.contains_key(key));
        let mut others = node.matching(key).skip(already_checked);
        others.all(|id| self.accepts(id, member))
    }

    fn union(&mut self, union: &Union, value: &Value) -> bool {
        let mut fitting = (union.branches.iter()).filter(|id| self.accepts(**id, value));
        fitting.next().is_some() && (!union.is_exclusive || fitting.next().is_none())
    }

    fn meets(&mut self, rule: &Rule, node: &Node, value: &Value) -> bool {
        match (rule, value) {
            (Rule::Choices(choices), _) => choices
                .binary_search_by(|choice| values::order(choice, value))
                .is_ok(),
            (Rule::Bound(bound), Value::Number(number)) => {
                bound.allows(keywords::compare(number, &bound.limit))
            }
            (Rule::Bound(bound), Value::String(text)) if bound.holds_for_text => {
                decimal::order(text, &bound.limit.to_string())
                    .is_some_and(|order| bound.allows(order))
            }
            (Rule::VariantKeys(keys), _) => self.foreign_keys(node, keys, value).is_empty(),
            (Rule::MultipleOf(of), Value::Number(number)) => decimal::is_multiple(number, of),
            (Rule::NumberFormat(fits), Value::Number(number)) => fits(number),
            (Rule::Length(lengths), Value::String(text)) => lengths.contains(&text.chars().count()),
            (Rule::Pattern(pattern), Value::String(text)) => pattern.is_match(text),
            (Rule::Format(fits), Value::String(text)) => fits(text),
            (Rule::Size(types, sizes), _) => {
                size_as(*types, value).is_none_or(|size| sizes.contains(&size))
            }
            (Rule::Unique, Value::Array(items)) => values::are_unique(items),
            (Rule::Contains(id, counts), Value::Array(items)) => {
                counts.contains(&items.iter().filter(|item| self.accepts(*id, item)).count())
            }
            (Rule::KeyNames(id), Value::Object(members)) => {
                (members.keys()).all(|key| self.accepts(*id, &key.as_str().into()))
            }
            (Rule::DependentRequired(key, others), Value::Object(members)) => {
                !members.contains_key(key) || has_all(members, others)
            }
            (Rule::Dependent(key, id), Value::Object(members)) => {
                !members.contains_key(key) || self.accepts(*id, value)
            }
            (Rule::Not(id), _) => !self.accepts(*id, value),
            (Rule::Condition(rule), _) if self.accepts(rule.test, value) => {
                rule.then.is_none_or(|id| self.accepts(id, value))
            }
            (Rule::Condition(rule), _) => rule.otherwise.is_none_or(|id| self.accepts(id, value)),
            (Rule::Unevaluated(types, id), _) => size_as(*types, value).is_none_or(|size| {
                let mut seen = vec![false; size];
                self.mark(node, value, &mut seen);
                (children(value).zip(seen)).all(|(child, seen)| seen || self.accepts(*id, child))
            }),
            _ => true,
        }
    }

    fn foreign_keys<'v>(&mut self, node: &Node, keys: &[String], value: &'v Value) -> Vec<&'v str> {
        let Value::Object(members) = value else {
            return Vec::new();
        };
        let mut seen: Vec<_> = members.keys().map(|key| !keys.contains(key)).collect();
        self.mark_applied(node, value, &mut seen);
        let unseen = members.keys().zip(seen).filter(|(_, seen)| !seen);
        unseen.map(|(key, _)| key.as_str()).collect()
    }

    /// Marks the items or keys that the node evaluates, itself or through the schemas that it
    /// applies to the same value.
    fn mark(&mut self, node: &Node, value: &Value, seen: &mut [bool]) {
        if let Value::Object(members) = value {
            for (key, seen) in members.keys().zip(&mut *seen) {
                *seen |= node.member(key).is_some();
            }
        } else {
            for (index, seen) in seen.iter_mut().enumerate() {
                *seen |= node.item(index).is_some();
            }
        }
        self.mark_applied(node, value, seen);
    }

    fn mark_applied(&mut self, node: &Node, value: &Value, seen: &mut [bool]) {
        let mut applied = node.parts.clone();
        let branches = node.unions.iter().flat_map(|union| &union.branches);
        applied.extend(branches.filter(|id| self.accepts(**id, value)));
        for rule in &node.rules {
            match (rule, value) {
                (Rule::Contains(id, _), Value::Array(items)) => {
                    for (item, seen) in items.iter().zip(&mut *seen) {
                        *seen |= self.accepts(*id, item);
                    }
                }
                (Rule::Dependent(key, id), _) if value.get(key).is_some() => applied.push(*id),
                (Rule::Condition(rule), _) if self.accepts(rule.test, value) => {
                    applied.extend([rule.test].into_iter().chain(rule.then));
                }
                (Rule::Condition(rule), _) => applied.extend(rule.otherwise),
                _ => {}
            }
        }
        for id in applied {
            let inner = &self.graph[id];
            let takes_the_rest = |rule: &Rule| matches!(rule, Rule::Unevaluated(of, _) if of.has(TypeSet::of(value)));
            if inner.rules.iter().any(takes_the_rest) {
                return seen.fill(true);
            }
            self.mark(inner, value, seen);
        }
    }
}

fn has_all(members: &Object, keys: &[String]) -> bool {
    keys.iter().all(|key| members.contains_key(key))
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let members = value.as_object().into_iter().flat_map(Object::values);
    value.as_array().into_iter().flatten().chain(members)
}
