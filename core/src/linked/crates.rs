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

use std::{collections::BTreeSet, sync::LazyLock};

use crate::entry::{
    CrateType, DOMAINS, DomainEntry, FUNCTIONS, FunctionEntry, LINKS, LinkEntry, SourceLocation,
};

static SELECTION: LazyLock<CrateSelection> = LazyLock::new(CrateSelection::new);

/// The domains of the served crates.
pub fn served_domains() -> impl Iterator<Item = &'static DomainEntry> {
    DOMAINS.iter().filter(|it| SELECTION.serves(&it.source))
}

/// The tools, prompts and resources of the served crates.
pub(super) fn served_functions() -> impl Iterator<Item = &'static FunctionEntry> {
    FUNCTIONS.iter().filter(|it| SELECTION.serves(&it.source))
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

    /// Reports each served function whose domain is in a crate that is not served.
    fn check_domains(&self, problems: &mut Vec<String>) {
        for domain in DOMAINS.iter().filter(|it| !self.serves(&it.source)) {
            let name = domain.name;
            if served_domains().all(|other| other.name != name)
                && let Some(function) = served_functions().find(|it| it.domain == name)
            {
                problems.push(format!(
                    "`{}`, at {}, is in the domain `{name}`, whose crate `{}` is not served",
                    function.name,
                    function.source,
                    library_of(&domain.source).unwrap_or_default(),
                ));
            }
        }
    }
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
fn library_of(source: &SourceLocation) -> Option<&'static str> {
    let name = source.module.split("::").next();
    name.filter(|_| matches!(source.target, CrateType::Library))
}
