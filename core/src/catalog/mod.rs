//! What a server offers: each function's [`Spec`] and [`Handler`], the providers that supply them,
//! and the current [`Catalog`].

mod app;
mod caller_resources;
mod definition;

mod endpoint;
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
pub use caller_resources::CallerResources;
pub use definition::{Definition, Handler, is_scope};
pub use endpoint::{Endpoint, ToolFilter};
pub use function::Function;
pub use function_state::{AuthorWarning, ConcurrencyPermit};
pub use hooks::{BuiltInTool, CatalogHooks};
pub use mirrored::MirroredHeader;
pub use options::ToolOptions;
pub use provider::{DynProvider, Listing, Provider, STOP_TIMEOUT, ServerConfig, stop_provider};
pub use registry::Registry;
pub use run_time::{Prompt, ResourceTemplate, Tool, define_method};
pub use snapshot::{Catalog, CatalogChange};
pub use spec::{AuthorNotes, Embedded, Location, Primitive, Spec};
