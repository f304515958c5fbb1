//! What extensions add to the catalog.

use std::sync::Arc;

use super::{definition::Definition, function_state::FunctionState, spec::Spec};

/// Adapts a definition before it is served, or says why it cannot be.
pub type DefinitionHook = Arc<dyn Fn(&mut Definition) -> Result<(), String> + Send + Sync>;

/// What all extensions of a server together add to its catalog.
#[derive(Clone, Default)]
pub struct CatalogHooks {
    pub built_in: Vec<BuiltInTool>,
    /// The tool options, such as `task`, that some extension implements.
    pub claimed_options: Vec<&'static str>,
    pub on_definition: Vec<DefinitionHook>,
    /// A tool is in `tools/list` only if each of these is true of it.
    pub list_filters: Vec<fn(&Spec) -> bool>,
}

impl CatalogHooks {
    /// Fails if the definition has an option that no extension implements, and then lets the
    /// extensions adapt it.
    pub fn apply(&self, definition: &mut Definition) -> Result<(), String> {
        for (option, feature) in definition.spec.options.for_extensions() {
            if !self.claimed_options.contains(&option) {
                return Err(format!(
                    "the {:?} has `{option}`, but this server was built without toolrack's feature `{feature}`; turn it on in Cargo.toml",
                    definition.spec
                ));
            }
        }
        self.on_definition
            .iter()
            .try_for_each(|hook| hook(definition))
    }
}

/// A tool that an extension adds to each endpoint that has a tool which needs it, such as
/// `get_task_result`. Its name is reserved only in a server that has such a tool.
#[derive(Clone)]
pub struct BuiltInTool {
    pub definition: Definition,
    /// The option or setting that brings it in, for the message about a name that is taken.
    pub cause: String,
    pub is_needed_by: fn(&Spec) -> bool,
    /// The state that the tool's copies on all endpoints share.
    pub state: Arc<FunctionState>,
}
