use std::{ops::Deref, sync::Arc, time::Duration};

use serde_json::value::{RawValue, to_raw_value};

use super::{
    caller_resources::CallerResources,
    definition::{Definition, Handler},
    mirrored::{self, MirroredHeader},
    provider::ServerConfig,
    spec::{Primitive, Spec},
    stats::FunctionState,
};
use crate::{api::Caller, wire::Revision};

/// Keeps `now + timeout` from overflowing.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A tool, prompt or resource that has been checked and is ready to be called.
pub struct Function {
    spec: Spec,
    /// Or why it is disabled.
    pub handler: Result<Arc<dyn Handler>, String>,
    pub completers: Vec<(String, Arc<dyn Handler>)>,
    pub lister: Option<Arc<dyn Handler>>,
    pub per_caller: Option<Arc<dyn CallerResources>>,
    /// Of two resources that fit a URI, the one with the lower rank gets it, however general it is.
    pub rank: usize,
    pub mirrored: Vec<MirroredHeader>,
    /// Its provider's name, which is empty for what is compiled in.
    pub provider: String,
    pub is_public: bool,
    /// It outlives a refresh.
    pub stats: Arc<FunctionState>,
    item: Box<RawValue>,
    /// The item without its output schema, if it has one.
    unstructured_item: Option<Box<RawValue>>,
}

impl Function {
    /// Expects a definition that has passed its check.
    pub(super) fn new(
        definition: Definition,
        provider: &str,
        config: &ServerConfig,
        stats: Arc<FunctionState>,
    ) -> Self {
        let mut spec = definition.spec;
        spec.apply_durability();
        spec.timeout = spec.timeout.min(MAX_TIMEOUT);
        let budgets = spec.max_result.into_iter().chain(config.max_result);
        let is_cut = spec.primitive == Primitive::Tool && config.cuts_results;
        spec.max_result = budgets.min().filter(|_| is_cut);
        let handler = match config.states.why_disabled(&spec.domain) {
            Some(reason) => Err(reason.clone()),
            None if spec.is_built_in() => definition.handler,
            None if config.read_only && !spec.is_read_only() => {
                Err("This server is read-only (MCP_READ_ONLY).".to_owned())
            }
            None => definition.handler,
        };
        let mut listing = spec.listing();
        let raw = |listing: &_| to_raw_value(listing).expect("a JSON object");
        Self {
            handler,
            completers: definition.completers,
            lister: definition.lister,
            per_caller: definition.per_caller,
            rank: 0,
            mirrored: mirrored::headers_of(spec.input_schema()).unwrap_or_default(),
            provider: provider.to_owned(),
            is_public: config.is_public(&spec.domain),
            stats,
            item: raw(&listing),
            unstructured_item: listing.shift_remove("outputSchema").map(|_| raw(&listing)),
            spec,
        }
    }

    pub fn is_enabled(&self) -> bool {
        self.handler.is_ok()
    }

    /// Whether the caller's credentials are enough for it.
    pub fn allows(&self, caller: &Caller) -> bool {
        (self.is_public || !caller.is_anonymous())
            && self.scope().is_none_or(|scope| caller.has_scope(scope))
    }

    /// Its item in a list reply.
    pub fn item(&self, revision: Revision) -> &RawValue {
        match &self.unstructured_item {
            Some(item) if !revision.has_structured_output() => item,
            _ => &self.item,
        }
    }
}

impl Deref for Function {
    type Target = Spec;

    fn deref(&self) -> &Spec {
        &self.spec
    }
}
