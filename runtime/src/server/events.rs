//! The server's side of events.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use toolrack_core::ToolError;
use toolrack_extensions::events::{Audience, Emitter};

use super::handle::Server;

impl Server {
    /// Emits an event from outside any call, as [`Emit::emit_to`](crate::events::Emit::emit_to) does from
    /// inside one.
    pub async fn emit_to<T: Serialize + JsonSchema + 'static>(
        &self,
        audience: Audience,
        payload: T,
    ) -> Result<(), ToolError> {
        self.emitter().emit(None, audience, payload).await
    }

    /// As [`emit_to`](Self::emit_to), for the event of the [mount](crate::Builder::mount) with this name.
    pub async fn emit_in_mount<T: Serialize + JsonSchema + 'static>(
        &self,
        mount: &str,
        audience: Audience,
        payload: T,
    ) -> Result<(), ToolError> {
        let catalog = self.driver().pipeline.registry.catalog();
        let served = catalog.everything.functions.iter().map(|it| &***it);
        let mut all = served.chain(catalog.unserved.iter().map(|it| &**it));
        // A misspelled name must not reach the subscribers of the first instance.
        if !all.any(|spec| spec.mount() == Some(mount)) {
            return Err(ToolError::internal(format!("no mount is named `{mount}`")));
        }
        self.emitter().emit(Some(mount), audience, payload).await
    }

    fn emitter(&self) -> &Emitter {
        let shared = &self.driver().pipeline.registry.config.hooks.shared;
        shared
            .get::<Arc<Emitter>>()
            .expect("the extension is built in")
    }
}
