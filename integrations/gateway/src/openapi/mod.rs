//! An OpenAPI document as tools, one for each operation.

mod arguments;
mod body;
mod document;
mod request;
mod response;
mod schema;
mod source;
mod style;
mod tools;

pub(crate) use source::{fetch, read};
