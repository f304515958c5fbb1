use std::{ops::Deref, sync::Arc};

use serde_json::value::{RawValue, to_raw_value};

use super::{
    definition::{CallerResources, Definition, Handler},
    event_filter::EventFilter,
    function_state::FunctionState,
    mirrored::{self, MirroredHeader},
    provider::ServerConfig,
    spec::Spec,
};
use crate::{
    api::Caller,
    wire::{Revision, RpcError},
};

/// A tool, prompt or resource that has been checked and is ready to be called.
pub struct Function {
    spec: Spec,
    /// The handler, or why the function is disabled.
    pub(crate) handler: Result<Arc<dyn Handler>, String>,
    pub(crate) completers: Vec<(String, Arc<dyn Handler>)>,
    pub(crate) lister: Option<Arc<dyn Handler>>,
    pub(crate) per_caller: Option<Arc<dyn CallerResources>>,
    filter: Option<Arc<dyn EventFilter>>,
    /// When two resources match a URI, the one with the lower rank serves it, even if it is less
    /// specific.
    pub(crate) rank: usize,
    /// The arguments that clients repeat in headers.
    pub(crate) mirrored: Vec<MirroredHeader>,
    /// Its provider's name, which is empty for what is compiled in.
    pub provider: String,
    /// Whether anonymous callers may use its domain.
    pub(crate) is_public: bool,
    /// The state that it hands on to its next version at a refresh.
    pub(crate) state: Arc<FunctionState>,
    /// The JSON of its item in a list reply.
    item: Box<RawValue>,
    /// The item without its output schema, if it has one.
    unstructured_item: Option<Box<RawValue>>,
}

impl Function {
    /// Expects a definition that has passed its check. It fails if an extension refuses it.
    pub(crate) fn new(
        mut definition: Definition,
        provider: &str,
        config: &ServerConfig,
        state: Arc<FunctionState>,
    ) -> Result<Self, String> {
        let disable = |definition: &mut Definition| {
            let spec = &definition.spec;
            if let Some(reason) = config.states.why_disabled(&spec.domain) {
                definition.handler = Err(reason.clone());
            } else if config.read_only
                && !spec.is_read_only()
                && !definition.is_allowed_when_read_only
            {
                definition.handler = Err("This server is read-only (MCP_READ_ONLY).".to_owned());
            }
        };
        // The hooks need to know whether it is disabled, and may turn it into a write.
        disable(&mut definition);
        config.hooks.apply(&mut definition)?;
        disable(&mut definition);
        let spec = definition.spec;
        let mut item = spec.list_item();
        let raw = |item: &_| to_raw_value(item).expect("a JSON object");
        Ok(Self {
            handler: definition.handler,
            completers: definition.completers,
            lister: definition.lister,
            per_caller: definition.per_caller,
            filter: definition.filter,
            rank: 0,
            mirrored: mirrored::headers_of(spec.input_schema()).unwrap_or_default(),
            provider: provider.to_owned(),
            is_public: config.is_public(&spec.domain),
            state,
            item: raw(&item),
            unstructured_item: item.shift_remove("outputSchema").map(|_| raw(&item)),
            spec,
        })
    }

    /// Whether it can be called on this server.
    pub fn is_enabled(&self) -> bool {
        self.handler.is_ok()
    }

    /// Whether clients are told of it: it is enabled, and not `unlisted`.
    pub fn is_offered(&self) -> bool {
        self.is_enabled() && !self.is_unlisted()
    }

    /// Why it cannot be called, if it is disabled.
    pub fn why_disabled(&self) -> Option<&str> {
        self.handler.as_ref().err().map(String::as_str)
    }

    /// Its function, if it is an event that is enabled.
    pub fn event_filter(&self) -> Option<&Arc<dyn EventFilter>> {
        self.filter.as_ref().filter(|_| self.is_enabled())
    }

    /// Whether the caller's credentials are enough for it.
    pub fn allows(&self, caller: &Caller) -> bool {
        (self.is_public || !caller.is_anonymous())
            && self
                .scope()
                .is_none_or(|scope| caller.has_served_scope(scope))
    }

    /// Refuses a caller whom it does not [allow](Self::allows).
    pub(crate) fn authorise(&self, caller: &Caller) -> Result<(), RpcError> {
        if self.allows(caller) {
            return Ok(());
        }
        let is_anonymous = caller.is_anonymous();
        Err(RpcError::denied(self.name(), self.scope(), is_anonymous))
    }

    /// A value that an extension keeps for this function, such as a counter. There is one of each type,
    /// which starts as the default, outlives a refresh, and is dropped when the function is removed.
    pub fn data<T: Default + Send + Sync + 'static>(&self) -> &T {
        self.state.data.get_or_default()
    }

    /// Its item in a list reply.
    pub(crate) fn item(&self, revision: Revision) -> &RawValue {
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
