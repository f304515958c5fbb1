//! Decides which of the linked crates are served.
//!
//! The linker collects the entries of every crate in the program, even of a dependency's
//! dependency. So that nobody serves a tool by accident, a library is served only if it is named:
//!
//! 1. The program's own crate is the root, and is always served. If it has no `main!` or `link!`,
//!    one library stands in for it: see [`root_library`].
//! 2. The crates that the root's `main!` or `link!` names are served, and so are those that their
//!    own `link!` names, and so on.
//! 3. A crate marked `#[exclude]` is left out, along with the crates that only it names.
//! 4. Any other linked crate with tools or domains stops startup, with advice on what to write.
//!
//! A program that has no `link!` in any crate serves everything, and so does a test without one of
//! its own.
//!
//! A crate's prefix is the one that the root gives it. If the root does not name the crate, the
//! libraries that do must agree.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use crate::{
    api::DomainId,
    entry::{
        CrateType, DOMAINS, DomainEntry, FUNCTIONS, FunctionEntry, LINKS, LinkEntry, SourceLocation,
    },
};

static SELECTION: LazyLock<CrateSelection> = LazyLock::new(CrateSelection::new);

/// The prefix of each served library that has one.
static PREFIXES: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| {
    let prefixed = SELECTION.served.iter().filter_map(|&name| {
        let link = SELECTION.links_naming(name).into_iter().next()?;
        Some((name, prefix_in(link, name)?))
    });
    prefixed.collect()
});

/// The domains of the served crates.
pub(super) fn served_domains() -> impl Iterator<Item = &'static DomainEntry> {
    DOMAINS.iter().filter(|it| SELECTION.serves(&it.source))
}

/// The tools, prompts and resources of the served crates.
pub(super) fn served_functions() -> impl Iterator<Item = &'static FunctionEntry> {
    FUNCTIONS.iter().filter(|it| SELECTION.serves(&it.source))
}

/// Those of one domain.
pub(super) fn functions_of(domain: DomainId) -> impl Iterator<Item = &'static FunctionEntry> {
    let of_domain = FUNCTIONS.iter().filter(move |it| it.domain == domain);
    of_domain.filter(|it| SELECTION.serves(&it.source))
}

/// What follows `as` for the crate that an entry is in.
pub(super) fn prefix_of(source: &SourceLocation) -> Option<&'static str> {
    PREFIXES.get(library_of(source)?).copied()
}

/// The `main!` or `link!` that describes the server.
pub fn root_link() -> Option<&'static LinkEntry> {
    SELECTION.root_links.first().copied()
}

/// The name and version of the package that calls `main!` or `link!`.
pub fn linked_identity() -> (String, String) {
    let (name, version) = root_link().map_or(("toolrack", env!("CARGO_PKG_VERSION")), |link| {
        (link.package, link.version)
    });
    (name.to_owned(), version.to_owned())
}

pub(super) fn check_linked(problems: &mut Vec<String>) {
    SELECTION.check_unnamed(problems);
    SELECTION.check_named(problems);
    SELECTION.check_prefixes(problems);
    SELECTION.check_domains(problems);
}

/// The names of libraries.
type LibraryNames = BTreeSet<&'static str>;

/// Which libraries are served. The entries of the program's own crate always are.
struct CrateSelection {
    /// The root's calls of `main!` or `link!`.
    root_links: Vec<&'static LinkEntry>,
    served: LibraryNames,
    /// The libraries that are left out on purpose. If one is in `served` too, it is served.
    excluded: LibraryNames,
}

impl CrateSelection {
    fn new() -> Self {
        let of_program = LINKS.iter().filter(|it| library_of(&it.source).is_none());
        let mut root_links: Vec<_> = of_program.collect();
        let mut served = LibraryNames::new();
        if root_links.is_empty() {
            let target = sources().find(|source| library_of(source).is_none());
            let target = target.map(|source| source.target);
            if LINKS.iter().next().is_none() || matches!(target, Some(CrateType::Test)) {
                return Self::of_all();
            }
            if let Some(root) = root_library(target) {
                root_links.extend(links_of(root));
                served.insert(root);
            }
        }

        // What the root excludes is not served, even if another crate names it.
        let mut excluded: LibraryNames = excluded_by(root_links.iter().copied()).collect();
        let named = root_links.iter().flat_map(|link| link.crates).copied();
        served.extend(reachable(named, &excluded, |link| link.crates.to_vec()));
        excluded.extend(excluded_by(served.iter().copied().flat_map(links_of)));
        // The crates that an excluded crate mentions are linked only because of it, so they are
        // excluded too.
        let excluded = reachable(excluded, &served, |link| {
            [link.crates, link.excluded].concat()
        });
        Self {
            root_links,
            served,
            excluded,
        }
    }

    /// Selects every linked crate, except those that some library excludes and none names.
    fn of_all() -> Self {
        let is_named = |name: &&str| LINKS.iter().any(|link| link.crates.contains(name));
        let excluded = excluded_by(LINKS.iter()).filter(|name| !is_named(name));
        let excluded: LibraryNames = excluded.collect();
        let linked = sources().filter_map(library_of);
        Self {
            root_links: Vec::new(),
            served: linked.filter(|name| !excluded.contains(name)).collect(),
            excluded,
        }
    }

    fn serves(&self, source: &SourceLocation) -> bool {
        library_of(source).is_none_or(|name| self.served.contains(name))
    }

    /// The `link!`s that decide a library's prefix.
    fn links_naming(&self, library: &str) -> Vec<&'static LinkEntry> {
        let names_it = |link: &&LinkEntry| link.crates.contains(&library);
        let of_root: Vec<_> = self.root_links.iter().copied().filter(names_it).collect();
        if !of_root.is_empty() {
            return of_root;
        }
        let is_excluded = |name| self.excluded.contains(name) && !self.served.contains(name);
        let links = LINKS.iter().filter(names_it);
        let links = links.filter(|link| !library_of(&link.source).is_some_and(is_excluded));
        links.collect()
    }

    /// Reports each library that has entries but is neither served nor excluded.
    fn check_unnamed(&self, problems: &mut Vec<String>) {
        let mut unnamed: LibraryNames = sources().filter_map(library_of).collect();
        unnamed.retain(|name| !self.served.contains(name) && !self.excluded.contains(name));
        let place = match root_link() {
            Some(link) => format!("the `main!` or `link!` at {}", link.source),
            None => "a `toolrack::link!(...)` at the root of the program's own crate".to_owned(),
        };
        problems.extend(unnamed.into_iter().filter_map(|name| {
            let source = sources().find(|source| library_of(source) == Some(name))?;
            Some(format!(
                "the crate `{name}` is linked and has tools or domains, as at {source}, but nothing says whether to serve them. In {place}, write `{name}` to serve them, or `#[exclude] {name}` to leave them out."
            ))
        }));
    }

    /// Reports each name in a `link!` that matches no crate with entries.
    fn check_named(&self, problems: &mut Vec<String>) {
        let sources = sources().chain(LINKS.iter().map(|link| &link.source));
        let contributors: LibraryNames = sources.filter_map(library_of).collect();
        problems.extend(self.served.difference(&contributors).map(|name| {
            format!("the crate `{name}` is named in `main!` or `link!`, but brings no domain and no tool")
        }));
        // A misspelled `#[exclude]` is an error, because the crate that was meant may be served
        // through another one.
        let of_served = self.served.iter().copied().flat_map(links_of);
        let links = self.root_links.iter().copied().chain(of_served);
        let unchecked: LibraryNames = links.flat_map(|link| link.unchecked).copied().collect();
        problems.extend(unchecked.difference(&contributors).map(|name| {
            format!("`#[exclude] {name}` names neither a dependency nor a linked crate with tools. Write the name that the crate gives itself, or remove it.")
        }));
    }

    /// Reports each library that is given two prefixes, or a prefix that would apply to nothing.
    fn check_prefixes(&self, problems: &mut Vec<String>) {
        for &name in &self.served {
            let links = self.links_naming(name);
            let Some((first, others)) = links.split_first() else {
                continue;
            };
            let prefix = prefix_in(first, name);
            if let Some(other) = others.iter().find(|link| prefix_in(link, name) != prefix) {
                problems.push(format!(
                    "the lists at {} and at {} disagree about the prefix of the crate `{name}`. Name it once in the program's own `main!` or `link!`, with or without `as`.",
                    first.source, other.source
                ));
            } else if prefix.is_some() && sources().all(|it| library_of(it) != Some(name)) {
                problems.push(format!(
                    "the crate `{name}` is given a prefix at {}, but has no domain or tool of its own. A prefix does not reach the crates that it names, so name those with `as`.",
                    first.source
                ));
            }
        }
    }

    /// Reports each served function whose domain is not served.
    fn check_domains(&self, problems: &mut Vec<String>) {
        for function in served_functions() {
            if let Err(why) = find_domain(function.domain) {
                let FunctionEntry { name, source, .. } = function;
                problems.push(format!("`{name}`, at {source}, is in {why}"));
            }
        }
    }
}

/// A domain's entry, or a phrase that names the domain and says why it is not served.
pub(super) fn find_domain(id: DomainId) -> Result<&'static DomainEntry, String> {
    let name = id.name;
    match DOMAINS.iter().find(|entry| entry.id == id) {
        Some(entry) if SELECTION.serves(&entry.source) => Ok(entry),
        Some(entry) => Err(format!(
            "the domain `{name}`, whose crate `{}` is not served",
            library_of(&entry.source).unwrap_or_default()
        )),
        None => Err(format!(
            "the domain `{name}`, whose struct has no `#[mcp_domain]`"
        )),
    }
}

fn prefix_in(link: &LinkEntry, library: &str) -> Option<&'static str> {
    let (_, prefix) = link.prefixes.iter().find(|(name, _)| *name == library)?;
    Some(prefix)
}

/// The library that acts as the root of a program without a `link!`, such as a `main.rs` that only
/// calls its `lib.rs`.
///
/// The candidates are the libraries that have a `link!` and that no other `link!` mentions. If the
/// program's package is known, they must be in it. Of several candidates, only a `cdylib` counts.
/// There is a root only if exactly one is left.
fn root_library(program: Option<CrateType>) -> Option<&'static str> {
    let is_mentioned = |name: &&str| {
        let mut links = LINKS.iter();
        links.any(|link| link.crates.contains(name) || link.excluded.contains(name))
    };
    let in_package = LINKS.iter().filter(|link| match program {
        Some(CrateType::Program { package }) => link.package == package,
        _ => true,
    });
    let libraries = in_package.filter_map(|link| library_of(&link.source));
    let mut outermost: LibraryNames = libraries.filter(|name| !is_mentioned(name)).collect();
    if outermost.len() > 1 {
        outermost.retain(|name| links_of(name).any(|link| link.is_cdylib));
    }
    outermost.pop_first().filter(|_| outermost.is_empty())
}

/// The libraries in `first`, those that `next` finds in their `link!`s, and so on. The search does
/// not enter the libraries in `except`.
fn reachable(
    first: impl IntoIterator<Item = &'static str>,
    except: &LibraryNames,
    next: fn(&LinkEntry) -> Vec<&'static str>,
) -> LibraryNames {
    let mut found = LibraryNames::new();
    let mut pending = Vec::from_iter(first);
    while let Some(name) = pending.pop() {
        if !except.contains(name) && found.insert(name) {
            pending.extend(links_of(name).flat_map(next));
        }
    }
    found
}

fn links_of(library: &str) -> impl Iterator<Item = &'static LinkEntry> {
    let links = LINKS.iter();
    links.filter(move |link| library_of(&link.source) == Some(library))
}

fn excluded_by(
    links: impl Iterator<Item = &'static LinkEntry>,
) -> impl Iterator<Item = &'static str> {
    links.flat_map(|link| link.excluded).copied()
}

/// Where each linked function and domain is written.
fn sources() -> impl Iterator<Item = &'static SourceLocation> {
    let functions = FUNCTIONS.iter().map(|function| &function.source);
    functions.chain(DOMAINS.iter().map(|domain| &domain.source))
}

/// The name of the library that an entry is in, or `None` for the program's own crate. A binary and
/// the library of its package may have the same name, so the name alone cannot tell.
pub(super) fn library_of(source: &SourceLocation) -> Option<&'static str> {
    let name = source.module.split("::").next();
    name.filter(|_| matches!(source.target, CrateType::Library))
}
