use std::collections::{BTreeSet, HashMap};

use toolrack_schema::nearest;

use super::{Definition, Primitive, uri_template::UriTemplate};
use crate::{
    entry::{Build, DOMAINS, DomainEntry, FUNCTIONS, FunctionEntry, Kind, LINKS, Source},
    settings::{Form, StartupError},
};

/// What the binary holds, in name order. Building it reads no setting and starts nothing.
pub(crate) struct Manifest {
    pub name: String,
    pub version: String,
    pub domains: Vec<DomainManifest>,
}

pub(crate) struct DomainManifest {
    pub entry: &'static DomainEntry,
    pub settings: Option<Form>,
    pub functions: Vec<Definition>,
}

impl Manifest {
    /// Describes the `selected` domains, or all of them if there are none. Names are checked
    /// across all, served or not.
    pub fn collect(
        (name, version): (String, String),
        selected: &[&'static str],
        problems: &mut StartupError,
    ) -> Self {
        check_unique_names(problems);
        check_linked_crates(problems);

        let mut by_domain: HashMap<&str, Vec<&FunctionEntry>> = HashMap::new();
        for function in FUNCTIONS {
            by_domain.entry(function.domain).or_default().push(function);
        }
        let mut entries: Vec<_> = DOMAINS.iter().collect();
        entries.retain(|entry| selected.is_empty() || selected.contains(&entry.name));
        entries.sort_by_key(|entry| entry.name);
        let domains = entries.into_iter().map(|entry| {
            let functions = by_domain.remove(entry.name).unwrap_or_default();
            DomainManifest::new(entry, functions, problems)
        });

        Self {
            name,
            version,
            domains: domains.collect(),
        }
    }

    pub fn tools(&self) -> impl Iterator<Item = &Definition> {
        let functions = self.domains.iter().flat_map(|domain| &domain.functions);
        functions.filter(|function| function.primitive() == Primitive::Tool)
    }
}

impl DomainManifest {
    fn new(
        entry: &'static DomainEntry,
        mut functions: Vec<&'static FunctionEntry>,
        problems: &mut StartupError,
    ) -> Self {
        functions.sort_by_key(|function| function.name);
        let functions = functions.into_iter().filter_map(|function| {
            problems.take(Definition::new(function).map_err(|why| fault_in(function, &why)))
        });
        Self {
            entry,
            settings: match (entry.build)() {
                Build::FromSettings(starter) => Some(Form::new(starter.settings)),
                Build::Unit(_) | Build::ReadyMadeOnly => None,
            },
            functions: functions.collect(),
        }
    }
}

/// The name and version of the package that calls `main!` or `link!`.
pub(crate) fn linked_identity() -> (String, String) {
    // A library may have a `link!` of its own; the binary's is the one that no other names.
    let is_named = |name| LINKS.iter().any(|link| link.crates.contains(&name));
    let root = LINKS.iter().find(|link| !is_named(crate_of(&link.source)));
    let (name, version) = root.map_or(("toolrack", env!("CARGO_PKG_VERSION")), |link| {
        (link.package, link.version)
    });
    (name.to_owned(), version.to_owned())
}

fn fault_in(function: &FunctionEntry, why: &str) -> String {
    let noun = Primitive::of(function).noun();
    format!("{noun} `{}` ({}): {why}", function.name, function.source)
}

/// The linked domains with these names, which the operator typed in `origin`.
pub(crate) fn find_domains<'a>(
    names: impl Iterator<Item = &'a str>,
    origin: &str,
    problems: &mut StartupError,
) -> Vec<&'static str> {
    let known: BTreeSet<_> = DOMAINS.iter().map(|domain| domain.name).collect();
    let find = |name: &str| {
        let found = known.iter().find(|known| known.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            let guess = nearest(name, known.iter().copied());
            let guess = guess
                .map(|guess| format!(" Did you mean `{guess}`?"))
                .unwrap_or_default();
            let all = known.iter().copied().collect::<Vec<_>>().join(", ");
            format!(
                "{origin} names `{name}`, which is not a domain.{guess} The domains are: {all}."
            )
        })
    };
    names.filter_map(|name| problems.take(find(name))).collect()
}

/// The compiler finds most duplicates, but not those of a crate that is linked only indirectly.
fn check_unique_names(problems: &mut StartupError) {
    let mut claimed: HashMap<(&str, String), Source> = HashMap::new();
    let mut claim = |what, name: &str, key: String, source: Source| {
        if let Some(first) = claimed.insert((what, key), source) {
            problems.add(format!(
                "the {what} `{name}` is defined twice: at {first} and at {source}"
            ));
        }
    };
    for domain in DOMAINS {
        claim(
            "domain",
            domain.name,
            domain.name.replace('-', "_"),
            domain.source,
        );
    }
    for function in FUNCTIONS {
        let noun = Primitive::of(function).noun();
        claim(
            noun,
            function.name,
            function.name.replace('-', "_"),
            function.source,
        );
        if let Kind::Resource { uri, .. } = function.kind
            && let Ok(template) = UriTemplate::parse(uri)
        {
            claim("resource URI", uri, template.shape(), function.source);
        }
    }
}

fn check_linked_crates(problems: &mut StartupError) {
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
    if DOMAINS.is_empty() {
        problems.add("no domain is linked: put #[mcp_domain] on a struct, or name its crate in `toolrack::main!(...)` or `toolrack::link!(...)`");
    }
}

fn crate_of(source: &Source) -> &'static str {
    source.module.split("::").next().unwrap_or_default()
}
