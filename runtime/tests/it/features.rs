// The tests whose outcome depends on a feature. Both `main.rs` and `../features.rs` include this list.

#[cfg(feature = "truncation")]
mod fitting;
mod missing_features;
mod store;
#[cfg(feature = "tasks")]
mod tasks;
#[cfg(feature = "tool-search")]
mod tool_search;
