//! What is linked into this binary ([`Manifest`], which needs no settings), and the same once its
//! domains have started ([`Registry`]).

mod definition;
mod function;
mod manifest;
mod mirrored;
mod start;
mod stats;
mod uri_template;

use std::sync::Arc;

pub(crate) use definition::{Definition, Primitive};
use foldhash::HashMap;
pub(crate) use function::Function;
pub(crate) use manifest::{DomainManifest, Manifest, find_domains, linked_identity};
pub(crate) use mirrored::MirroredHeader;
use serde_json::{Map, Value};
pub(crate) use start::StartPlan;
pub(crate) use stats::{LATENCY_BOUNDS, Outcome};

use crate::{
    api::Redactor,
    entry::{DomainEntry, State},
};

/// The domains that are served, in name order.
pub(crate) struct Registry {
    pub name: String,
    pub version: String,
    pub domains: Vec<Domain>,
    /// Indexed by [`Primitive`].
    named: [HashMap<&'static str, Arc<Function>>; 3],
    /// The most specific URI first.
    resources: Vec<Arc<Function>>,
    redactor: Redactor,
}

pub(crate) struct Domain {
    pub entry: &'static DomainEntry,
    /// Or why the domain is disabled.
    pub state: Result<Arc<State>, String>,
    pub public: bool,
    /// In name order.
    pub functions: Vec<Arc<Function>>,
}

impl Domain {
    pub fn tools(&self) -> impl Iterator<Item = &Arc<Function>> {
        let is_tool = |function: &&Arc<Function>| function.primitive() == Primitive::Tool;
        self.functions.iter().filter(is_tool)
    }
}

impl Registry {
    pub fn find(&self, primitive: Primitive, name: &str) -> Option<&Arc<Function>> {
        self.named[primitive as usize].get(name)
    }

    /// The resources that `uri` could name, each with the values of its variables.
    pub fn match_uri(
        &self,
        uri: &str,
    ) -> impl Iterator<Item = (&Arc<Function>, Map<String, Value>)> {
        self.resources.iter().filter_map(move |resource| {
            Some((resource, resource.template.as_ref()?.variables_of(uri)?))
        })
    }

    /// Hides the value of every secret setting, in case a library quoted one in an error.
    pub fn redact(&self, text: String) -> String {
        self.redactor.redact(text)
    }
}
