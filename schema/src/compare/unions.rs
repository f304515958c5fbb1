//! `anyOf`. Each branch is compared with its counterpart; one that has none was added or removed.

use serde_json::Value;

use super::{Comparison, Effect, Pair, is_only, resolve};
use crate::{
    check::in_words,
    keywords::{self, Object, object},
};

impl<'a> Comparison<'a> {
    /// Compares a union with a schema that is not one, as if that were a union of one branch.
    /// Returns false if the pair is not of that kind.
    pub(super) fn lone_union(&mut self, pair @ [old, new]: Pair<'a>) -> bool {
        let is_lone = |one, other: &Object| is_only("anyOf", one) && !other.contains_key("anyOf");
        if !is_lone(old, new) && !is_lone(new, old) {
            return false;
        }
        let [old, new] = pair.map(|schema| branches(schema).unwrap_or_else(|| vec![schema]));
        self.branches(&old, &new, false);
        true
    }

    pub(super) fn unions(&mut self, pair: Pair<'a>) {
        match pair.map(branches) {
            [Some(old), Some(new)] => self.branches(&old, &new, true),
            [Some(_), None] => self.report_keyword(Effect::Wider, "anyOf", pair),
            [None, Some(_)] => self.report_keyword(Effect::Narrower, "anyOf", pair),
            [None, None] => {}
        }
    }

    fn branches(&mut self, old: &[&'a Object], new: &[&'a Object], with_annotations: bool) {
        let [old_root, new_root] = self.roots;
        let score = |before, after| likeness(resolve(old_root, before), resolve(new_root, after));
        let mut pairs = Vec::new();
        for (from, before) in old.iter().enumerate() {
            for (to, after) in new.iter().enumerate() {
                pairs.extend(score(before, after).map(|score| (score, from, to)));
            }
        }
        pairs.sort_by_key(|(score, ..)| std::cmp::Reverse(*score));

        let mut unpaired = [old, new].map(|all| all.iter().copied().map(Some).collect::<Vec<_>>());
        for (_, from, to) in pairs {
            if let (Some(before), Some(after)) = (unpaired[0][from], unpaired[1][to]) {
                (unpaired[0][from], unpaired[1][to]) = (None, None);
                let tag = tags(before).next().and_then(|(_, name)| name.as_str());
                let step = tag.map(|name| format!("({name})")).unwrap_or_default();
                self.inside(step, |comparison| {
                    if with_annotations {
                        comparison.annotations([before, after]);
                    }
                    comparison.rules([before, after]);
                });
            }
        }
        let verdicts = [(Effect::Narrower, "removed"), (Effect::Wider, "added")];
        for (branches, (effect, verb)) in unpaired.into_iter().zip(verdicts) {
            for branch in branches.into_iter().flatten() {
                let variant = in_words(&branch.clone().into());
                self.report(effect, &format!("variant {verb}: {variant}"));
            }
        }
    }
}

/// A `false` branch takes nothing, so it is left out.
fn branches(schema: &Object) -> Option<Vec<&Object>> {
    let branches = schema.get("anyOf")?.as_array()?;
    Some(branches.iter().filter_map(object).collect())
}

/// The required keys that have one possible value.
fn tags(schema: &Object) -> impl Iterator<Item = (&String, &Value)> {
    keywords::properties(schema).filter_map(|(key, property)| {
        match keywords::choices(property.as_object()?)? {
            [only] if keywords::requires(schema, key) => Some((key, only)),
            _ => None,
        }
    })
}

/// Scores how alike two branches are. `None` if they are different variants.
fn likeness(old: &Object, new: &Object) -> Option<usize> {
    if old == new {
        return Some(usize::MAX);
    }
    let family = |name| if name == "integer" { "number" } else { name };
    let share_a_type =
        keywords::types(old).any(|a| keywords::types(new).any(|b| family(a) == family(b)));
    let are_typed = old.contains_key("type") && new.contains_key("type");
    let tags_differ = tags(old).any(|(key, a)| tags(new).any(|(same, b)| key == same && a != b));
    let names = |schema| keywords::properties(schema).map(|(name, _)| name);
    let shared_keys = names(old)
        .filter(|name| keywords::property(new, name).is_some())
        .count();
    let keys_differ =
        shared_keys == 0 && names(old).next().is_some() && names(new).next().is_some();
    ((share_a_type || !are_typed) && !tags_differ && !keys_differ)
        .then_some(usize::from(share_a_type) + shared_keys)
}
