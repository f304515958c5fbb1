//! What a server offers: each function's [`Spec`] and [`Handler`], the providers that supply them,
//! and the current [`Catalog`].

mod caller_resources;
mod change;
mod definition;

mod endpoint;
mod function;
mod hooks;
mod listed;
mod mirrored;
mod options;
mod provider;
mod registry;
mod reserved;
mod run_time;
mod semaphore;
mod snapshot;
mod spec;
mod stats;
mod uri_template;

pub use caller_resources::CallerResources;
pub use change::CatalogChange;
pub use definition::is_scope;
pub use definition::{Definition, Handler};
pub use hooks::{BuiltInTool, CatalogHooks};
pub use options::ToolOptions;

pub use endpoint::{Endpoint, ToolFilter};
pub use function::Function;
pub use mirrored::MirroredHeader;
pub use provider::stop_provider;
pub use provider::{DynProvider, ReservedName, ServerConfig, StaticProvider, TIME_TO_STOP};
pub use provider::{Listing, Provider};
pub use registry::Registry;
pub use run_time::{Prompt, ResourceTemplate, Tool, define_method};
pub use semaphore::ConcurrencyPermit;
pub use snapshot::Catalog;
pub use spec::{AuthorNotes, Embedded, Location};
pub use spec::{Primitive, Spec};

pub use stats::AuthorWarning;
pub use uri_template::UriTemplate;
