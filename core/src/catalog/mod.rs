//! What a server offers: each function's [`Spec`] and [`Handler`], the providers that supply them,
//! and the current [`Catalog`].

mod built_in;
mod caller_resources;
mod change;
mod definition;
mod durability;
mod endpoint;
mod function;
mod listed;
mod mirrored;
mod provider;
mod registry;
mod reserved;
mod run_time;
mod semaphore;
mod snapshot;
mod spec;
mod stats;
mod uri_template;

pub use built_in::BuiltIn;
pub use caller_resources::CallerResources;
pub use change::Change;
pub use definition::is_scope;
pub use definition::{Definition, Handler};
pub use durability::IDEMPOTENCY_KEY;
pub use endpoint::{Endpoint, ToolFilter};
pub use function::Function;
pub use mirrored::MirroredHeader;
pub use provider::stop_provider;
pub use provider::{AnyProvider, ReservedName, ServerConfig, StaticProvider, TIME_TO_STOP};
pub use provider::{Listing, Provider};
pub use registry::Registry;
pub use run_time::{Prompt, ResourceTemplate, Tool};
pub use semaphore::ConcurrencyPermit;
pub use snapshot::Catalog;
pub use spec::{AuthorNotes, Durability, Embedded, Location, ToolAnnotations};
pub use spec::{Primitive, Spec};
pub use stats::LATENCY_BOUNDS;
pub use stats::Warning;
pub use uri_template::UriTemplate;
