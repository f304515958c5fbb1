//! What the `toolrack` crate builds its server, transports and command line from. Nothing here is
//! stable, and only that crate turns the feature on, so an extension cannot come to depend on it.

pub use crate::{
    api::{
        capabilities::InputCapabilities,
        ctx::{AcceptAnswer, CallContext, FromCallCache, InputRequest},
        error::ERROR_KEY,
        states::{DomainStates, ProvidedStates},
    },
    call::{
        AsyncObserver, IgnoredArguments, Limiter, Middleware, Observers, PendingInput, Permit,
        Pipeline, QuotaKey, StateCipher, box_middleware,
    },
    catalog::{
        Catalog, CatalogHooks, DynProvider, Registry, ServerConfig, ToolFilter, stop_provider,
    },
    connection::{Driver, DriverConfig, Frame, Handled, Peer, ReplyStream, Session},
    entry::LinkEntry,
    extension::{
        authenticator::DynAuthenticator,
        route::{RouteAccess, RouteHandler, RouteParts},
        start::{Extensions, HttpHooks, RequestCheck, ServerParts, ServiceCheck, schemas_of},
    },
    lifecycle::{Lifecycle, Phase},
    linked::{
        DomainStartOptions, LinkedProvider, StartedDomains, known_settings, linked_identity,
        root_link,
    },
    settings::{
        Env, GeneralSettings, KnownSettings, SettingsSchema, Variable, key_entries, read_text,
        split_list,
    },
    wire::{
        Reply, Revision,
        params::{ClientCapabilities, ListKind},
        read_id,
        results::Implementation,
        to_single_line,
    },
};
