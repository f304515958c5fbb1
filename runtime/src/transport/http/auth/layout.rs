//! Where clients find the endpoints, and what those need.

use std::{collections::BTreeSet, sync::Arc};

use toolrack_core::{extension::Endpoint, internal::Registry};

#[cfg_attr(not(feature = "oauth"), expect(dead_code))]
pub(crate) struct Layout<'a> {
    pub public_url: Option<&'a str>,
    pub base_path: &'a str,
    pub registry: &'a Arc<Registry>,
}

pub(super) fn needed_scopes(endpoint: &Endpoint) -> BTreeSet<&str> {
    let functions = endpoint.functions.iter();
    functions.filter_map(|function| function.scope()).collect()
}
