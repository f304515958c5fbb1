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
    call::{ClientContext, Outbox},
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
    /// A key of `capabilities` itself, under which it is advertised too.
    pub capability: Option<&'static str>,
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
        name_param: Option<&'static str>,
        handle: BareHandler,
    },
}

#[derive(Clone)]
pub enum BareHandler {
    Reply(RequestHook<Map<String, Value>, Box<RawValue>>),
    Stream(RequestHook<(Map<String, Value>, NotificationSender), ()>),
}

/// Sends the notifications of an [`Extension::stream_method`](crate::Extension::stream_method).
pub struct NotificationSender {
    outbox: Arc<Outbox>,
    id: Box<RawValue>,
    /// What has been sent since the client was last known to have taken everything.
    unread_bytes: usize,
}

impl NotificationSender {
    /// A message counts as this much more than its length, which keeps the outbox from dropping any.
    const MESSAGE_OVERHEAD: usize = 128;
    const MAX_UNREAD_BYTES: usize = 64 * 1024;

    pub(super) fn new(outbox: Arc<Outbox>, id: Box<RawValue>) -> Self {
        Self {
            outbox,
            id,
            unread_bytes: 0,
        }
    }

    /// Sends a notification that names the request in its `_meta`. It waits while the client is behind.
    ///
    /// # Panics
    ///
    /// If `params` does not serialise to a JSON object.
    pub async fn send(&mut self, method: &str, params: impl Serialize) {
        let message = wire::notification(method, &ListenerParams::new(params, Some(&self.id)));
        self.unread_bytes += message.len() + Self::MESSAGE_OVERHEAD;
        self.outbox.send(message);
        if self.unread_bytes >= Self::MAX_UNREAD_BYTES {
            self.outbox.emptied().await;
            self.unread_bytes = 0;
        }
    }
}

/// Who has sent a request to an extension.
#[derive(Clone)]
pub struct ClientRequest {
    pub(crate) client: ClientContext,
    /// Whether its caller was found from its HTTP request, and so can be found again.
    pub(crate) is_from_http: bool,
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

    /// The revision of MCP that the request speaks, such as `2026-07-28`.
    pub fn protocol_version(&self) -> &'static str {
        self.client.revision.name()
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
