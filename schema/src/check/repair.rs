//! Repairs the parts of a value that are invalid as sent and can mean only one thing.

use serde_json::{Number, Value};

use super::budget::WorkBudget;
use crate::{
    decimal::{self, Decimal},
    graph::{NodeId, ROOT, SchemaGraph, TypeSet, Union},
    keywords::MAX_HOPS,
};

/// The deepest that repair may nest a value, which is as deep as a request may be.
const MAX_NESTING: usize = 128;

/// From 2^53 on, several integers round to one float, so the one that was sent is not known.
const FIRST_INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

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
            && nesting(&repaired) <= MAX_NESTING.saturating_sub(depth)
        {
            *value = repaired;
        }
        if let Some(whole) = as_integer(value)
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

/// Parses a string that holds JSON of a wanted kind, such as `"20"` or `"[1, 2]"`, if that loses
/// nothing. The result is never another string.
fn unquote(text: &str, wanted: TypeSet) -> Option<Value> {
    let text = text.trim_ascii();
    let value = match text.as_bytes().first()? {
        b'[' if wanted.has(TypeSet::ARRAY) => serde_json::from_str(text).ok()?,
        b'{' if wanted.has(TypeSet::OBJECT) => serde_json::from_str(text).ok()?,
        b'-' | b'0'..=b'9' => number(text, wanted)?.into(),
        _ if text.eq_ignore_ascii_case("true") => true.into(),
        _ if text.eq_ignore_ascii_case("false") => false.into(),
        _ if text == "null" => Value::Null,
        _ => return None,
    };
    wanted.has(TypeSet::of(&value)).then_some(value)
}

fn number(text: &str, wanted: TypeSet) -> Option<Number> {
    let number: Number = text.parse().ok()?;
    if !number.is_f64() {
        return Some(number);
    }
    // This reads the digits, because a float would round `3.0000000000000001` to an integer.
    let exact = Decimal::parse(text).and_then(|number| number.as_integer());
    if !wanted.has(TypeSet::FRACTION) {
        return Number::from_i128(exact?);
    }
    let underflowed = number.as_f64() == Some(0.0) && exact != Some(0);
    // A type that takes text too, such as a decimal, would have kept the digits that a float loses.
    let is_rounded = wanted.has(TypeSet::TEXT)
        && decimal::order(text, &number.to_string()).is_none_or(|order| order.is_ne());
    (!underflowed && !is_rounded).then_some(number)
}

/// The integer that a float such as `3.0` is.
fn as_integer(value: &Value) -> Option<Value> {
    let float = value.as_f64().filter(|_| value.is_f64())?;
    (float.fract() == 0.0 && !is_inexact(value)).then(|| (float as i64).into())
}

pub(super) fn is_inexact(value: &Value) -> bool {
    value
        .as_f64()
        .is_some_and(|number| number.abs() >= FIRST_INEXACT)
}

/// Rewrites the whole floats of a valid value as integers, where the schema takes no fractions.
/// Returns whether that changed it.
pub(crate) fn retype(graph: &SchemaGraph, value: &mut Value) -> bool {
    retype_part(graph, ROOT, &mut WorkBudget::for_value(value), value, 0)
}

fn retype_part(
    graph: &SchemaGraph,
    id: NodeId,
    budget: &mut WorkBudget,
    value: &mut Value,
    hops: usize,
) -> bool {
    let node = &graph[id];
    if hops > MAX_HOPS || !budget.spend(1) {
        return false;
    }
    let mut changed = false;
    match value {
        Value::Array(items) if budget.spend(items.len()) => {
            for (index, item) in items.iter_mut().enumerate() {
                changed |=
                    (node.item(index)).is_some_and(|id| retype_part(graph, id, budget, item, 0));
            }
        }
        Value::Object(members) if budget.spend(members.len()) => {
            for (key, member) in members {
                changed |=
                    (node.member(key)).is_some_and(|id| retype_part(graph, id, budget, member, 0));
            }
        }
        Value::Number(_) if !node.types.has(TypeSet::FRACTION) => {
            return as_integer(value).map(|whole| *value = whole).is_some();
        }
        _ => return false,
    }
    for part in &node.parts {
        changed |= retype_part(graph, *part, budget, value, hops + 1);
    }
    for Union { branches, .. } in &node.unions {
        if let Some(first_matching) = graph.first_matching(branches, value, budget) {
            changed |= retype_part(graph, first_matching, budget, value, hops + 1);
        }
    }
    changed
}

fn nesting(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(nesting).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(nesting).max().unwrap_or(0),
        _ => 0,
    }
}
