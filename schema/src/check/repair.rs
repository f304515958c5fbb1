//! Mends the parts of a value that are invalid as sent and can mean only one thing.

use serde_json::Value;

use super::{
    fuel::{self, Fuel, MOST_HOPS, MOST_NESTING},
    retype,
    unquote::unquote,
};
use crate::shape::{Id, Kinds, ROOT, Shape, Union};

pub(crate) fn repair(shape: &Shape, value: &mut Value) {
    let fuel = Fuel::for_value(value);
    Repair { shape, fuel }.value(ROOT, value, 0);
}

struct Repair<'a> {
    shape: &'a Shape,
    fuel: Fuel,
}

impl<'a> Repair<'a> {
    /// `depth` counts the lists and objects around the value.
    fn value(&mut self, id: Id, value: &mut Value, depth: usize) {
        if value.is_string()
            && self.fuel.spend_on(value)
            && !self.shape.accepts(id, value)
            && let Some(meant) = value.as_str().and_then(|text| self.meaning(id, text))
            && fuel::nesting(&meant) <= MOST_NESTING.saturating_sub(depth)
        {
            *value = meant;
        }
        if let Some(whole) = retype::as_integer(value)
            && self.shape[id].kinds.has(Kinds::INTEGER)
            && !self.shape[id].kinds.has(Kinds::FRACTION)
            && !self.shape.accepts(id, value)
        {
            *value = whole;
        }
        if value.is_array() || value.is_object() {
            self.container(id, value, depth, 0);
        }
    }

    /// What a string that the schema refuses stands for.
    fn meaning(&mut self, id: Id, text: &str) -> Option<Value> {
        let kinds = self.shape[id].kinds;
        if is_blank(text) {
            return (kinds.has(Kinds::NULL) && !kinds.has(Kinds::TEXT)).then_some(Value::Null);
        }
        let mut matches = Vec::new();
        self.choices_like(id, text, &mut matches, 0);
        match matches[..] {
            [only] => Some(only.into()),
            _ => unquote(text, kinds),
        }
    }

    /// Collects the enum values that differ from `text` only in letter case, or have it as an alias.
    fn choices_like(&mut self, id: Id, text: &str, found: &mut Vec<&'a str>, hops: usize) {
        let shape = self.shape;
        let node = &shape[id];
        if hops > MOST_HOPS || !node.kinds.has(Kinds::STRING) || !self.fuel.spend(1) {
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

    fn container(&mut self, id: Id, value: &mut Value, depth: usize, hops: usize) {
        let shape = self.shape;
        let node = &shape[id];
        if hops > MOST_HOPS || !node.kinds.has(Kinds::of(value)) {
            return;
        }
        match value {
            Value::Array(items) if self.fuel.spend(1 + items.len()) => {
                for (index, item) in items.iter_mut().enumerate() {
                    if let Some(id) = node.item(index) {
                        self.value(id, item, depth + 1);
                    }
                }
            }
            Value::Object(members) if self.fuel.spend(1 + members.len()) => {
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
            match &shape.candidates(branches, value)[..] {
                [] => {}
                [only] => self.container(*only, value, depth, hops + 1),
                several => self.try_each(several, value, depth, hops + 1),
            }
        }
    }

    fn means_absent(&self, id: Id, member: &Value) -> bool {
        let kinds = self.shape[id].kinds;
        let blank = match member {
            Value::Null => true,
            // Where null itself is taken, it may mean more than absent: `Option<Option<T>>`.
            Value::String(text) if text == "null" && kinds.has(Kinds::NULL) => false,
            Value::String(text) => is_blank(text) && !kinds.has(Kinds::TEXT),
            _ => false,
        };
        blank && !self.shape.accepts(id, member)
    }

    /// Repairs a copy for each branch, and takes the result only if those that succeed agree.
    fn try_each(&mut self, branches: &[Id], value: &mut Value, depth: usize, hops: usize) {
        for branch in branches {
            if !self.fuel.spend_on(value) || self.shape.accepts(*branch, value) {
                return;
            }
        }
        let mut agreed = None;
        for branch in branches {
            if !self.fuel.spend_on(value) {
                return;
            }
            let mut copy = value.clone();
            self.container(*branch, &mut copy, depth, hops);
            if !self.fuel.spend_on(&copy) {
                return;
            }
            if self.shape.accepts(*branch, &copy) {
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
