// The tests whose outcome depends on a feature. `main.rs` includes this file. It is also the root of
// a much smaller test program, which `.ci/checks/features` builds once for each feature.

#[cfg(feature = "truncation")]
mod fitting;
mod missing_features;
mod store;
#[cfg(feature = "tasks")]
mod tasks;
#[cfg(feature = "tool-search")]
mod tool_search;
