//! The part of `it` that depends on features. It is quick to compile, so `.ci/checks/features` can
//! build it once for each.

include!("it/features.rs");
