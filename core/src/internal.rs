//! What the `toolrack` crate builds its server, transports and command line from. Nothing here is
//! stable, and only that crate turns the feature on, so an extension cannot come to depend on it.

pub use crate::{
    api::{
        capabilities::Capabilities,
        claims::Claims,
        ctx::{AcceptAnswer, CallContext, FromCallCache, InputRequest},
        states::{ProvidedStates, States},
    },
    call::{
        AsyncObserver, IgnoredArguments, Limiter, Middleware, Observers, PendingInput, Permit,
        Pipeline, QuotaKey, StateCipher, Visit, box_middleware,
    },
    catalog::{
        AnyProvider, Catalog, CatalogHooks, Registry, ServerConfig, StaticProvider, ToolFilter,
        is_scope, stop_provider,
    },
    connection::{Driver, DriverConfig, Frame, Handled, Peer, ReplyStream, Session},
    entry::LinkEntry,
    extension::start::{Extensions, ServerParts, schemas_of},
    lifecycle::{Lifecycle, Phase},
    linked::{
        Domains, LinkedProvider, StartPlan, linked_identity, linked_inventory, root_link,
        served_domains, settings_of,
    },
    settings::{
        Env, GeneralSettings, Inventory, SettingsSchema, Variable, key_entries, read_text,
        split_list,
    },
    wire::{
        Reply, Revision, id_in, on_one_line,
        params::{ClientCapabilities, ListKind},
        results::Implementation,
    },
};
