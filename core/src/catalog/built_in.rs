//! The tools that the server itself adds to an endpoint, such as `get_task_result`.

use std::sync::{Arc, LazyLock};

use super::{
    definition::Definition,
    spec::{Reach, Spec},
    stats::FunctionState,
};

/// An endpoint has it if it has a tool that it serves. No filter or mode takes it from a list, and
/// its name is taken only in a server that has such a tool.
pub struct BuiltIn {
    name: &'static str,
    /// Most servers never need it.
    definition: LazyLock<Definition, Box<dyn FnOnce() -> Definition + Send>>,
    /// What brings it in, for the message about a name that is taken.
    pub(super) cause: &'static str,
    pub(super) serves: fn(&Spec) -> bool,
    /// All endpoints count together.
    pub(super) stats: Arc<FunctionState>,
}

impl BuiltIn {
    /// The definition's domain does not count: it joins that of a tool that it serves.
    pub fn new(
        name: &'static str,
        cause: &'static str,
        serves: fn(&Spec) -> bool,
        define: impl FnOnce(&str) -> Definition + Send + 'static,
    ) -> Self {
        Self {
            name,
            definition: LazyLock::new(Box::new(move || define(name))),
            cause,
            serves,
            stats: Arc::default(),
        }
    }

    pub(super) fn name(&self) -> &str {
        self.name
    }

    pub(super) fn in_domain(&self, domain: &str, reach: Reach) -> Definition {
        let mut definition = self.definition.clone();
        debug_assert!(definition.mistakes.is_empty(), "{:?}", definition.mistakes);
        definition.spec.domain = domain.to_owned();
        definition.spec.reach = Some(reach);
        definition
    }
}
