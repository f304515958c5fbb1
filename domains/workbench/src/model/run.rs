//! Runs of a workflow. Every status follows from the steps' results, so none is stored.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolrack::ToolError;

use super::{
    Id, Time, keys_and_types,
    lens::Prompt,
    template::{Template, Values},
    text::key,
    workflow::{Feed, feed_for, sources},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunStatus {
    Running,
    Completed,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepStatus {
    Pending,
    Ready,
    Completed,
    Failed,
}

#[derive(Deserialize)]
pub(crate) struct Run {
    pub id: Id,
    pub workflow_id: Id,
    pub parent_run_id: Option<Id>,
    pub created_at: Time,
    pub global_model_id: Option<String>,
    pub inputs: BTreeMap<String, String>,
    #[serde(default)]
    pub steps: Vec<RunStep>,
}

#[derive(Deserialize)]
pub(crate) struct RunStep {
    pub name: String,
    pub lens_id: Id,
    pub version_id: Id,
    pub params: Vec<Feed>,
    pub output: Option<String>,
    pub error: Option<String>,
    pub finished_at: Option<Time>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct RunSummary {
    pub run_id: Id,
    pub workflow_id: Id,
    /// The run that this one retries.
    pub parent_run_id: Option<Id>,
    pub status: RunStatus,
    pub global_model_id: Option<String>,
    pub created_at: Time,
    pub finished_at: Option<Time>,
}

/// Where a run stands, and what to do next.
#[derive(Serialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
pub(crate) struct Progress {
    #[serde(flatten)]
    pub run: RunSummary,
    pub steps: Vec<StepProgress>,
    /// The prompts to carry out now. Past 1 MiB, the rest follow as these are submitted.
    pub ready: Vec<ReadyStep>,
    pub next_step: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct StepProgress {
    pub step: String,
    pub status: StepStatus,
    /// Why its prompt cannot be given, although its turn has come.
    pub blocked_by: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ReadyStep {
    pub step: String,
    #[serde(flatten)]
    pub prompt: Prompt,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct StepResult {
    pub step: String,
    pub status: StepStatus,
    pub output: Option<String>,
    pub error: Option<String>,
    pub finished_at: Option<Time>,
}

impl Run {
    pub fn status(&self) -> RunStatus {
        if self.steps.iter().any(|step| step.error.is_some()) {
            RunStatus::Failed
        } else if self.steps.iter().all(|step| step.output.is_some()) {
            RunStatus::Completed
        } else {
            RunStatus::Running
        }
    }

    pub fn summary(&self) -> RunSummary {
        let status = self.status();
        let last = self.steps.iter().filter_map(|step| step.finished_at).max();
        RunSummary {
            run_id: self.id,
            workflow_id: self.workflow_id,
            parent_run_id: self.parent_run_id,
            status,
            global_model_id: self.global_model_id.clone(),
            created_at: self.created_at,
            finished_at: last.filter(|_| status != RunStatus::Running),
        }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        let wanted = key(name);
        self.steps.iter().position(|step| key(&step.name) == wanted)
    }

    pub fn status_of(&self, step: &RunStep) -> StepStatus {
        if step.output.is_some() {
            StepStatus::Completed
        } else if step.error.is_some() {
            StepStatus::Failed
        } else if sources(&step.params).all(|source| self.output_of(&source).is_some()) {
            StepStatus::Ready
        } else {
            StepStatus::Pending
        }
    }

    pub fn result_of(&self, step: &RunStep) -> StepResult {
        StepResult {
            step: step.name.clone(),
            status: self.status_of(step),
            output: step.output.clone(),
            error: step.error.clone(),
            finished_at: step.finished_at,
        }
    }

    /// Whether no other step reads this one's output.
    pub fn is_last(&self, step: &RunStep) -> bool {
        let name = key(&step.name);
        !self
            .steps
            .iter()
            .flat_map(|other| sources(&other.params))
            .any(|source| source == name)
    }

    pub fn values_for<'a>(
        &'a self,
        step: &'a RunStep,
        template: &Template,
    ) -> Result<Values<'a>, ToolError> {
        let inputs = Values::new(&self.inputs)?;
        let mut values = Values::default();
        for param in &template.params {
            let value = match feed_for(&step.params, &param.label) {
                None => inputs.get(&param.label),
                Some(Feed {
                    from_input: Some(name),
                    ..
                }) => inputs.get(name),
                Some(Feed {
                    from_step: Some(name),
                    ..
                }) => self.output_of(name),
                Some(Feed { value, .. }) => value.as_deref(),
            };
            if let Some(value) = value {
                values.set(&param.label, value);
            }
        }
        Ok(values)
    }

    fn output_of(&self, name: &str) -> Option<&str> {
        self.steps[self.position(name)?].output.as_deref()
    }
}
