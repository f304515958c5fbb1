//! What extensions add to the protocol.

use std::sync::Arc;

use futures_util::{Stream, StreamExt, future::BoxFuture, stream::BoxStream};
use serde::Serialize;
use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};

use crate::{
    api::Caller,
    call::ClientContext,
    catalog::{Definition, Endpoint},
    wire::{self, RpcError, results::ListenerParams},
};

pub type RequestHook<P, T> =
    Arc<dyn Fn(ClientRequest, P) -> BoxFuture<'static, Result<T, RpcError>> + Send + Sync>;
pub type ShutdownHook = Arc<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;

/// The part of one extension that clients see.
#[derive(Clone)]
pub struct ProtocolHooks {
    pub id: &'static str,
    pub is_advertised: bool,
    /// Whether anonymous callers may use its methods and listeners, on a public endpoint.
    pub is_public: bool,
    pub is_offered: fn(&Endpoint) -> bool,
    pub methods: Vec<(&'static str, MethodHandler)>,
    /// By the key that a client puts in the filter of `subscriptions/listen`.
    pub listen_filters: Vec<(&'static str, RequestHook<Value, Notifications>)>,
}

#[derive(Clone)]
pub enum MethodHandler {
    /// It runs through the pipeline, as a tool does.
    Call(Box<Definition>),
    /// It is no call: it holds a listener's place, and observers hear only of its refusals.
    Bare {
        /// The param that the `Mcp-Name` header repeats.
        name_param: &'static str,
        handle: RequestHook<Map<String, Value>, Box<RawValue>>,
    },
}

/// Who has sent a request to an extension.
#[derive(Clone)]
pub struct ClientRequest {
    pub(crate) client: ClientContext,
}

impl ClientRequest {
    /// Who is calling.
    pub fn caller(&self) -> &Caller {
        &self.client.caller
    }

    /// The domain whose own route the client called, or `None` for `/mcp` and stdio.
    pub fn endpoint_domain(&self) -> Option<&str> {
        self.client.endpoint_domain.as_deref()
    }

    /// Refuses the request unless its client has declared the extension `id`. The error says that
    /// `subject` needs it.
    pub fn require_extension(&self, id: &str, subject: &str) -> Result<(), RpcError> {
        self.client.require_extension(id, subject)
    }
}

/// What one listener is going to be told. See [`Extension::listen_filter`](crate::Extension::listen_filter).
pub struct Notifications {
    pub(super) accepted: Value,
    /// Is given the id of the listener's request, which each notification repeats.
    pub(super) messages: Box<dyn FnOnce(Box<RawValue>) -> BoxStream<'static, Vec<u8>> + Send>,
}

impl Notifications {
    /// `accepted` is the part of the client's filter that will be served, which the acknowledgement
    /// repeats unless it is null. Each object in `params` is sent as a notification of `method`, and
    /// anything else is left out. The stream is read no faster than the client reads.
    pub fn new<T: Serialize>(
        accepted: impl Into<Value>,
        method: &'static str,
        params: impl Stream<Item = T> + Send + 'static,
    ) -> Self {
        let messages = move |id: Box<RawValue>| {
            let encode = move |params| {
                let params = to_raw_value(&ListenerParams::new(params, Some(&id))).ok();
                std::future::ready(params.map(|params| wire::notification(method, &params)))
            };
            params.filter_map(encode).boxed()
        };
        Self {
            accepted: accepted.into(),
            messages: Box::new(messages),
        }
    }
}
