//! The domains, names and URIs that are in use, so that no two functions get the same one.
//!
//! A provider's list is checked against them in two ways. [`ReservedNames::insert`] reports a
//! duplicate as an error of the whole list. [`ReservedNames::try_insert`] lets a provider leave out
//! the one function instead.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::Arc,
};

use super::spec::{Primitive, ResourceLocation, Spec};
use crate::api::Mount;

const URI: &str = "resource URI";

/// The name of one function, and its URI if it is a resource.
pub(super) struct ReservedName {
    pub primitive: Primitive,
    pub name: String,
    pub location: Option<ResourceLocation>,
    /// Whether its domain is served. If not, the name is only kept from providers that yield.
    pub is_served: bool,
    pub origin: Origin,
}

/// Where a function comes from, for the message about a duplicate.
#[derive(Clone)]
pub struct Origin {
    /// Where it is written.
    pub source: String,
    pub library: Option<&'static str>,
    pub mount: Option<Arc<Mount>>,
}

impl Origin {
    /// How the function could be given another name or URI, if there is a way besides editing it.
    fn advice(&self, what: &str) -> Option<String> {
        match (&self.mount, self.library) {
            (Some(mount), _) if what == URI => Some(format!(
                "A mount has URIs of its own only where their scheme is the domain's name, as in `{}://...`.",
                mount.name.domain.replace('_', "-")
            )),
            (Some(_), _) => Some("Give the mount another name.".to_owned()),
            (None, Some(library)) if what != URI => Some(format!(
                "To serve both, write `{library} as my_prefix` in `main!` or `link!`."
            )),
            (None, _) => None,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.mount {
            Some(mount) => write!(f, "{} (in the mount `{}`)", self.source, mount.name.served),
            None => f.write_str(&self.source),
        }
    }
}

/// The message for a name or URI that is defined twice.
pub fn defined_twice(what: &str, shown: &str, first: &Origin, second: &Origin) -> String {
    let mut message = format!("the {what} `{shown}` is defined twice: at {first} and at {second}");
    let origins = [second, first];
    let mount = origins.iter().filter(|it| it.mount.is_some());
    if let Some(advice) = mount.chain(&origins).find_map(|it| it.advice(what)) {
        message.extend([". ", &advice]);
    }
    message
}

/// A set of the domains, names and URIs that are in use.
#[derive(Default)]
pub(super) struct ReservedNames {
    domains: HashSet<String>,
    /// Where each name and URI is defined. A key is what kind of thing it is, and the text in the form
    /// in which two of them are compared.
    sources: HashMap<(&'static str, String), Origin>,
    /// The URI templates. One that the provider being listed has added comes with its domain.
    templates: Vec<(ResourceLocation, Option<String>)>,
}

impl ReservedName {
    pub fn of(spec: &Spec) -> Self {
        Self {
            primitive: spec.primitive,
            name: spec.name.clone(),
            location: spec.location.clone(),
            is_served: true,
            origin: Origin {
                source: spec.notes.source.clone(),
                library: spec.notes.library,
                mount: spec.mount.clone(),
            },
        }
    }
}

impl ReservedNames {
    pub fn add_domain(&mut self, name: &str) {
        self.domains.insert(domain_key(name));
    }

    pub fn has_domain(&self, name: &str) -> bool {
        self.domains.contains(&domain_key(name))
    }

    /// Reserves the name and the URI, and returns an error for each that was reserved already.
    pub fn insert(&mut self, reserved: &ReservedName, domain: Option<&str>) -> Vec<String> {
        let name = &reserved.name;
        let mut keys = vec![(
            reserved.primitive.noun(),
            name_key(reserved.primitive, name),
            name,
        )];
        if let Some(at) = &reserved.location {
            keys.push((URI, at.template.shape(), &at.uri));
            if at.template.has_variables() {
                self.templates.push((at.clone(), domain.map(str::to_owned)));
            }
        }
        let second = &reserved.origin;
        let duplicates = keys.into_iter().filter_map(|(what, key, shown)| {
            let first = self.sources.insert((what, key), second.clone())?;
            Some(defined_twice(what, shown, &first, second))
        });
        duplicates.collect()
    }

    /// Fails if the function's name or URI is taken.
    pub fn check(&self, spec: &Spec) -> Result<(), String> {
        let name = (spec.primitive.noun(), name_key(spec.primitive, &spec.name));
        if self.sources.contains_key(&name) {
            return Err(format!("the name of the {spec:?} is taken"));
        }
        let Some(at) = &spec.location else {
            return Ok(());
        };
        // Within one domain, a resource may be a special case of a template.
        let covers = |(other, domain): &(ResourceLocation, Option<String>)| {
            domain.as_ref() != Some(&spec.domain) && other.template.variables_of(&at.uri).is_some()
        };
        let is_covered = !spec.is_template() && self.templates.iter().any(covers);
        if is_covered || self.sources.contains_key(&(URI, at.template.shape())) {
            return Err(format!("the URI `{}` is taken", at.uri));
        }
        Ok(())
    }

    /// Reserves the function's name and URI, unless one of them is taken.
    pub fn try_insert(&mut self, spec: &Spec) -> Result<(), String> {
        self.check(spec)?;
        self.insert(&ReservedName::of(spec), Some(&spec.domain));
        Ok(())
    }
}

/// Some clients turn `-` into `_`, and a tool's `.` too, so names that differ only in those count as
/// one.
fn name_key(primitive: Primitive, name: &str) -> String {
    name.replace(primitive.word_separators(), "_")
}

fn domain_key(name: &str) -> String {
    name.replace('-', "_").to_lowercase()
}
