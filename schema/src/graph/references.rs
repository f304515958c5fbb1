//! Finds where in its own document a reference leads.

use fluent_uri::{Iri, IriRef};
use serde_json::Value;

use super::draft::Draft;
use crate::keywords;

/// The base address of a document that has no `$id`.
const DEFAULT_BASE: &str = "toolrack:///schema";

/// The places in a document that have names.
pub(super) struct ReferenceIndex<'a> {
    /// Each `$id` with its JSON pointer, outer before inner.
    documents: Vec<(Iri<String>, String)>,
    anchors: Vec<Anchor<'a>>,
}

struct Anchor<'a> {
    document: usize,
    name: &'a str,
    pointer: String,
    /// The name under which a dynamic reference may choose it.
    dynamic: Option<&'a str>,
}

impl<'a> ReferenceIndex<'a> {
    pub fn of(root: &'a Value, draft: Draft) -> Self {
        let base = Iri::parse(DEFAULT_BASE)
            .expect("a valid address")
            .to_owned();
        let mut names = Self {
            documents: vec![(base, String::new())],
            anchors: Vec::new(),
        };
        names.collect(root, String::new(), 0, draft);
        names
    }

    fn collect(&mut self, schema: &'a Value, pointer: String, mut document: usize, draft: Draft) {
        let Value::Object(schema) = schema else {
            return;
        };
        let mut anchors = Vec::new();
        for (keyword, content) in draft.keywords(schema) {
            match (keyword, content) {
                ("$id" | "id", Value::String(id)) => {
                    let (address, anchor) = id.split_once('#').unwrap_or((id, ""));
                    if !address.is_empty()
                        && let Some(address) = self.resolve(address, document)
                    {
                        document = self.documents.len();
                        self.documents.push((address, pointer.clone()));
                    }
                    anchors.push((anchor, None));
                }
                ("$anchor", Value::String(name)) => anchors.push((name, None)),
                ("$dynamicAnchor", Value::String(name)) => anchors.push((name, Some(&**name))),
                ("$recursiveAnchor", Value::Bool(true)) => anchors.push(("", Some(""))),
                _ => {}
            }
        }
        self.anchors
            .extend(anchors.into_iter().map(|(name, dynamic)| Anchor {
                document,
                name,
                pointer: pointer.clone(),
                dynamic,
            }));
        keywords::each_child_at(schema, &mut |step, child| {
            self.collect(child, format!("{pointer}{step}"), document, draft);
        });
    }

    fn resolve(&self, address: &str, document: usize) -> Option<Iri<String>> {
        let base = &self.documents[document].0;
        let resolved = IriRef::parse(address).ok()?.resolve_against(base).ok()?;
        Some(resolved.normalize())
    }

    /// The JSON pointer that a reference in the schema at `from` stands for.
    pub fn target(&self, reference: &str, from: &str) -> Option<String> {
        let is_around = |(_, pointer): &(_, String)| {
            (from.strip_prefix(pointer))
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let mut document = self.documents.iter().rposition(is_around)?;
        let (address, fragment) =
            reference.split_at(reference.find('#').unwrap_or(reference.len()));
        if !address.is_empty() {
            let address = self.resolve(address, document)?;
            document = self.documents.iter().position(|own| own.0 == address)?;
        }
        let start = &self.documents[document].1;
        if fragment.is_empty() {
            return Some(start.clone());
        }
        if let Some(pointer) = keywords::local_pointer(fragment) {
            return Some(format!("{start}{pointer}"));
        }
        let mut anchors = self.anchors.iter();
        let anchor = anchors.find(|own| own.document == document && own.name == &fragment[1..])?;
        Some(anchor.pointer.clone())
    }

    /// Whether a dynamic reference to `target` could resolve to another anchor, depending on the
    /// path that led to it.
    pub fn is_ambiguous(&self, reference: &str, target: &str) -> bool {
        let name = reference.split_once('#').map_or("", |(_, name)| name);
        let mut named = self.anchors.iter().filter(|own| own.dynamic == Some(name));
        named.clone().count() > 1 && named.any(|anchor| anchor.pointer == target)
    }
}
