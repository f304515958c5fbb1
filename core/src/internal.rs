//! What the `toolrack` crate builds its server, transports and command line from. Nothing here is
//! stable, and only that crate turns the feature on, so an extension cannot come to depend on it.

pub use crate::{
    api::{
        claims::Claims,
        ctx::{AcceptAnswer, CallContext, Capabilities, FromCallCache, InputRequest},
        states::{ProvidedStates, States},
    },
    call::{
        IgnoredArguments, Limiter, Middleware, Observer, Observers, PendingInput, Permit, Pipeline,
        QuotaKey, Rate, Remainders, StateCipher, TaskDelivery, Tasks, Visit, proxies, search_tools,
    },
    catalog::{
        AnyProvider, Catalog, Endpoint, Function, LATENCY_BOUNDS, Registry, ServerConfig,
        StaticProvider, ToolFilter, is_scope, stop_provider,
    },
    connection::{Busy, Driver, Frame, Handled, Peer, Phase, ReplyStream, Session},
    entry::LinkEntry,
    linked::{
        Domains, LinkedProvider, StartPlan, linked_identity, linked_inventory, root_link,
        served_domains, settings_of,
    },
    settings::{
        AddressSettings, ConnectionSettings, Env, GeneralSettings, HttpSettings, Inventory,
        LogFormat, LogSettings, OAuthSettings, SettingsSchema, TraceSettings, Transport, Variable,
        documented_forms, key_entries, read_text, split_list,
    },
    wire::{
        Reply, Revision, RpcError, decode, id_in, on_one_line,
        params::{ClientCapabilities, ListKind},
        results::Implementation,
    },
};
