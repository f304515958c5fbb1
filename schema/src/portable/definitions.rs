//! The named types of one schema, and which of them cannot be inlined.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::keywords::{self, Object};

/// A type that is used twice and inlines to more schemas than this keeps its `$ref`. Otherwise
/// types that each use the next one twice would double the schema at every level.
const MOST_INLINED: usize = 500;

/// The most schemas that schemars is asked to write with every type inlined.
const MOST_UNROLLED: usize = 50_000;

pub(super) struct Definitions {
    bodies: Object,
    kept: HashSet<String>,
}

impl Definitions {
    pub fn new(root: &Value, bodies: Object) -> Self {
        let graph = graph_of(&bodies);
        let mut kept = HashSet::new();
        if !graph.is_empty() {
            let recursive = graph.keys().filter(|name| is_recursive(name, &graph));
            kept.extend(recursive.map(|name| (*name).to_owned()));
            let root = Contents::of(root);
            let mut sizes = Sizes {
                uses: graph
                    .values()
                    .chain([&root])
                    .flat_map(|c| &c.uses)
                    .collect(),
                graph: &graph,
                known: HashMap::new(),
                kept: &mut kept,
            };
            for name in bodies.keys() {
                sizes.inlined(name);
            }
        }
        Self { bodies, kept }
    }

    pub fn can_all_be_inlined(&self) -> bool {
        !self.bodies.is_empty() && self.kept.is_empty()
    }

    /// Whether some must stay references, yet all could be written out once for each use.
    pub fn can_be_unrolled(&self, root: &Value) -> bool {
        let mut left = MOST_UNROLLED;
        !self.kept.is_empty()
            && unroll(
                &Contents::of(root),
                &self.graph(),
                &mut Vec::new(),
                &mut left,
            )
    }

    /// Those that are kept, or that lead to one that is.
    pub fn needing_references(&self) -> HashSet<String> {
        let (graph, mut needed) = (self.graph(), self.kept.clone());
        while let Some((name, _)) = graph.iter().find(|(name, contents)| {
            !needed.contains(**name) && contents.uses.iter().any(|used| needed.contains(used))
        }) {
            needed.insert((*name).to_owned());
        }
        needed
    }

    fn graph(&self) -> HashMap<&str, Contents> {
        graph_of(&self.bodies)
    }

    pub fn replace(&mut self, name: String, body: Value) {
        self.bodies.insert(name, body);
    }

    pub fn is_kept(&self, name: &str) -> bool {
        self.kept.contains(name)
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

/// The definitions that a schema names, at any depth.
pub(super) fn uses(schema: &Object) -> Vec<String> {
    let mut uses = Vec::new();
    keywords::each_schema(schema, &mut |schema| uses.extend(target(schema)));
    uses
}

fn graph_of(bodies: &Object) -> HashMap<&str, Contents> {
    let contents = bodies
        .iter()
        .map(|(name, body)| (name.as_str(), Contents::of(body)));
    contents.collect()
}

/// Counts as schemars inlines: it stops only at a type that it is already inside.
fn unroll<'a>(
    contents: &'a Contents,
    graph: &'a HashMap<&str, Contents>,
    inside: &mut Vec<&'a str>,
    left: &mut usize,
) -> bool {
    *left = left.saturating_sub(contents.schemas);
    *left > 0
        && contents.uses.iter().all(|name| {
            let Some(used) = graph.get(&**name).filter(|_| !inside.contains(&&**name)) else {
                return true;
            };
            inside.push(name);
            let fits = unroll(used, graph, inside, left);
            inside.pop();
            fits
        })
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

fn is_recursive(name: &str, graph: &HashMap<&str, Contents>) -> bool {
    let mut seen = HashSet::new();
    let mut next = vec![name];
    while let Some(from) = next.pop() {
        let uses = graph.get(from).into_iter().flat_map(|c| &c.uses);
        next.extend(uses.map(String::as_str).filter(|to| seen.insert(*to)));
    }
    seen.contains(name)
}

struct Sizes<'a> {
    graph: &'a HashMap<&'a str, Contents>,
    uses: Vec<&'a String>,
    known: HashMap<&'a str, usize>,
    kept: &'a mut HashSet<String>,
}

impl<'a> Sizes<'a> {
    /// How many schemas a use of this definition turns into.
    fn inlined(&mut self, name: &'a str) -> usize {
        let Some(contents) = self.graph.get(name).filter(|_| !self.kept.contains(name)) else {
            return 0;
        };
        if let Some(size) = self.known.get(name) {
            return *size;
        }
        let inside: usize = contents.uses.iter().map(|used| self.inlined(used)).sum();
        let size = contents.schemas + inside;
        if size > MOST_INLINED && self.uses.iter().filter(|used| **used == name).count() > 1 {
            self.kept.insert(name.to_owned());
            return 0;
        }
        self.known.insert(name, size);
        size
    }
}
