//! Tool search: `search_tools`, and the two proxies that call what it finds.

mod index;
mod proxies;
mod search_tools;
mod words;

pub use proxies::{is_proxy, proxies};
pub use search_tools::search_tools;
