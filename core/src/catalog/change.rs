use std::{collections::HashMap, sync::Arc};

use super::{endpoint::Endpoint, function::Function};
use crate::wire::Revision;

/// What listeners, here and on other replicas, are to hear of.
pub enum CatalogChange {
    /// A refresh, with each function that it added, removed or altered, as it was and as it is.
    Refreshed(Vec<Arc<Function>>),
    ResourceUpdated(String),
}

pub(super) fn differences(old: &Endpoint, new: &Endpoint) -> Vec<Arc<Function>> {
    fn listed(endpoint: &Endpoint) -> impl Iterator<Item = &Arc<Function>> {
        endpoint
            .functions
            .iter()
            .filter(|function| function.is_enabled())
    }
    let key = |function: &'_ Arc<Function>| (function.primitive, function.name.clone());
    let mut gone: HashMap<_, _> = listed(old)
        .map(|function| (key(function), function))
        .collect();
    let mut changed = Vec::new();
    for function in listed(new) {
        match gone.remove(&key(function)) {
            Some(before) if looks_the_same(before, function) => {}
            before => changed.extend(before.into_iter().chain([function]).cloned()),
        }
    }
    changed.extend(gone.into_values().cloned());
    changed
}

/// What a template lists is known only when it is asked, so it always counts as changed.
fn looks_the_same(old: &Function, new: &Function) -> bool {
    let item = |function| Function::item(function, Revision::July2026).get();
    new.lister.is_none()
        && (item(old), &old.scope, &old.domain) == (item(new), &new.scope, &new.domain)
}
