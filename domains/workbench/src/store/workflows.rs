//! Reading workflows.

use serde::Deserialize;
use toolrack::{Caller, Page, Paging, ToolError};

use super::{Session, Store, listing::Table};
use crate::{
    database::sql,
    model::{
        Id,
        lens::LensAt,
        workflow::{
            Inputs, Step, StepDetails, WorkflowDetails, WorkflowSummary, WorkflowVisibility,
        },
    },
};

const WORKFLOWS: Table = Table {
    name: "workflows",
    summary: "id, lenser_id, title, description, visibility, created_at",
};
const NOT_DELETED: &str = "visibility <> 'deleted'";

impl Store {
    pub async fn get_workflow(
        &self,
        caller: &Caller,
        id: Id,
    ) -> Result<WorkflowDetails, ToolError> {
        self.read(caller).await?.workflow_details(id).await
    }

    pub async fn list_workflows(
        &self,
        caller: &Caller,
        visibility: Option<WorkflowVisibility>,
        lenser: Option<Id>,
        paging: Paging,
    ) -> Result<Page<WorkflowSummary>, ToolError> {
        let filter = sql!(NOT_DELETED)
            .and_equal("visibility", visibility)
            .and_equal("lenser_id", lenser);
        self.read(caller)
            .await?
            .list(&WORKFLOWS, filter, paging)
            .await
    }
}

impl Session {
    pub async fn workflow(&mut self, id: Id) -> Result<(WorkflowSummary, Vec<Step>), ToolError> {
        #[derive(Deserialize)]
        struct Row {
            #[serde(flatten)]
            summary: WorkflowSummary,
            steps: Vec<Step>,
        }
        // One statement, or the steps could be from after the workflow was withdrawn.
        let select = sql!(
            "SELECT ?, steps_json FROM workflows WHERE id = ? AND ? AND ?",
            sql!(WORKFLOWS.summary),
            id,
            sql!(NOT_DELETED),
            self.readable()
        );
        let row: Row = self.db.first(select).await?.ok_or_else(|| {
            ToolError::not_found(format!("There is no workflow {id}."))
                .with_hint("Find one with list_workflows.")
        })?;
        Ok((row.summary, row.steps))
    }

    /// The error names the step alone: the workflow may be shared while its lens is not.
    pub async fn step_lens(
        &mut self,
        step: &str,
        lens: Id,
        version: Option<Id>,
    ) -> Result<LensAt, ToolError> {
        self.find_lens_at(lens, version.into())
            .await?
            .ok_or_else(|| {
                ToolError::not_found(format!(
                    "There is no such lens or version for step {step:?}."
                ))
            })
    }

    pub async fn workflow_details(&mut self, id: Id) -> Result<WorkflowDetails, ToolError> {
        let (workflow, stored) = self.workflow(id).await?;
        let (mut steps, mut inputs) = (Vec::new(), Inputs::new());
        for step in stored {
            let found = self
                .find_lens_at(step.lens_id, step.version_id.into())
                .await?;
            if let Some(found) = &found {
                step.add_inputs(&found.version.template, &mut inputs);
            }
            let readable = found.is_some();
            steps.push(StepDetails {
                name: step.name,
                lens_id: readable.then_some(step.lens_id),
                lens_title: found.map(|found| found.lens.title),
                version_id: step.version_id.filter(|_| readable),
                params: readable.then_some(step.params),
            });
        }
        Ok(WorkflowDetails {
            workflow,
            steps,
            inputs: inputs.into_values().collect(),
        })
    }
}
