//! Serves an OpenAPI document as tools, one for each operation.
//!
//! At startup, `source` loads the document and `tools` walks its operations. For each, `arguments`
//! collects the parameters and the body into one input schema, which `schema` converts to JSON
//! Schema. For a call, `request` builds the HTTP request with `style` and `body`, and `response`
//! turns the answer into a result.

mod arguments;
mod body;
mod discriminator;
mod document;
mod files;
mod parts;
mod pinned_names;
mod request;
mod response;
mod schema;
mod source;
mod style;
mod tools;
mod yaml;

pub(crate) use source::{fetch, probe, read};
