//! Emitting: from a Rust value to the events that declare its type, and into the log.

use std::{
    any::{TypeId, type_name},
    sync::{Arc, OnceLock},
};

use futures_util::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde::Serialize;
use toolrack_core::{
    Ctx, Json, Output, Spec, ToolError, ToolOutput,
    extension::{EventFilter, ServerHandle},
    store::StoreErrorKind,
};

use super::{
    feed::Feed,
    format::{Audience, Body},
    webhooks::Webhooks,
};

/// A webhook's whole body must stay within 256 KiB.
const MAX_PAYLOAD_BYTES: usize = 250 * 1024;

/// Adds [`emit`](Self::emit) to [`Ctx`].
pub trait Emit {
    /// Emits the event whose payload has this type, to the caller's tenant, or else to the caller alone.
    /// In a mount, it is the mount's event. Once this has returned, the event is in the store.
    ///
    /// It fails if no `#[mcp_event]` declares the type, if the payload is larger than 250 KiB, if the caller
    /// is anonymous, or if the store is down. With a `TestCtx` it does nothing.
    fn emit<T: Serialize + JsonSchema + 'static>(
        &self,
        payload: T,
    ) -> BoxFuture<'_, Result<(), ToolError>>;

    /// As [`emit`](Self::emit), to an audience of your choice.
    fn emit_to<T: Serialize + JsonSchema + 'static>(
        &self,
        audience: Audience,
        payload: T,
    ) -> BoxFuture<'_, Result<(), ToolError>>;
}

impl Emit for Ctx {
    fn emit<T: Serialize + JsonSchema + 'static>(
        &self,
        payload: T,
    ) -> BoxFuture<'_, Result<(), ToolError>> {
        match Audience::of(self.caller()) {
            Some(audience) => self.emit_to(audience, payload),
            None => {
                let why = "an anonymous caller is no audience for an event; use `emit_to`";
                Box::pin(async move { Err(ToolError::internal(why)) })
            }
        }
    }

    fn emit_to<T: Serialize + JsonSchema + 'static>(
        &self,
        audience: Audience,
        payload: T,
    ) -> BoxFuture<'_, Result<(), ToolError>> {
        match self.extension::<Arc<Emitter>>() {
            Some(emitter) => emitter.emit(self.mount(), audience, payload),
            None => Box::pin(async { Ok(()) }),
        }
    }
}

/// What a server emits its events through.
pub struct Emitter {
    server: ServerHandle,
    feed: Arc<Feed>,
    webhooks: Option<Arc<Webhooks>>,
    /// Only linked code declares events, so they do not change.
    declared: OnceLock<Vec<Declared>>,
}

struct Declared {
    spec: Spec,
    /// There is none if it is disabled, or if only other replicas serve it.
    filter: Option<Arc<dyn EventFilter>>,
}

impl Emitter {
    pub(super) fn new(
        server: &ServerHandle,
        feed: &Arc<Feed>,
        webhooks: Option<Arc<Webhooks>>,
    ) -> Self {
        Self {
            server: server.clone(),
            feed: feed.clone(),
            webhooks,
            declared: OnceLock::new(),
        }
    }

    /// Emits the events of `mount` that have this payload, or else those that are in no mount.
    pub fn emit<'a, T: Serialize + JsonSchema + 'static>(
        &'a self,
        mount: Option<&'a str>,
        audience: Audience,
        payload: T,
    ) -> BoxFuture<'a, Result<(), ToolError>> {
        let payload_type = (TypeId::of::<T>(), type_name::<T>());
        let json = Json(payload).into_output();
        self.emit_json(mount, audience, payload_type, json).boxed()
    }

    async fn emit_json(
        &self,
        mount: Option<&str>,
        audience: Audience,
        (type_id, type_name): (TypeId, &str),
        json: Result<Output, ToolError>,
    ) -> Result<(), ToolError> {
        let events = self.events_of(type_id, mount)?;
        if events.is_empty() {
            return Err(ToolError::internal(format!(
                "no event has the payload `{type_name}`; declare one with `#[mcp_event]`, and if that is only in a mount, emit it from there"
            )));
        }
        let json = json?;
        let json = json.text().unwrap_or_default();
        for event in &events {
            let checked = event.check(json);
            checked.map_err(|why| ToolError::internal(format!("`{type_name}` {why}")))?;
        }
        for event in events {
            let body = Body::encode(json);
            let appended = self
                .feed
                .append(audience.topic(&event.spec), body.as_bytes());
            appended.await.map_err(|error| {
                let event = event.spec.name();
                tracing::warn!(target: "toolrack", event, %error, "could not store an event");
                let outcome = match error.kind() {
                    StoreErrorKind::InDoubt => "may not have been",
                    StoreErrorKind::Busy | StoreErrorKind::Unreachable => "was not",
                };
                ToolError::unavailable(format!(
                    "The event `{event}` {outcome} recorded, since the server's store is unavailable. What the call did before that has taken effect."
                ))
            })?;
        }
        if let Some(webhooks) = &self.webhooks {
            webhooks.look_for_lapsed();
        }
        Ok(())
    }

    fn events_of(&self, type_id: TypeId, mount: Option<&str>) -> Result<Vec<&Declared>, ToolError> {
        let declared = match self.declared.get() {
            Some(declared) => declared,
            None => {
                let stopped = || ToolError::unavailable("The server has shut down.");
                let found = self.find_declared().ok_or_else(stopped)?;
                self.declared.get_or_init(|| found)
            }
        };
        let of_type = declared
            .iter()
            .filter(|it| it.spec.payload_type() == Some(type_id));
        let mount = mount.filter(|_| of_type.clone().any(|it| it.spec.mount() == mount));
        Ok(of_type.filter(|it| it.spec.mount() == mount).collect())
    }

    fn find_declared(&self) -> Option<Vec<Declared>> {
        let endpoint = self.server.endpoint(None)?;
        let unserved = self.server.unserved();
        let served = endpoint
            .functions
            .iter()
            .map(|it| (&***it, it.event_filter()));
        let all = served.chain(unserved.iter().map(|spec| (&**spec, None)));
        let events = all.filter(|(spec, _)| spec.payload_type().is_some());
        let declare = |(spec, filter): (&Spec, Option<&Arc<dyn EventFilter>>)| Declared {
            spec: spec.clone(),
            filter: filter.cloned(),
        };
        Some(events.map(declare).collect())
    }
}

impl Declared {
    /// What is wrong with a payload is told to its emitter, who can still do something about it.
    fn check(&self, json: &str) -> Result<(), String> {
        if json.len() > MAX_PAYLOAD_BYTES {
            return Err(format!(
                "takes {} bytes, and an event may take {MAX_PAYLOAD_BYTES}; send an id instead of the data",
                json.len()
            ));
        }
        if let Some(schema) = &self.spec.output {
            let checked = schema.check(json);
            checked.map_err(|why| format!("cannot be emitted: {why}"))?;
        }
        if self
            .filter
            .as_ref()
            .is_some_and(|it| it.decode(json).is_none())
        {
            return Err("cannot be read back from its own JSON".to_owned());
        }
        Ok(())
    }
}
