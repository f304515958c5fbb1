//! Workflows, and the graph of their steps.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolrack::ToolError;

use super::{Id, Time, keys_and_types, template::Template, text::key};

/// Who can read and run it: its owner (private), those in the owner's organisation who have its id
/// (unlisted), or anyone (public).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WorkflowVisibility {
    #[default]
    Private,
    Unlisted,
    Public,
}

// Steps and feeds are stored as JSON, so a change of their fields needs a migration.
/// One lens to run.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub(crate) struct Step {
    /// What other steps and `submit_workflow_step` call this step.
    #[schemars(length(min = 1, max = 64))]
    pub name: String,
    /// The lens to run.
    pub lens_id: Id,
    /// The version to run. By default, the latest one when a run starts.
    pub version_id: Option<Id>,
    /// Where its parameters come from. One that is not listed takes the run's input of that name.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub params: Vec<Feed>,
}

/// Feeds one parameter from exactly one of `from_input`, `from_step` and `value`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Feed {
    /// The parameter's label in the lens.
    #[schemars(length(min = 1, max = 100))]
    pub label: String,
    /// The name of one of the run's inputs.
    #[schemars(length(min = 1, max = 100))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_input: Option<String>,
    /// The name of the step whose output to use.
    #[schemars(length(min = 1, max = 64))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_step: Option<String>,
    /// Fixed text.
    #[schemars(length(max = 10_000))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

/// A workflow without its steps.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
pub(crate) struct WorkflowSummary {
    #[serde(alias = "id")]
    pub workflow_id: Id,
    /// The owner.
    pub lenser_id: Id,
    pub title: String,
    pub description: Option<String>,
    pub visibility: WorkflowVisibility,
    pub created_at: Time,
}

#[derive(Serialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
pub(crate) struct WorkflowDetails {
    #[serde(flatten)]
    pub workflow: WorkflowSummary,
    pub steps: Vec<StepDetails>,
    /// The inputs that a run takes now.
    pub inputs: Vec<Input>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct StepDetails {
    pub name: String,
    /// Null, like all that follows, if you cannot read the lens. You cannot run the workflow then.
    pub lens_id: Option<Id>,
    pub lens_title: Option<String>,
    pub version_id: Option<Id>,
    pub params: Option<Vec<Feed>>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Input {
    pub name: String,
    pub optional: bool,
}

/// A workflow's inputs, by the key of their names.
pub(crate) type Inputs = BTreeMap<String, Input>;

impl Step {
    /// Refuses a feed for a parameter that `template` does not have.
    pub fn fits(&self, template: &Template) -> Result<(), ToolError> {
        match self
            .params
            .iter()
            .find(|feed| template.position(&feed.label).is_none())
        {
            None => Ok(()),
            Some(feed) => Err(ToolError::bad_input(format!(
                "Step {:?} feeds {:?}, but its lens has only these parameters: {:?}.",
                self.name,
                feed.label,
                template.labels(|_| true)
            ))),
        }
    }

    /// Adds the inputs that this step reads to those of the steps before it.
    pub fn add_inputs(&self, template: &Template, inputs: &mut Inputs) {
        for param in &template.params {
            let name = match feed_for(&self.params, &param.label) {
                None => &param.label,
                Some(Feed {
                    from_input: Some(name),
                    ..
                }) => name,
                Some(_) => continue,
            };
            let input = inputs.entry(key(name)).or_insert_with(|| Input {
                name: name.clone(),
                optional: true,
            });
            input.optional &= param.optional;
        }
    }
}

pub(crate) fn feed_for<'a>(feeds: &'a [Feed], label: &str) -> Option<&'a Feed> {
    let wanted = key(label);
    feeds.iter().find(|feed| key(&feed.label) == wanted)
}

/// The keys of the steps whose outputs `feeds` need.
pub(crate) fn sources(feeds: &[Feed]) -> impl Iterator<Item = String> {
    feeds
        .iter()
        .filter_map(|feed| feed.from_step.as_deref())
        .map(key)
}

/// Refuses repeated names, unclear feeds, dangling references and cycles.
pub(crate) fn check_graph(steps: &[Step]) -> Result<(), ToolError> {
    let refuse = |step: &Step, problem: &str| {
        Err(ToolError::bad_input(format!(
            "Step {:?} {problem}.",
            step.name
        )))
    };
    let mut names = HashSet::new();
    for step in steps {
        if step.name.trim().is_empty() || step.name.contains(char::is_control) {
            return refuse(step, "needs a name of printable characters");
        }
        if !names.insert(key(&step.name)) {
            return refuse(step, "has the name of another step");
        }
    }
    for step in steps {
        let mut labels = HashSet::new();
        for Feed {
            label,
            from_input,
            from_step,
            value,
        } in &step.params
        {
            if [from_input, from_step, value].into_iter().flatten().count() != 1 {
                return refuse(
                    step,
                    &format!(
                        "must feed {label:?} from exactly one of from_input, from_step and value"
                    ),
                );
            }
            if !labels.insert(key(label)) {
                return refuse(step, &format!("feeds {label:?} twice"));
            }
            if let Some(source) = from_step
                .as_ref()
                .filter(|source| !names.contains(&key(source)))
            {
                return refuse(step, &format!("reads {source:?}, which is not a step"));
            }
        }
    }

    // Take away every step that could run. What is left waits for itself.
    let mut waiting: Vec<_> = steps.iter().collect();
    while let Some(index) = waiting
        .iter()
        .position(|step| sources(&step.params).all(|source| !names.contains(&source)))
    {
        names.remove(&key(&waiting.remove(index).name));
    }
    if waiting.is_empty() {
        return Ok(());
    }
    let stuck: Vec<_> = waiting.iter().map(|step| &step.name).collect();
    Err(ToolError::bad_input(format!(
        "These steps are in a cycle, or wait for one: {stuck:?}."
    )))
}
