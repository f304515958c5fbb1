//! The named types of one schema, and which of them cannot be inlined.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::null;
use crate::keywords::{self, Object};

/// A type that is used twice and inlines to more schemas than this keeps its `$ref`. Otherwise
/// types that each use the next one twice would double the schema at every level.
const MAX_INLINED: usize = 500;

pub(super) struct Definitions {
    pub bodies: Object,
    contents: HashMap<String, Contents>,
    /// The names of the types that keep their `$ref`.
    pub kept: HashSet<String>,
}

impl Definitions {
    pub fn new(root: &Value, bodies: Object) -> Self {
        let contents = |(name, body): (&String, _)| (name.clone(), Contents::of(body));
        let contents: HashMap<_, _> = bodies.iter().map(contents).collect();
        let recursive = bodies.keys().filter(|name| is_recursive(name, &contents));
        let mut sizes = InlinedSizes {
            root,
            contents: &contents,
            known: HashMap::new(),
            kept: recursive.cloned().collect(),
        };
        for name in bodies.keys() {
            sizes.inlined(name);
        }
        Self {
            kept: sizes.kept,
            bodies,
            contents,
        }
    }

    /// Whether a field of some type could have a bound that schemars has dropped.
    pub fn may_hide_bounds(&self) -> bool {
        self.bodies.keys().any(|name| self.takes_bounds(name))
    }

    pub fn can_all_be_inlined(&self) -> bool {
        !self.bodies.is_empty() && self.kept.is_empty()
    }

    /// The definitions that stay references: those that take no bound, and those whose inlining
    /// could multiply the schema.
    pub fn to_refer_to(&self) -> Vec<&str> {
        let stays = |name: &&str| !self.takes_bounds(name) || self.contents[*name].uses.len() > 1;
        let names = self.bodies.keys().map(String::as_str);
        names.filter(stays).collect()
    }

    /// A definition that takes bounds but was not inlined, so that schemars may have dropped them.
    /// A list of itself cannot be inlined, and does not count.
    pub fn hiding_bounds(&self) -> Option<&String> {
        let mut names = self.bodies.keys();
        names.find(|name| self.takes_bounds(name) && !self.contents[*name].uses.contains(name))
    }

    /// Whether it is a number, a string or a list, perhaps through further newtypes.
    fn takes_bounds(&self, name: &str) -> bool {
        let mut body = self.body(name).unwrap_or_default();
        for _ in 0..self.bodies.len() {
            null::remove(&mut body);
            match target(&body).and_then(|inner| self.body(&inner)) {
                Some(inner) => body = inner,
                None => break,
            }
        }
        !body.contains_key("prefixItems")
            && keywords::types(&body)
                .any(|kind| matches!(kind, "integer" | "number" | "string" | "array"))
    }

    pub fn body(&self, name: &str) -> Option<Object> {
        self.bodies.get(name).cloned().map(keywords::into_object)
    }
}

/// The definition that a schema's `$ref` names.
pub(crate) fn target(schema: &Object) -> Option<String> {
    let pointer = keywords::local_pointer(keywords::text(schema, "$ref")?)?;
    let name = pointer.strip_prefix("/$defs/")?;
    Some(name.replace("~1", "/").replace("~0", "~"))
}

#[derive(Default)]
struct Contents {
    schemas: usize,
    uses: Vec<String>,
}

impl Contents {
    fn of(body: &Value) -> Self {
        let mut contents = Self::default();
        if let Value::Object(body) = body {
            keywords::each_schema(body, &mut |schema| {
                contents.schemas += 1;
                contents.uses.extend(target(schema));
            });
        }
        contents
    }
}

fn is_recursive(name: &str, contents: &HashMap<String, Contents>) -> bool {
    let mut seen = HashSet::new();
    let mut next = vec![name];
    while let Some(from) = next.pop() {
        let uses = contents.get(from).into_iter().flat_map(|c| &c.uses);
        next.extend(uses.map(String::as_str).filter(|to| seen.insert(*to)));
    }
    seen.contains(name)
}

struct InlinedSizes<'a> {
    root: &'a Value,
    contents: &'a HashMap<String, Contents>,
    known: HashMap<&'a str, usize>,
    kept: HashSet<String>,
}

impl<'a> InlinedSizes<'a> {
    /// How many schemas a use of this definition turns into.
    fn inlined(&mut self, name: &'a str) -> usize {
        let contents = self.contents.get(name);
        let Some(contents) = contents.filter(|_| !self.kept.contains(name)) else {
            return 0;
        };
        if let Some(size) = self.known.get(name) {
            return *size;
        }
        let inside: usize = contents.uses.iter().map(|used| self.inlined(used)).sum();
        let size = contents.schemas + inside;
        if size > MAX_INLINED && self.uses_of(name) > 1 {
            self.kept.insert(name.to_owned());
            return 0;
        }
        self.known.insert(name, size);
        size
    }

    fn uses_of(&self, name: &str) -> usize {
        let root = Contents::of(self.root);
        let uses = self.contents.values().chain([&root]).flat_map(|c| &c.uses);
        uses.filter(|used| *used == name).count()
    }
}
