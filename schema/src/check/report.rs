//! Finds each place where a value breaks its schema. In a union, it blames the branch that was
//! most likely meant.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    branches::is_among,
    excerpt,
    expected::{self, expected},
    fuel::{Fuel, MOST_HOPS},
    nearest::nearest,
    problems::{Kind, PATH_BYTES, Problem, Problems},
    retype,
};
use crate::{
    formats::is_rust_integer,
    keywords::{self, Object},
    shape::{Id, Kinds, ROOT, Shape, Union},
};

/// Expects an invalid value.
pub(crate) fn report(shape: &Shape, value: &Value) -> Problems {
    let mut report = Report {
        shape,
        fuel: Fuel::for_value(value),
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

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

struct Report<'a> {
    shape: &'a Shape,
    fuel: Fuel,
    path: Vec<Step<'a>>,
    problems: Problems,
    /// How many problems there were when the walk entered the current declared argument.
    before_argument: Option<usize>,
}

impl<'a> Report<'a> {
    fn value(&mut self, id: Id, value: &'a Value, hops: usize) {
        let shape = self.shape;
        let node = &shape[id];
        if hops > MOST_HOPS || !self.fuel.spend(1) {
            return;
        }
        let before = self.problems.count();
        match value {
            Value::Array(items) if node.kinds.has(Kinds::ARRAY) => self.items(id, items),
            Value::Object(members) if node.kinds.has(Kinds::OBJECT) => self.members(id, members),
            _ if shape.accepts(id, value) => return,
            _ => return self.invalid(id, Some(value)),
        }
        for part in &node.parts {
            self.value(*part, value, hops + 1);
        }
        for Union { branches, .. } in &node.unions {
            self.union(id, branches, value, hops + 1);
        }
        if self.problems.count() == before {
            for key in shape.stray_keys(id, value) {
                let why = "the variant that has this key was not chosen, or is not complete";
                self.inside(Step::Key(key), |report| report.conflict(why.to_owned()));
            }
        }
        let is_sound = self.problems.count() == before;
        if !node.takes_size_of(value)
            || (is_sound && node.has_hidden_rule() && self.is_invalid(id, value))
        {
            self.invalid(id, Some(value));
        }
    }

    fn is_invalid(&mut self, id: Id, value: &Value) -> bool {
        self.fuel.spend_on(value) && !self.shape.accepts(id, value)
    }

    fn inside(&mut self, step: Step<'a>, look: impl FnOnce(&mut Self)) {
        self.path.push(step);
        look(self);
        self.path.pop();
    }

    fn items(&mut self, id: Id, items: &'a [Value]) {
        for (index, item) in items.iter().enumerate() {
            let Some(id) = self.shape[id].item(index).filter(|_| self.fuel.spend(1)) else {
                break;
            };
            self.inside(Step::Index(index), |report| report.value(id, item, 0));
        }
    }

    fn members(&mut self, id: Id, members: &'a Object) {
        let shape = self.shape;
        let node = &shape[id];
        if !self.fuel.spend(members.len()) {
            return;
        }
        for (key, member) in members {
            let Some(member_id) = node.member(key) else {
                continue;
            };
            self.enter(node.properties.contains_key(key));
            self.inside(Step::Key(key), |report| {
                if let Some(name) = node.aliased_by(key) {
                    report.conflict(format!("another name of `{name}`; send only one of them"));
                } else if shape.is_never(member_id) {
                    report.unknown(id, key, member);
                } else {
                    report.value(member_id, member, 0);
                }
            });
        }
        for key in node
            .required
            .iter()
            .filter(|key| !members.contains_key(*key))
        {
            self.enter(true);
            self.inside(Step::Key(key), |report| match node.member(key) {
                Some(id) => report.invalid(id, None),
                None => report.add(|| (Kind::Value, "a value".to_owned(), None, None)),
            });
        }
    }

    fn enter(&mut self, is_declared: bool) {
        if self.path.is_empty() {
            self.before_argument = is_declared.then_some(self.problems.count());
        }
    }

    fn union(&mut self, id: Id, branches: &[Id], value: &'a Value, hops: usize) {
        let candidates = self.shape.candidates(branches, value);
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
        of_its_type.retain(|branch| self.shape[*branch].kinds.has(Kinds::of(value)));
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
    fn wrong_tag(&mut self, branches: &[Id], members: &Object) -> bool {
        let shape = self.shape;
        let Some(first) = branches.first() else {
            return false;
        };
        for (key, _) in shape.tags(*first) {
            let tag_of = |id: &Id| shape.tags(*id).find(|tag| tag.0 == key).map(|tag| tag.1);
            let Some(tags) = branches.iter().map(tag_of).collect::<Option<Vec<_>>>() else {
                continue;
            };
            let sent = members.get(key);
            if tags.iter().any(|tag| is_among(sent, tag)) {
                continue;
            }
            self.inside(Step::Key(key), |report| {
                report.add(|| {
                    let all: BTreeSet<_> = tags.iter().flat_map(|tag| tag.names()).collect();
                    let meant = meant(sent, all.iter().copied());
                    let all: Vec<_> = all.into_iter().map(Value::from).collect();
                    (
                        Kind::Value,
                        expected::one_of(all.iter()),
                        sent.map(excerpt::of_value),
                        meant,
                    )
                });
            });
            return true;
        }
        false
    }

    /// The one branch whose tags, and then whose keys, are most like the object's.
    fn likeliest(&self, branches: &[Id], members: &Object) -> Option<Id> {
        let shape = self.shape;
        let likeness = |id: &Id| {
            let tags = shape
                .tags(*id)
                .filter(|(key, tag)| is_among(members.get(*key), tag));
            let keys = shape[shape.resolved(*id)].properties.keys();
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

    fn invalid(&mut self, id: Id, value: Option<&Value>) {
        let shape = self.shape;
        self.add(|| {
            let is_secret = (shape.keywords(id)).is_some_and(|own| own.contains_key("writeOnly"));
            let quote = |value| {
                if is_secret {
                    "[secret]".to_owned()
                } else {
                    excerpt::of_value(value)
                }
            };
            let meant = meant(value, shape[id].names());
            let mut expected = expected(shape, id);
            let is_unbounded = |own: &Object| is_rust_integer(own) && !own.contains_key("maximum");
            if value.is_some_and(retype::is_inexact) && shape.keywords(id).is_some_and(is_unbounded)
            {
                expected += ", in plain digits and within 64 bits";
            }
            (Kind::Value, expected, value.map(quote), meant)
        });
    }

    fn conflict(&mut self, why: String) {
        self.add(|| (Kind::Conflict, why, None, None));
    }

    fn unknown(&mut self, object: Id, key: &str, member: &Value) {
        let shape = self.shape;
        let noun = if self.path.len() == 1 {
            "argument"
        } else {
            "key"
        };
        self.add(|| {
            let schema = shape.keywords(object).into_iter();
            let names = || {
                schema
                    .clone()
                    .flat_map(keywords::properties)
                    .map(|(name, _)| name.as_str())
            };
            let patterns = (schema.clone())
                .filter_map(|schema| schema.get("patternProperties")?.as_object())
                .flat_map(|patterns| {
                    patterns
                        .keys()
                        .map(|pattern| format!("a key that matches `{pattern}`"))
                });
            let known = expected::list(
                names().map(|name| format!("`{name}`")).chain(patterns),
                ", ",
            );
            let expected = if known.is_empty() {
                "no keys".to_owned()
            } else {
                format!("only {known}")
            };
            let meant = nearest(key, names()).map(str::to_owned);
            (
                Kind::Unknown(noun),
                expected,
                Some(excerpt::of_value(member)),
                meant,
            )
        });
    }

    /// Words are found only for a problem that will be listed.
    fn add(&mut self, words: impl FnOnce() -> (Kind, String, Option<String>, Option<String>)) {
        let is_first = self.before_argument == Some(self.problems.count());
        self.problems.add(is_first, || {
            let mut path = String::new();
            for step in &self.path {
                match step {
                    Step::Key(key) => excerpt::push_key(&mut path, key),
                    Step::Index(index) => path += &format!("[{index}]"),
                }
            }
            let (kind, expected, got, meant) = words();
            Problem {
                path: excerpt::of_text(&path, PATH_BYTES),
                expected,
                got,
                kind,
                meant,
            }
        });
    }
}

fn meant<'a>(sent: Option<&Value>, names: impl Iterator<Item = &'a str>) -> Option<String> {
    nearest(sent?.as_str()?, names).map(str::to_owned)
}
