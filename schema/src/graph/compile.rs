//! Reads a schema's keywords into nodes, and checks that each holds what it must. Once every
//! reference is resolved, it looks for cycles and narrows each node's types.

use std::{cell::OnceCell, ops::BitAnd};

use foldhash::HashMap;
use serde_json::Value;

use super::{
    TypeSet,
    assertions::{self, count, key_names, text},
    draft::Draft,
    node::{Condition, Node, NodeId, Rule, Union},
    references::ReferenceIndex,
    strings,
};
use crate::keywords::{self, Object};

/// Returns the nodes, root first, and the first error. An invalid keyword is left out.
pub(super) fn compile(root: &Value) -> (Vec<Node>, Option<String>) {
    let draft = Draft::of(root);
    let mut compiler = Compiler {
        root,
        draft: draft.unwrap_or(Draft::V2020),
        names: OnceCell::new(),
        ids: HashMap::default(),
        nodes: Vec::new(),
        error: None,
    };
    if draft.is_none() {
        compiler.fail("/$schema", "it must name a draft from 04 to 2020-12");
    }
    compiler.add(String::new(), root);
    if compiler.names.get().is_some()
        && let Some(id) = find_cycle(&compiler.nodes)
    {
        let at = compiler.nodes[id.index()].pointer.clone();
        compiler.fail(&at, "it refers to itself for the same value, without end");
    }
    narrow_types(&mut compiler.nodes);
    compiler.nodes.shrink_to_fit();
    (compiler.nodes, compiler.error)
}

struct Compiler<'a> {
    root: &'a Value,
    draft: Draft,
    /// Collected at the first reference.
    names: OnceCell<ReferenceIndex<'a>>,
    /// By the schema's address in memory.
    ids: HashMap<*const Value, NodeId>,
    nodes: Vec<Node>,
    error: Option<String>,
}

impl<'a> Compiler<'a> {
    fn fail(&mut self, at: &str, why: &str) {
        self.error.get_or_insert(format!("at `#{at}`: {why}"));
    }

    fn add(&mut self, pointer: String, schema: &'a Value) -> NodeId {
        let next = NodeId(self.nodes.len() as u32);
        let id = *self.ids.entry(schema).or_insert(next);
        if id != next {
            return id;
        }
        self.nodes.push(Node::default());
        let mut node = Node {
            pointer,
            ..Node::default()
        };
        match schema {
            Value::Bool(true) => {}
            Value::Bool(false) => node.types = TypeSet::NONE,
            Value::Object(schema) => {
                node.is_reference = true;
                for (keyword, content) in self.draft.keywords(schema) {
                    if let Err(why) = self.keyword(&mut node, keyword, content, schema) {
                        self.fail(&format!("{}/{keyword}", node.pointer), &why);
                    }
                    node.is_reference &= keyword == "$ref" || keywords::is_annotation(keyword);
                }
            }
            _ => self.fail(&node.pointer, "a schema is an object, true or false"),
        }
        // A reference inside it may have led back here.
        node.is_shared = self.nodes[id.index()].is_shared;
        self.nodes[id.index()] = node;
        id
    }

    fn keyword(
        &mut self,
        node: &mut Node,
        keyword: &str,
        content: &'a Value,
        schema: &'a Object,
    ) -> Result<(), String> {
        let draft = self.draft;
        let sibling = |name: &str| schema.get(name).filter(|_| draft.knows(name));
        let at = || format!("{}/{keyword}", node.pointer);
        match keyword {
            "type" => node.types = node.types & TypeSet::named_by(content).ok_or(INVALID_TYPE)?,
            "properties" => {
                let named = self.named(&at(), content)?.into_iter();
                node.properties = named.map(|(name, id)| (name.to_owned(), id)).collect();
            }
            "patternProperties" => {
                for (pattern, id) in self.named(&at(), content)? {
                    node.patterns.push((strings::pattern(pattern)?, id));
                }
            }
            "additionalProperties" => node.other_keys = Some(self.add(at(), content)),
            keywords::ALIASES => {
                let aliases = keywords::aliases(schema);
                node.aliases = aliases
                    .map(|(alias, name)| (alias.into(), name.into()))
                    .collect();
            }
            "required" => node.required = key_names(content)?,
            "prefixItems" => node.positions = self.listed(&at(), content)?,
            "items" if content.is_array() && draft == Draft::V2020 => {
                return Err(TUPLE_UNDER_ITEMS.into());
            }
            "items" if content.is_array() => node.positions = self.listed(&at(), content)?,
            "items" => node.other_items = Some(self.add(at(), content)),
            "additionalItems" if sibling("items").is_some_and(Value::is_array) => {
                node.other_items = Some(self.add(at(), content));
            }
            "allOf" => node.parts.extend(self.listed(&at(), content)?),
            "anyOf" | "oneOf" => node.unions.push(Union {
                branches: self.listed(&at(), content)?,
                is_exclusive: keyword == "oneOf",
            }),
            "$ref" | "$dynamicRef" | "$recursiveRef" => {
                let target = self.target(text(content)?, keyword != "$ref", &node.pointer)?;
                node.parts.push(target);
            }
            "$defs" | "definitions" => drop(self.named(&at(), content)?),
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                for (key, content) in content.as_object().ok_or("it must be an object")? {
                    let lists_keys = keyword == "dependentRequired"
                        || (keyword == "dependencies" && content.is_array());
                    node.rules.push(if lists_keys {
                        Rule::DependentRequired(key.clone(), key_names(content)?)
                    } else {
                        let at = format!("{}/{}", at(), keywords::pointer_step(key));
                        Rule::Dependent(key.clone(), self.add(at, content))
                    });
                }
            }
            "if" => {
                let mut branch =
                    |name| Some(self.add(format!("{}/{name}", node.pointer), sibling(name)?));
                let then = branch("then");
                let otherwise = branch("else");
                node.rules.push(Rule::Condition(Condition {
                    test: self.add(at(), content),
                    then,
                    otherwise,
                }));
            }
            "not" => node.rules.push(Rule::Not(self.add(at(), content))),
            "propertyNames" => node.rules.push(Rule::KeyNames(self.add(at(), content))),
            "contains" => {
                let least = sibling("minContains").map_or(Ok(1), count)?;
                let most = sibling("maxContains").map_or(Ok(usize::MAX), count)?;
                let rule = Rule::Contains(self.add(at(), content), least..=most);
                node.rules.push(rule);
            }
            "unevaluatedItems" => {
                let rule = Rule::Unevaluated(TypeSet::ARRAY, self.add(at(), content));
                node.rules.push(rule);
            }
            "unevaluatedProperties" => {
                let rule = Rule::Unevaluated(TypeSet::OBJECT, self.add(at(), content));
                node.rules.push(rule);
            }
            _ => {
                let rule = assertions::rule(keyword, content, schema, draft)?;
                node.types = node.types & TypeSet::left_by(keyword, content);
                node.rules.extend(rule);
            }
        }
        Ok(())
    }

    fn target(&mut self, reference: &str, is_dynamic: bool, from: &str) -> Result<NodeId, String> {
        let names = self
            .names
            .get_or_init(|| ReferenceIndex::of(self.root, self.draft));
        let found = (names.target(reference, from))
            .and_then(|pointer| Some((self.root.pointer(&pointer)?, pointer)));
        let (schema, pointer) = found.ok_or_else(|| {
            format!("`{reference}` is nowhere in the schema, and no other document is read")
        })?;
        if is_dynamic && names.is_ambiguous(reference, &pointer) {
            return Err(format!(
                "`{reference}` has several dynamic anchors; use `$ref`"
            ));
        }
        let id = self.add(pointer, schema);
        self.nodes[id.index()].is_shared = true;
        Ok(id)
    }

    fn listed(&mut self, at: &str, content: &'a Value) -> Result<Vec<NodeId>, &'static str> {
        let children = content.as_array().filter(|children| !children.is_empty());
        let children = children.ok_or("it must be a list of one schema or more")?;
        let add = |(index, child)| self.add(format!("{at}/{index}"), child);
        Ok(children.iter().enumerate().map(add).collect())
    }

    fn named(
        &mut self,
        at: &str,
        content: &'a Value,
    ) -> Result<Vec<(&'a str, NodeId)>, &'static str> {
        let children = content
            .as_object()
            .ok_or("it must be an object of schemas")?;
        let add = |(name, child): (&'a String, _)| {
            let at = [at, "/", &keywords::pointer_step(name)].concat();
            (name.as_str(), self.add(at, child))
        };
        Ok(children.iter().map(add).collect())
    }
}

const INVALID_TYPE: &str =
    "it must be string, integer, number, boolean, null, array or object, or a list of them";
const TUPLE_UNDER_ITEMS: &str =
    "in 2020-12, the default draft, a tuple's positions go under `prefixItems`";

/// Narrows each node's types to those that its parts and unions allow. References make cycles, so
/// this repeats until nothing changes.
fn narrow_types(nodes: &mut [Node]) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for index in (0..nodes.len()).rev() {
            let node = &nodes[index];
            let of = |id: &NodeId| nodes[id.index()].types;
            let any = |union: &Union| {
                union
                    .branches
                    .iter()
                    .fold(TypeSet::NONE, |all, id| all | of(id))
            };
            let limits = node.parts.iter().map(of).chain(node.unions.iter().map(any));
            let types = limits.fold(node.types, TypeSet::bitand);
            changed |= types != node.types;
            nodes[index].types = types;
        }
    }
}

/// A node that leads back to itself without stepping into an item or a key.
fn find_cycle(nodes: &[Node]) -> Option<NodeId> {
    #[derive(Clone, Copy)]
    enum Visit {
        Never,
        Open,
        Done,
    }
    fn search(nodes: &[Node], id: NodeId, visits: &mut [Visit]) -> Option<NodeId> {
        match visits[id.index()] {
            Visit::Open => return Some(id),
            Visit::Done => return None,
            Visit::Never => visits[id.index()] = Visit::Open,
        }
        let node = &nodes[id.index()];
        let mut next = node.parts.clone();
        next.extend(node.unions.iter().flat_map(|union| &union.branches));
        for rule in &node.rules {
            match *rule {
                Rule::Not(id) | Rule::Dependent(_, id) => next.push(id),
                Rule::Condition(rule) => {
                    next.push(rule.test);
                    next.extend(rule.then.into_iter().chain(rule.otherwise));
                }
                _ => {}
            }
        }
        let found = next.into_iter().find_map(|id| search(nodes, id, visits));
        visits[id.index()] = Visit::Done;
        found
    }
    let mut visits = vec![Visit::Never; nodes.len()];
    (0..nodes.len() as u32).find_map(|index| search(nodes, NodeId(index), &mut visits))
}
