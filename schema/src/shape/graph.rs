//! The nodes of a compiled schema, and what each says.

use std::{
    cmp::Ordering,
    ops::{Index, RangeInclusive},
};

use foldhash::HashMap;
use regex::Regex;
use serde_json::{Number, Value};

use super::kinds::Kinds;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Id(pub(super) u32);

pub(crate) const ROOT: Id = Id(0);

#[derive(Clone)]
pub(crate) struct Shape {
    pub(super) schema: Value,
    pub(super) nodes: Vec<Node>,
}

/// One schema inside the whole.
#[derive(Clone, Default)]
pub(crate) struct Node {
    pub(super) pointer: String,
    /// The types that can be valid here, with parts and branches taken into account.
    pub kinds: Kinds,
    pub properties: HashMap<String, Id>,
    pub required: Vec<String>,
    /// Further names of keys or choices, each with the name that it stands for.
    pub aliases: Vec<(String, String)>,
    pub(super) patterns: Vec<(Regex, Id)>,
    pub(super) other_keys: Option<Id>,
    pub(super) positions: Vec<Id>,
    pub(super) other_items: Option<Id>,
    /// `$ref` and `allOf`.
    pub parts: Vec<Id>,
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
    pub branches: Vec<Id>,
    pub is_exclusive: bool,
}

/// A keyword that says nothing about where a value's keys and items lead. Each ignores values of
/// the types that it is not about.
#[derive(Clone)]
pub(super) enum Rule {
    /// Sorted by [`values::order`].
    Choices(Vec<Value>),
    /// A number must be on this side of the limit.
    Bound {
        side: Ordering,
        limit: Number,
        is_inclusive: bool,
        holds_for_text: bool,
    },
    MultipleOf(Number),
    NumberFormat(fn(&Number) -> bool),
    Length(RangeInclusive<usize>),
    Pattern(Regex),
    Format(fn(&str) -> bool),
    /// The number of items or of keys.
    Size(Kinds, RangeInclusive<usize>),
    Unique,
    Contains(Id, RangeInclusive<usize>),
    KeyNames(Id),
    /// Keys that one key brings with it.
    Companions(String, Vec<String>),
    /// A schema that holds when a key is present.
    Dependent(String, Id),
    Not(Id),
    Condition {
        test: Id,
        then: Option<Id>,
        otherwise: Option<Id>,
    },
    /// The schema of the items or keys that nothing else speaks of.
    Unevaluated(Kinds, Id),
    /// Keys that are allowed only if a part or a fitting branch names them.
    VariantKeys(Vec<String>),
}

impl Shape {
    pub fn add_alias(&mut self, id: Id, alias: String, name: String) {
        self.nodes[id.index()].aliases.push((alias, name));
    }

    /// Whether some object has named keys and takes others too, as with a flattened map.
    pub fn has_open_struct(&self) -> bool {
        let is_open = |node: &Node| {
            node.has_patterns()
                || node
                    .other_keys
                    .is_some_and(|id| self[id].kinds != Kinds::NONE)
        };
        self.nodes
            .iter()
            .any(|node| !node.properties.is_empty() && is_open(node))
    }
}

impl Index<Id> for Shape {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Id {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Node {
    /// The schema of the value under this key; `None` if anything goes. Of several, the first.
    pub fn member(&self, key: &str) -> Option<Id> {
        (self.properties.get(key).copied())
            .or_else(|| self.matching(key).next())
            .or(self.other_keys)
    }

    pub(super) fn matching(&self, key: &str) -> impl Iterator<Item = Id> {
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

    pub fn item(&self, index: usize) -> Option<Id> {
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
            Rule::Size(kinds, sizes) => size_as(*kinds, value).is_none_or(|n| sizes.contains(&n)),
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
pub(super) fn size_as(kinds: Kinds, value: &Value) -> Option<usize> {
    match value {
        Value::Array(items) if kinds.has(Kinds::ARRAY) => Some(items.len()),
        Value::Object(members) if kinds.has(Kinds::OBJECT) => Some(members.len()),
        _ => None,
    }
}
