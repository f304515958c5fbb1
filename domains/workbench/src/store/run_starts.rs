//! Starting and retrying runs.

use std::collections::BTreeMap;

use serde_json::json;
use toolrack::{Caller, ToolError};

use super::{Session, Store, quota};
use crate::{
    database::{Sql, sql},
    model::{
        Id, Time, invalid_transition,
        run::{Progress, Run, RunStatus, RunStep},
        template::Values,
        workflow::Inputs,
    },
};

const RUNS_A_MINUTE: u64 = 30;
const KEY_LIFETIME_SECONDS: i64 = 24 * 60 * 60;

pub(crate) struct NewRun {
    pub workflow_id: Id,
    pub inputs: BTreeMap<String, String>,
    pub global_model_id: Option<String>,
    pub idempotency_key: Option<String>,
}

impl Store {
    pub async fn start_run(&self, caller: &Caller, mut new: NewRun) -> Result<Progress, ToolError> {
        let key = new.idempotency_key.take().filter(|key| !key.is_empty());
        let mut session = self.write(caller).await?;
        let run = match session.run_with_key(&new, key.as_deref()).await? {
            Some(run) => run,
            None => {
                let run = session.plan(new).await?;
                session.insert_run(&run, key.as_deref()).await?;
                run
            }
        };
        let progress = session.progress(&run).await?;
        session.commit(progress).await
    }

    /// A run has at most one retry, so asking twice gives the same one.
    pub async fn retry_run(&self, caller: &Caller, id: Id) -> Result<Progress, ToolError> {
        let mut session = self.write(caller).await?;
        let mut run = session.run(id).await?;
        if run.status() != RunStatus::Failed {
            return Err(invalid_transition("Only a failed run can be retried."));
        }
        if let Some(retry) = session.retry_of(id).await? {
            run = session.run(retry).await?;
        } else {
            for step in run.steps.iter_mut().filter(|step| step.output.is_none()) {
                session
                    .step_lens(&step.name, step.lens_id, Some(step.version_id))
                    .await?;
                (step.error, step.finished_at) = (None, None);
            }
            (run.id, run.parent_run_id, run.created_at) = (Id::random(), Some(id), Time::now());
            session.insert_run(&run, None).await?;
        }
        let progress = session.progress(&run).await?;
        session.commit(progress).await
    }
}

impl Session {
    pub async fn retry_of(&mut self, run: Id) -> Result<Option<Id>, ToolError> {
        self.db
            .value(sql!(
                "SELECT id FROM workflow_runs WHERE parent_run_id = ?",
                run
            ))
            .await
    }

    /// Keys are each caller's own, or one could fetch another's run by guessing a key.
    async fn run_with_key(
        &mut self,
        new: &NewRun,
        key: Option<&str>,
    ) -> Result<Option<Run>, ToolError> {
        let Some(key) = key else { return Ok(None) };
        let select = sql!(
            "SELECT id FROM workflow_runs
             WHERE lenser_id = ? AND workflow_id = ? AND idempotency_key = ? AND created_at > ?",
            self.me,
            new.workflow_id,
            key,
            Time::seconds_ago(KEY_LIFETIME_SECONDS).0,
        );
        let Some(id) = self.db.value(select).await? else {
            return Ok(None);
        };
        let run = self.run(id).await?;
        if run.inputs != new.inputs || run.global_model_id != new.global_model_id {
            return Err(ToolError::bad_input(format!(
                "This idempotency_key started run {id}, which has other arguments."
            ))
            .with_hint("Use a new key for a new run."));
        }
        Ok(Some(run))
    }

    /// Pins each step's version, and checks the inputs of all steps before the first one runs.
    async fn plan(&mut self, new: NewRun) -> Result<Run, ToolError> {
        let (mut steps, mut inputs) = (Vec::new(), Inputs::new());
        for step in self.workflow(new.workflow_id).await?.1 {
            let version = self
                .step_lens(&step.name, step.lens_id, step.version_id)
                .await?
                .version;
            step.fits(&version.template).map_err(|error| {
                error.with_hint(
                    "The lens changed after the workflow was saved. Its owner can fix the step with update_workflow.",
                )
            })?;
            step.add_inputs(&version.template, &mut inputs);
            steps.push(RunStep {
                name: step.name,
                lens_id: step.lens_id,
                version_id: version.version_id,
                params: step.params,
                output: None,
                error: None,
                finished_at: None,
            });
        }

        let given = Values::new(&new.inputs)?;
        let inputs: Vec<_> = inputs.into_values().collect();
        let missing: Vec<_> = inputs
            .iter()
            .filter(|input| !input.optional && given.get(&input.name).is_none())
            .map(|input| input.name.as_str())
            .collect();
        if !missing.is_empty() {
            return Err(ToolError::new(
                "MISSING_PARAMS",
                format!("The workflow needs these inputs: {}.", missing.join(", ")),
            )
            .with_details(json!({ "missing": missing, "all_parameters": inputs })));
        }
        Ok(Run {
            id: Id::random(),
            workflow_id: new.workflow_id,
            parent_run_id: None,
            created_at: Time::now(),
            global_model_id: new.global_model_id,
            inputs: new.inputs,
            steps,
        })
    }

    async fn insert_run(&mut self, run: &Run, key: Option<&str>) -> Result<(), ToolError> {
        let recent = sql!(
            "SELECT COUNT(*) FROM workflow_runs WHERE lenser_id = ? AND created_at > ?",
            self.me,
            Time::seconds_ago(60).0
        );
        if self.db.value(recent).await? >= Some(RUNS_A_MINUTE) {
            return Err(ToolError::new(
                "RATE_LIMITED",
                format!("You can start {RUNS_A_MINUTE} runs a minute."),
            )
            .with_hint("Wait a minute, then call again."));
        }
        let insert = sql!(
            "INSERT INTO workflow_runs (id, workflow_id, lenser_id, parent_run_id, created_at,
                idempotency_key, global_model_id, inputs_json)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            run.id,
            run.workflow_id,
            self.me,
            run.parent_run_id,
            run.created_at.0,
            key,
            run.global_model_id,
            run.inputs,
        );
        self.add(&quota::RUN, sql!("id = ?", run.id), insert)
            .await?;
        let steps = run.steps.iter().enumerate().map(|(ordinal, step)| {
            sql!(
                "(?, ?, ?, ?, ?, ?, ?, ?)",
                run.id,
                ordinal,
                step.name,
                step.lens_id,
                step.version_id,
                step.params,
                step.output,
                step.finished_at.map(|time| time.0),
            )
        });
        let insert = sql!(
            "INSERT INTO workflow_run_steps (run_id, ordinal, name, lens_id, version_id, params_json, output, finished_at)
             VALUES ?",
            Sql::join(steps, ", "),
        );
        self.add(&quota::RUN_STEP, sql!("run_id = ?", run.id), insert)
            .await
    }
}
