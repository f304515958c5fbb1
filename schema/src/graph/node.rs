//! The nodes of a compiled schema, and what each says.

use std::{
    cmp::Ordering,
    ops::{Index, RangeInclusive},
};

use foldhash::HashMap;
use regex::Regex;
use serde_json::{Number, Value};

use super::types::TypeSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NodeId(pub(super) u32);

pub(crate) const ROOT: NodeId = NodeId(0);

#[derive(Clone)]
pub(crate) struct SchemaGraph {
    pub schema: Value,
    pub(super) nodes: Vec<Node>,
}

/// One schema inside the whole.
#[derive(Clone, Default)]
pub(crate) struct Node {
    pub(super) pointer: String,
    /// The types that can be valid here, with parts and branches taken into account.
    pub types: TypeSet,
    pub properties: HashMap<String, NodeId>,
    pub required: Vec<String>,
    /// Further names of keys or choices, each with the name that it stands for.
    pub aliases: Vec<(String, String)>,
    pub(super) patterns: Vec<(Regex, NodeId)>,
    pub(super) other_keys: Option<NodeId>,
    pub(super) positions: Vec<NodeId>,
    pub(super) other_items: Option<NodeId>,
    /// `$ref` and `allOf`.
    pub parts: Vec<NodeId>,
    pub unions: Vec<Union>,
    pub(super) rules: Vec<Rule>,
    /// Whether it has no keyword of its own but `$ref`.
    pub is_reference: bool,
    /// Whether a reference leads here, so that one value may arrive more than once.
    pub(super) is_shared: bool,
}

/// `anyOf` or `oneOf`.
#[derive(Clone)]
pub(crate) struct Union {
    pub branches: Vec<NodeId>,
    pub is_exclusive: bool,
}

/// A constraint other than the schemas of a value's keys and items. Each ignores values of the
/// types that it is not about.
#[derive(Clone)]
pub(super) enum Rule {
    /// Sorted by [`values::order`].
    Choices(Vec<Value>),
    Bound(NumberBound),
    MultipleOf(Number),
    NumberFormat(fn(&Number) -> bool),
    Length(RangeInclusive<usize>),
    Pattern(Regex),
    Format(fn(&str) -> bool),
    /// The number of items or of keys.
    Size(TypeSet, RangeInclusive<usize>),
    Unique,
    Contains(NodeId, RangeInclusive<usize>),
    KeyNames(NodeId),
    /// `dependentRequired`: the keys that are required when one key is present.
    DependentRequired(String, Vec<String>),
    /// A schema that holds when a key is present.
    Dependent(String, NodeId),
    Not(NodeId),
    Condition(Condition),
    /// `unevaluatedItems` or `unevaluatedProperties`.
    Unevaluated(TypeSet, NodeId),
    /// Keys that are allowed only if a part or a fitting branch names them.
    VariantKeys(Vec<String>),
}

/// `minimum`, `maximum` or an exclusive one.
#[derive(Clone)]
pub(super) struct NumberBound {
    /// A number must be on this side of the limit.
    pub side: Ordering,
    pub limit: Number,
    pub is_inclusive: bool,
    pub holds_for_text: bool,
}

impl NumberBound {
    /// `order` is how a number compares with the limit.
    pub fn allows(&self, order: Ordering) -> bool {
        order == self.side || (self.is_inclusive && order.is_eq())
    }
}

/// `if`, `then` and `else`.
#[derive(Clone, Copy)]
pub(super) struct Condition {
    pub test: NodeId,
    pub then: Option<NodeId>,
    pub otherwise: Option<NodeId>,
}

impl Index<NodeId> for SchemaGraph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl NodeId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Node {
    /// The schema of the value under this key; `None` if anything goes. Of several, the first.
    pub fn member(&self, key: &str) -> Option<NodeId> {
        (self.properties.get(key).copied())
            .or_else(|| self.matching(key).next())
            .or(self.other_keys)
    }

    pub(super) fn matching(&self, key: &str) -> impl Iterator<Item = NodeId> {
        let patterns = self.patterns.iter();
        patterns.filter_map(move |(pattern, id)| pattern.is_match(key).then_some(*id))
    }

    pub fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// The key or choice that `alias` is another name of.
    pub fn aliased_by(&self, alias: &str) -> Option<&str> {
        let found = self.aliases.iter().find(|(own, _)| own == alias);
        found.map(|(_, name)| name.as_str())
    }

    pub fn item(&self, index: usize) -> Option<NodeId> {
        self.positions.get(index).copied().or(self.other_items)
    }

    pub fn is_optional(&self, key: &str) -> bool {
        self.properties.contains_key(key) && !self.required.iter().any(|name| name == key)
    }

    /// The strings of `enum` or `const`.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        let choices = self.rules.iter().find_map(|rule| match rule {
            Rule::Choices(choices) => Some(choices),
            _ => None,
        });
        choices.into_iter().flatten().filter_map(Value::as_str)
    }

    /// Whether the value has a number of items or keys that is allowed.
    pub fn takes_size_of(&self, value: &Value) -> bool {
        self.rules.iter().all(|rule| match rule {
            Rule::Size(types, sizes) => size_as(*types, value).is_none_or(|n| sizes.contains(&n)),
            _ => true,
        })
    }

    /// Whether there is a rule that a walk over keys, items and sizes does not see.
    pub fn has_hidden_rule(&self) -> bool {
        self.unions.iter().any(|union| union.is_exclusive)
            || (self.rules.iter()).any(|rule| !matches!(rule, Rule::Size(..)))
    }
}

/// The number of items or keys, if the value is of this kind.
pub(super) fn size_as(types: TypeSet, value: &Value) -> Option<usize> {
    match value {
        Value::Array(items) if types.has(TypeSet::ARRAY) => Some(items.len()),
        Value::Object(members) if types.has(TypeSet::OBJECT) => Some(members.len()),
        _ => None,
    }
}
