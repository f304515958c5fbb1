//! Which of the linked crates are served: the root, the crates that its `main!` or `link!` names,
//! and those that they name.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use crate::entry::{
    DOMAINS, DomainEntry, FUNCTIONS, FunctionEntry, LINKS, LinkEntry, Source, Target,
};

static SELECTION: LazyLock<Selection> = LazyLock::new(Selection::new);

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
type Libraries = BTreeSet<&'static str>;

/// The program's own entries are always served, so only libraries are chosen among.
struct Selection {
    root_links: Vec<&'static LinkEntry>,
    served: Libraries,
    /// Left out on purpose, unless they are also served.
    excluded: Libraries,
}

impl Selection {
    fn new() -> Self {
        let of_program = LINKS.iter().filter(|it| library_of(&it.source).is_none());
        let mut root_links: Vec<_> = of_program.collect();
        let mut served = Libraries::new();
        if root_links.is_empty() {
            let target = sources().find(|source| library_of(source).is_none());
            let target = target.map(|source| source.target);
            if LINKS.iter().next().is_none() || matches!(target, Some(Target::Test)) {
                return Self::of_all();
            }
            if let Some(root) = root_library(target) {
                root_links.extend(links_of(root));
                served.insert(root);
            }
        }

        // The root has the last word, so what it excludes is not served whoever else names it.
        let mut excluded: Libraries = excluded_by(root_links.iter().copied()).collect();
        let named = root_links.iter().flat_map(|link| link.crates).copied();
        served.extend(reachable(named, &excluded, |link| link.crates.to_vec()));
        excluded.extend(excluded_by(served.iter().copied().flat_map(links_of)));
        // What an excluded crate names or excludes came into the program with it.
        let excluded = reachable(excluded, &served, |link| {
            [link.crates, link.excluded].concat()
        });
        Self {
            root_links,
            served,
            excluded,
        }
    }

    /// Every linked crate, but for those that a library excludes and none names.
    fn of_all() -> Self {
        let is_named = |name: &&str| LINKS.iter().any(|link| link.crates.contains(name));
        let excluded = excluded_by(LINKS.iter()).filter(|name| !is_named(name));
        let excluded: Libraries = excluded.collect();
        let linked = sources().filter_map(library_of);
        Self {
            root_links: Vec::new(),
            served: linked.filter(|name| !excluded.contains(name)).collect(),
            excluded,
        }
    }

    fn serves(&self, source: &Source) -> bool {
        library_of(source).is_none_or(|name| self.served.contains(name))
    }

    fn check_unnamed(&self, problems: &mut Vec<String>) {
        let mut unnamed = BTreeMap::new();
        for source in sources() {
            if let Some(name) = library_of(source)
                && !self.served.contains(name)
                && !self.excluded.contains(name)
            {
                unnamed.entry(name).or_insert(source);
            }
        }
        let place = match root_link() {
            Some(link) => format!("the `main!` or `link!` at {}", link.source),
            None => "a `toolrack::link!(...)` at the root of the program's own crate".to_owned(),
        };
        problems.extend(unnamed.into_iter().map(|(name, source)| {
            format!(
                "the crate `{name}` is linked and has tools or domains, as at {source}, but nothing says whether to serve them. In {place}, write `{name}` to serve them, or `#[exclude] {name}` to leave them out."
            )
        }));
    }

    fn check_named(&self, problems: &mut Vec<String>) {
        let sources = sources().chain(LINKS.iter().map(|link| &link.source));
        let contributors: Libraries = sources.filter_map(library_of).collect();
        problems.extend(self.served.difference(&contributors).map(|name| {
            format!("the crate `{name}` is named in `main!` or `link!`, but brings no domain and no tool")
        }));
        // The crate that was meant may be served, because another one names it.
        let of_served = self.served.iter().copied().flat_map(links_of);
        let links = self.root_links.iter().copied().chain(of_served);
        let unchecked: Libraries = links.flat_map(|link| link.unchecked).copied().collect();
        problems.extend(unchecked.difference(&contributors).map(|name| {
            format!("`#[exclude] {name}` names neither a dependency nor a linked crate with tools. Write the name that the crate gives itself, or remove it.")
        }));
    }

    /// A function may be in the domain of another crate, and cannot run without it.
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

/// The library that stands in for a program without a `link!`, such as a `main.rs` that only calls
/// its `lib.rs`. It is the only one whose `link!` no other mentions, or the only such `cdylib`, and
/// it is in the program's package wherever an entry of the program shows which that is.
fn root_library(program: Option<Target>) -> Option<&'static str> {
    let is_mentioned = |name: &&str| {
        let mut links = LINKS.iter();
        links.any(|link| link.crates.contains(name) || link.excluded.contains(name))
    };
    let in_package = LINKS.iter().filter(|link| match program {
        Some(Target::Program { package }) => link.package == package,
        _ => true,
    });
    let libraries = in_package.filter_map(|link| library_of(&link.source));
    let mut outermost: Libraries = libraries.filter(|name| !is_mentioned(name)).collect();
    if outermost.len() > 1 {
        outermost.retain(|name| links_of(name).any(|link| link.is_cdylib));
    }
    outermost.pop_first().filter(|_| outermost.is_empty())
}

/// These libraries, the `next` of each one's `link!`, and so on, without passing through `except`.
fn reachable(
    first: impl IntoIterator<Item = &'static str>,
    except: &Libraries,
    next: fn(&LinkEntry) -> Vec<&'static str>,
) -> Libraries {
    let mut found = Libraries::new();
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
fn sources() -> impl Iterator<Item = &'static Source> {
    let functions = FUNCTIONS.iter().map(|function| &function.source);
    functions.chain(DOMAINS.iter().map(|domain| &domain.source))
}

/// `None` for the program's own crate, whose name its package's library may have too.
fn library_of(source: &Source) -> Option<&'static str> {
    let name = source.module.split("::").next();
    name.filter(|_| matches!(source.target, Target::Library))
}
