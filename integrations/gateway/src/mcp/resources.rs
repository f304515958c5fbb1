//! The resources of an upstream that are not in the catalog.

use std::collections::{HashMap, HashSet, VecDeque};

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use tokio::time::Instant;
use toolrack::{Caller, CallerResources, ResourceLink};

use crate::config::Entry;

const MAX_LINKS: usize = 1000;
/// The server refuses to read a longer one.
const MAX_URI_BYTES: usize = 8192;

/// The URIs that the common connection has listed.
#[derive(Default)]
pub(super) struct CatalogUris {
    served: HashSet<String>,
    /// Those that the entry leaves out, normalised.
    excluded: HashSet<String>,
    /// How each template starts that the entry leaves out, normalised.
    excluded_prefixes: Vec<String>,
}

impl CatalogUris {
    pub fn add(&mut self, uri: &str, is_served: bool) {
        match uri.split_once('{') {
            Some(_) if is_served => {}
            Some((prefix, _)) => self.excluded_prefixes.push(normalised(prefix)),
            None if is_served => drop(self.served.insert(uri.to_owned())),
            None => drop(self.excluded.insert(normalised(uri))),
        }
    }

    /// The URI of a link or a listed resource, if the catalog lacks it and the entry serves it.
    fn new_uri<'a>(&self, item: &'a Value, entry: &Entry) -> Option<&'a str> {
        let uri = item["uri"]
            .as_str()
            .filter(|uri| uri.len() <= MAX_URI_BYTES)?;
        // A tool may link to whatever its caller has written, in any spelling.
        let normal = normalised(uri);
        let is_excluded = self.excluded.contains(&normal)
            || (self.excluded_prefixes.iter()).any(|prefix| normal.starts_with(prefix));
        if self.served.contains(uri) || is_excluded || has_parent_segment(uri) {
            return None;
        }
        let name = item["name"].as_str().unwrap_or_default().to_owned();
        let mut labels = entry.served_names([(name.clone(), uri.to_owned())].into_iter());
        labels.extend([name, uri.to_owned(), normal]);
        entry.selects(&labels).then_some(uri)
    }
}

/// Without escapes, letter case or a fragment, which a server may all disregard.
fn normalised(uri: &str) -> String {
    let uri = uri.split_once('#').map_or(uri, |(before, _)| before);
    percent_decode_str(uri).decode_utf8_lossy().to_lowercase()
}

/// A template refuses a URI with `..`, which must not get through in another way.
fn has_parent_segment(uri: &str) -> bool {
    let uri = percent_decode_str(uri).decode_utf8_lossy();
    uri.split([':', '/', '\\', '?', '#', '=', '&'])
        .any(|it| it == "..")
}

/// What one connection has listed or linked to, beyond the catalog.
#[derive(Default)]
pub(super) struct ExtraResources {
    pub listed: Vec<ResourceLink>,
    listed_uris: HashSet<String>,
    listed_at: Option<Instant>,
    /// The oldest first.
    links: VecDeque<String>,
}

impl ExtraResources {
    pub fn has(&self, uri: &str) -> bool {
        self.listed_uris.contains(uri) || self.links.iter().any(|link| link == uri)
    }

    /// Stores a list, unless the answer to a later request has already arrived.
    pub fn set_listed(
        &mut self,
        items: &[Value],
        asked_at: Instant,
        catalog: &CatalogUris,
        entry: &Entry,
    ) {
        if self.listed_at > Some(asked_at) {
            return;
        }
        self.listed_at = Some(asked_at);
        let own = items.iter().filter_map(|item| {
            let uri = catalog.new_uri(item, entry)?.to_owned();
            Some((
                uri,
                serde_json::from_value::<ResourceLink>(item.clone()).ok()?,
            ))
        });
        (self.listed_uris, self.listed) = own.unzip();
    }

    pub fn add_link(&mut self, link: &Value, catalog: &CatalogUris, entry: &Entry) {
        if let Some(uri) = catalog.new_uri(link, entry) {
            self.links.retain(|earlier| earlier != uri);
            if self.links.len() == MAX_LINKS {
                self.links.pop_front();
            }
            self.links.push_back(uri.to_owned());
        }
    }
}

/// The last links in the result of a tool or a prompt.
pub(super) fn links_in(result: &Map<String, Value>) -> impl Iterator<Item = &Value> {
    let items = |key| {
        result
            .get(key)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
    };
    let blocks = items("content").chain(items("messages").map(|message| &message["content"]));
    let links = blocks.filter(|block| block["type"] == "resource_link");
    links.rev().take(MAX_LINKS)
}

/// Any URI in a scheme that the upstream's lists use. A server need not list all that it has.
pub(super) struct UnlistedResources {
    schemes: HashSet<String>,
}

impl UnlistedResources {
    pub fn beside(listed: impl Iterator<Item = String>) -> Self {
        let schemes = listed.filter_map(|uri| Some(uri.split_once(':')?.0.to_owned()));
        Self {
            schemes: schemes.collect(),
        }
    }
}

impl CallerResources for UnlistedResources {
    fn has(&self, _: &Caller, uri: &str) -> bool {
        let is_known = |(scheme, _)| self.schemes.contains(scheme);
        uri.split_once(':').is_some_and(is_known) && !has_parent_segment(uri)
    }
}

/// The pages of the served tools' apps, each with its labels and its tools'. A server need not list
/// them, and an `include` of tools need not name them.
#[derive(Default)]
pub(super) struct AppPages(HashMap<String, Vec<String>>);

impl AppPages {
    pub fn add(&mut self, tool: &Value, labels: &[String]) {
        let meta = &tool["_meta"];
        let uri = (meta["ui"]["resourceUri"].as_str()).or(meta["ui/resourceUri"].as_str());
        if let Some(uri) = uri.filter(|uri| uri.starts_with("ui://")) {
            let all = self.0.entry(uri.to_owned()).or_default();
            all.extend(labels.iter().cloned().chain([uri.to_owned()]));
        }
    }

    pub fn add_labels(&mut self, uri: &str, labels: &[String]) {
        if let Some(all) = self.0.get_mut(uri) {
            all.extend_from_slice(labels);
        }
    }

    pub fn remove_excluded(&mut self, entry: &Entry) {
        self.0.retain(|_, labels| entry.selects(labels));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl CallerResources for AppPages {
    fn has(&self, _: &Caller, uri: &str) -> bool {
        self.0.contains_key(uri)
    }
}
