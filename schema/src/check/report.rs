//! Finds each place where a value breaks its schema. In a union, it blames the branch that was
//! most likely meant.

use serde_json::Value;

use super::{
    branches::is_among,
    budget::WorkBudget,
    excerpt,
    expected::{self, expected},
    nearest::nearest,
    problems::{MAX_PATH_BYTES, Problem, ProblemKind, Problems},
    repair::is_inexact,
};
use crate::{
    formats::is_rust_integer,
    graph::{NodeId, ROOT, SchemaGraph, TypeSet, Union},
    keywords::{self, MAX_HOPS, Object},
};

/// Expects an invalid value.
pub(crate) fn report(graph: &SchemaGraph, value: &Value) -> Problems {
    let mut report = Report {
        graph,
        budget: WorkBudget::for_value(value),
        path: Vec::new(),
        problems: Problems::default(),
        before_argument: Some(0),
    };
    report.value(ROOT, value, 0);
    if report.problems.count() == 0 {
        report.invalid(ROOT, Some(value));
    }
    report.problems
}

enum PathSegment<'a> {
    Key(&'a str),
    Index(usize),
}

struct Report<'a> {
    graph: &'a SchemaGraph,
    budget: WorkBudget,
    path: Vec<PathSegment<'a>>,
    problems: Problems,
    /// How many problems there were when the walk entered the current declared argument.
    before_argument: Option<usize>,
}

impl<'a> Report<'a> {
    fn value(&mut self, id: NodeId, value: &'a Value, hops: usize) {
        let graph = self.graph;
        let node = &graph[id];
        if hops > MAX_HOPS || !self.budget.spend(1) {
            return;
        }
        let before = self.problems.count();
        match value {
            Value::Array(items) if node.types.has(TypeSet::ARRAY) => self.items(id, items),
            Value::Object(members) if node.types.has(TypeSet::OBJECT) => self.members(id, members),
            _ if graph.accepts(id, value) => return,
            _ => return self.invalid(id, Some(value)),
        }
        for part in &node.parts {
            self.value(*part, value, hops + 1);
        }
        for Union { branches, .. } in &node.unions {
            self.union(id, branches, value, hops + 1);
        }
        if self.problems.count() == before {
            for key in graph.keys_of_other_variants(id, value) {
                let why = "the variant that has this key was not chosen, or is not complete";
                self.inside(PathSegment::Key(key), |report| {
                    report.conflict(why.to_owned())
                });
            }
        }
        let has_no_problem = self.problems.count() == before;
        if !node.takes_size_of(value)
            || (has_no_problem && node.has_hidden_rule() && self.is_invalid(id, value))
        {
            self.invalid(id, Some(value));
        }
    }

    fn is_invalid(&mut self, id: NodeId, value: &Value) -> bool {
        self.budget.spend_on(value) && !self.graph.accepts(id, value)
    }

    fn inside(&mut self, step: PathSegment<'a>, visit: impl FnOnce(&mut Self)) {
        self.path.push(step);
        visit(self);
        self.path.pop();
    }

    fn items(&mut self, id: NodeId, items: &'a [Value]) {
        for (index, item) in items.iter().enumerate() {
            let Some(id) = self.graph[id].item(index).filter(|_| self.budget.spend(1)) else {
                break;
            };
            self.inside(PathSegment::Index(index), |report| {
                report.value(id, item, 0)
            });
        }
    }

    fn members(&mut self, id: NodeId, members: &'a Object) {
        let graph = self.graph;
        let node = &graph[id];
        if !self.budget.spend(members.len()) {
            return;
        }
        for (key, member) in members {
            let Some(member_id) = node.member(key) else {
                continue;
            };
            self.enter(node.properties.contains_key(key));
            self.inside(PathSegment::Key(key), |report| {
                if let Some(name) = node.aliased_by(key) {
                    report.conflict(format!("another name of `{name}`; send only one of them"));
                } else if graph.is_never(member_id) {
                    report.unknown(id, key, member);
                } else {
                    report.value(member_id, member, 0);
                }
            });
        }
        let is_missing = |key: &&String| !members.contains_key(*key);
        for key in node.required.iter().filter(is_missing) {
            self.enter(true);
            self.inside(PathSegment::Key(key), |report| match node.member(key) {
                Some(id) => report.invalid(id, None),
                None => report.add(|| Problem::new(ProblemKind::Value, "a value".to_owned())),
            });
        }
    }

    fn enter(&mut self, is_declared: bool) {
        if self.path.is_empty() {
            self.before_argument = is_declared.then_some(self.problems.count());
        }
    }

    fn union(&mut self, id: NodeId, branches: &[NodeId], value: &'a Value, hops: usize) {
        let candidates = self.graph.candidates(branches, value);
        if let [only] = candidates[..] {
            return self.value(only, value, hops);
        }
        if !candidates
            .iter()
            .all(|branch| self.is_invalid(*branch, value))
        {
            return;
        }
        let mut of_its_type = branches.to_vec();
        of_its_type.retain(|branch| self.graph[*branch].types.has(TypeSet::of(value)));
        if let [only] = of_its_type[..] {
            return self.value(only, value, hops);
        }
        if let Value::Object(members) = value {
            if self.wrong_tag(&of_its_type, members) {
                return;
            }
            if let Some(likeliest) = self.likeliest(&of_its_type, members) {
                return self.value(likeliest, value, hops);
            }
        }
        self.invalid(id, Some(value));
    }

    /// Reports the key that tells the branches apart, if it names none of them.
    fn wrong_tag(&mut self, branches: &[NodeId], members: &Object) -> bool {
        let graph = self.graph;
        let Some(first) = branches.first() else {
            return false;
        };
        for (key, _) in graph.tags(*first) {
            let tag_of = |id: &NodeId| graph.tags(*id).find(|tag| tag.0 == key).map(|tag| tag.1);
            let Some(tags) = branches.iter().map(tag_of).collect::<Option<Vec<_>>>() else {
                continue;
            };
            let sent = members.get(key);
            if tags.iter().any(|tag| is_among(sent, tag)) {
                continue;
            }
            self.inside(PathSegment::Key(key), |report| {
                report.add(|| {
                    let mut all: Vec<_> = tags.iter().flat_map(|tag| tag.names()).collect();
                    all.sort_unstable();
                    all.dedup();
                    let suggestion = suggestion(sent, all.iter().copied());
                    let all: Vec<_> = all.into_iter().map(Value::from).collect();
                    Problem {
                        got: sent.map(excerpt::of_value),
                        suggestion,
                        ..Problem::new(ProblemKind::Value, expected::one_of(all.iter()))
                    }
                });
            });
            return true;
        }
        false
    }

    /// The one branch whose tags, and then whose keys, are most like the object's.
    fn likeliest(&self, branches: &[NodeId], members: &Object) -> Option<NodeId> {
        let graph = self.graph;
        let likeness = |id: &NodeId| {
            let tags = graph
                .tags(*id)
                .filter(|(key, tag)| is_among(members.get(*key), tag));
            let keys = graph[graph.resolved(*id)].properties.keys();
            (
                tags.count(),
                keys.filter(|key| members.contains_key(*key)).count(),
            )
        };
        let best = branches.iter().map(likeness).max()?;
        let mut likeliest = branches.iter().filter(|id| likeness(id) == best);
        // Where a tag matches, branches that tie differ only in a further flattened enum.
        likeliest
            .next()
            .copied()
            .filter(|_| best.0 > 0 || likeliest.next().is_none())
    }

    fn invalid(&mut self, id: NodeId, value: Option<&Value>) {
        let graph = self.graph;
        self.add(|| {
            let is_secret = (graph.keywords(id)).is_some_and(|own| own.contains_key("writeOnly"));
            let quote = |value| {
                if is_secret {
                    "[secret]".to_owned()
                } else {
                    excerpt::of_value(value)
                }
            };
            let suggestion = suggestion(value, graph[id].names());
            let mut expected = expected(graph, id);
            let is_unbounded = |own: &Object| is_rust_integer(own) && !own.contains_key("maximum");
            if value.is_some_and(is_inexact) && graph.keywords(id).is_some_and(is_unbounded) {
                expected += ", in plain digits and within 64 bits";
            }
            Problem {
                got: value.map(quote),
                suggestion,
                ..Problem::new(ProblemKind::Value, expected)
            }
        });
    }

    fn conflict(&mut self, why: String) {
        self.add(|| Problem::new(ProblemKind::Conflict, why));
    }

    fn unknown(&mut self, object: NodeId, key: &str, member: &Value) {
        let graph = self.graph;
        let noun = if self.path.len() == 1 {
            "argument"
        } else {
            "key"
        };
        self.add(|| {
            let schema = graph.keywords(object).unwrap_or(&keywords::EMPTY_SCHEMA);
            let names = || {
                let names = keywords::properties(schema).map(|(name, _)| name.as_str());
                names.filter(|name| !keywords::is_unlisted(schema, name))
            };
            let patterns = keywords::entries(schema, "patternProperties")
                .map(|(pattern, _)| format!("a key that matches `{pattern}`"));
            let known = names().map(|name| format!("`{name}`")).chain(patterns);
            let known = expected::list(known, ", ");
            let expected = if known.is_empty() {
                "no keys".to_owned()
            } else {
                format!("only {known}")
            };
            let suggestion = nearest(key, names()).map(str::to_owned);
            Problem {
                got: Some(excerpt::of_value(member)),
                suggestion,
                ..Problem::new(ProblemKind::Unknown(noun), expected)
            }
        });
    }

    /// Adds a problem at the current path. `describe` runs only if there is room to list it.
    fn add(&mut self, describe: impl FnOnce() -> Problem) {
        let is_first = self.before_argument == Some(self.problems.count());
        self.problems.add(is_first, || {
            let mut path = String::new();
            for step in &self.path {
                match step {
                    PathSegment::Key(key) => excerpt::push_key(&mut path, key),
                    PathSegment::Index(index) => path += &format!("[{index}]"),
                }
            }

            Problem {
                path: excerpt::of_text(&path, MAX_PATH_BYTES),
                ..describe()
            }
        });
    }
}

fn suggestion<'a>(sent: Option<&Value>, names: impl Iterator<Item = &'a str>) -> Option<String> {
    nearest(sent?.as_str()?, names).map(str::to_owned)
}
