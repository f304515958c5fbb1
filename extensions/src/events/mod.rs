//! MCP's events extension: `#[mcp_event]`, served by polling, streams and webhooks.
//!
//! An emit appends one entry to the store's log, under a topic for the event and its audience. A
//! subscriber reads up to three topics: everyone's, their tenant's and their own. So they never read an
//! entry of another audience, and their cursor says nothing of those. A poll reads the store. Streams and
//! webhooks read it only to catch up, and are then served by the one `feed` of their process.
//!
//! Each file uses only those below it:
//!
//! | File | Job |
//! |---|---|
//! | `emit`, `methods` | What tools and clients ask. |
//! | `stream`, `webhooks` | Delivery as it happens: on an open request, or to a subscription in the store. |
//! | `follower`, `feed` | Following the log as it grows. |
//! | `subscriber` | One caller's interest in one event, and the checks of their access. |
//! | `log`, `format` | Reading a page for a cursor; and entries, topics and cursors, with no I/O. |
//! | `error`, `settings` | The protocol's errors, and the settings. |

mod emit;
mod error;
mod feed;
mod follower;
mod format;
mod log;
mod methods;
mod settings;
mod stream;
mod subscriber;
mod webhooks;

use std::sync::Arc;

use toolrack_core::{Definition, Extension, Primitive, StartError, extension::ServerHandle};

pub use self::{
    emit::{Emit, Emitter},
    format::Audience,
};
use self::{
    feed::Feed, log::EventLog, methods::Methods, settings::EventSettings, webhooks::Webhooks,
};

/// The attribute `#[mcp_event]`, and MCP's events extension.
pub fn extension() -> Extension {
    Extension::new("io.modelcontextprotocol/events")
        // ChatGPT follows an earlier draft, which has the capability there.
        .capability("events")
        .public()
        .claim_option("#[mcp_event]")
        .only_on(|endpoint| endpoint.all(Primitive::Event).next().is_some())
        .settings(set_up)
}

fn set_up(
    extension: Extension,
    settings: EventSettings,
    server: &ServerHandle,
) -> Result<Extension, StartError> {
    let has_log = server.store().is_none_or(|store| store.log().is_some());
    let feed = Arc::new(Feed::new(EventLog::new(server, &settings)));
    let webhooks = Webhooks::new(server, &feed, &settings).map_err(StartError::new)?;
    let mut extension = extension
        .on_definition(move |definition| check(definition, has_log))
        .share(Arc::new(Emitter::new(server, &feed, webhooks.clone().ok())));
    if let Ok(webhooks) = &webhooks {
        let running = webhooks.clone();
        let stopping = webhooks.clone();
        extension = extension
            .background(move |_| running.clone().run())
            .on_shutdown(move || stopping.clone().hand_over());
    }
    let methods = Methods {
        server: server.clone(),
        feed: feed.clone(),
        webhooks,
    };
    Ok(methods.add_to(extension.background(move |_| feed.clone().run())))
}

fn check(definition: &Definition, has_log: bool) -> Result<(), String> {
    let spec = definition.spec();
    if spec.primitive() != Primitive::Event {
        Ok(())
    } else if spec.wraps_result() {
        Err(format!(
            "the payload of the {spec:?} must be a JSON object; make it a struct with named fields"
        ))
    } else if !has_log {
        Err(format!(
            "the {spec:?} needs a store with a log, and the one given to `.store(...)` has none; implement `Store::log`"
        ))
    } else {
        Ok(())
    }
}
