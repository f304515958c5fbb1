//! What a server offers: its tools, prompts and resources, which are together called functions.
//!
//! A [`Provider`] hands over a [`Definition`] for each, which is a [`Spec`] and a [`Handler`]. The
//! [`Registry`] checks each definition and turns it into a [`Function`]. The functions of one route
//! make up an [`Endpoint`], and all endpoints make up the [`Catalog`], which a refresh replaces as
//! a whole.

mod app;
mod definition;

mod endpoint;
mod event_filter;
mod example;
mod function;
mod function_state;
mod hooks;
mod mirrored;
mod options;
mod provider;
mod provider_list;
mod registry;
mod reserved;
mod run_time;
mod snapshot;
mod spec;
mod uri_template;

pub use app::AppOptions;
pub use definition::{CallerResources, Definition, Handler, check_domain, is_scope};
pub use endpoint::{Endpoint, ToolFilter};
pub use event_filter::{AnyPayload, EventFilter};
pub use example::Example;
pub use function::Function;
pub use function_state::ConcurrencyPermit;
pub use hooks::{BuiltInTool, CatalogHooks};
pub use mirrored::MirroredHeader;
pub use options::ToolOptions;
pub use provider::{
    DynProvider, Listing, Provider, STOP_TIMEOUT, ServerConfig, is_selected, stop_provider,
};
pub use registry::Registry;
pub use reserved::{Origin, defined_twice};
pub use run_time::{Prompt, ResourceTemplate, Tool, define_method};
pub use snapshot::{Catalog, CatalogChange};
pub use spec::{EmbeddedFile, Primitive, ResourceLocation, Spec};
