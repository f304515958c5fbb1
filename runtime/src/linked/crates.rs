//! The crates that `main!` and `link!` name.

use std::collections::BTreeSet;

use crate::entry::{DOMAINS, FUNCTIONS, LINKS, LinkEntry, Source};

/// A library may have a `link!` of its own; the binary's is the one that no other names.
pub(crate) fn root_link() -> Option<&'static LinkEntry> {
    let is_named = |name| LINKS.iter().any(|link| link.crates.contains(&name));
    LINKS.iter().find(|link| !is_named(crate_of(&link.source)))
}

/// The name and version of the package that calls `main!` or `link!`.
pub(crate) fn identity() -> (String, String) {
    let (name, version) = root_link().map_or(("toolrack", env!("CARGO_PKG_VERSION")), |link| {
        (link.package, link.version)
    });
    (name.to_owned(), version.to_owned())
}

pub(super) fn check_linked(problems: &mut Vec<String>) {
    let sources = DOMAINS.iter().map(|domain| &domain.source);
    let sources = sources.chain(FUNCTIONS.iter().map(|function| &function.source));
    let contributors: BTreeSet<_> = sources.map(crate_of).collect();
    let linkers: BTreeSet<_> = LINKS.iter().map(|link| crate_of(&link.source)).collect();
    let named: BTreeSet<_> = LINKS.iter().flat_map(|link| link.crates).copied().collect();

    // Cargo can rename a dependency, so a contributor that nobody named may stand for one.
    let unnamed = contributors
        .iter()
        .filter(|c| !named.contains(*c) && !linkers.contains(*c));
    let silent: Vec<_> = named
        .iter()
        .filter(|c| !contributors.contains(*c) && !linkers.contains(*c))
        .collect();
    if silent.len() > unnamed.count() {
        problems.extend(silent.into_iter().map(|name| {
            format!("the crate `{name}` is named in `main!` or `link!`, but brings no domain and no tool")
        }));
    }
}

fn crate_of(source: &Source) -> &'static str {
    source.module.split("::").next().unwrap_or_default()
}
