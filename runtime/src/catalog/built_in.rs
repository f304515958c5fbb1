//! The tools that the server itself adds to an endpoint, such as `get_task_result`.

use std::sync::Arc;

use super::{
    definition::Definition,
    spec::{Reach, Spec},
    stats::Stats,
};

/// An endpoint has it if it has a tool that it serves. No filter or mode takes it from a list, and
/// its name is taken only in a server that has such a tool.
pub(crate) struct BuiltIn {
    definition: Definition,
    /// What brings it in, for the message about a name that is taken.
    pub(super) cause: &'static str,
    pub(super) serves: fn(&Spec) -> bool,
    /// All endpoints count together.
    pub(super) stats: Arc<Stats>,
}

impl BuiltIn {
    /// The definition's domain does not count: it joins that of a tool that it serves.
    pub fn new(definition: Definition, cause: &'static str, serves: fn(&Spec) -> bool) -> Self {
        debug_assert!(definition.mistakes.is_empty(), "{:?}", definition.mistakes);
        Self {
            definition,
            cause,
            serves,
            stats: Arc::default(),
        }
    }

    pub(super) fn name(&self) -> &str {
        self.definition.spec.name()
    }

    pub(super) fn in_domain(&self, domain: &str, reach: Reach) -> Definition {
        let mut definition = self.definition.clone();
        definition.spec.domain = domain.to_owned();
        definition.spec.reach = Some(reach);
        definition
    }
}
