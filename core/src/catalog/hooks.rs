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
    /// What every call finds with `Ctx::extension`.
    pub shared: http::Extensions,
}

impl CatalogHooks {
    /// Lets the extensions adapt a definition. The last one goes first, so that Toolrack's own act on
    /// the options that a user's hook has set.
    pub fn apply(&self, definition: &mut Definition) -> Result<(), String> {
        self.check_claims(&definition.spec)?;
        // A hook may add an argument that an author could not have.
        let input = definition.spec.input.clone();
        for hook in self.on_definition.iter().rev() {
            hook(definition)?;
            let spec = &definition.spec;
            self.check_claims(spec)?;
            let checked = spec.options.check(input.published());
            checked.map_err(|why| format!("{spec:?}, as an extension has changed it: {why}"))?;
        }
        Ok(())
    }

    /// Fails for an option that no extension implements.
    fn check_claims(&self, spec: &Spec) -> Result<(), String> {
        let attribute = spec.payload_type.map(|_| ("#[mcp_event]", "events"));
        for (option, feature) in spec.options.for_extensions().chain(attribute) {
            if !self.claimed_options.contains(&option) {
                return Err(format!(
                    "the {spec:?} has `{option}`, but this server was built without toolrack's feature `{feature}`; turn it on in Cargo.toml"
                ));
            }
        }
        Ok(())
    }
}

/// A tool that an extension adds, such as `get_task_result`. An endpoint gets it if `is_needed_by`
/// is true of one of its tools. Where no endpoint does, its name is free for other tools.
#[derive(Clone)]
pub struct BuiltInTool {
    pub definition: Definition,
    /// The option or setting that brings it in, for the message about a name that is taken.
    pub cause: String,
    pub is_needed_by: fn(&Spec) -> bool,
    /// The state that the tool's copies on all endpoints share.
    pub state: Arc<FunctionState>,
}
