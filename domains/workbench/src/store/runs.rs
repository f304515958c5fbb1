//! Reading and deleting runs, and recording their steps' results.

use toolrack::{Caller, ToolError};

use super::{Session, Store, quota};
use crate::{
    database::sql,
    model::{
        Id, Time, invalid_transition,
        lens::WhichVersion,
        run::{Progress, ReadyStep, Run, RunStatus, StepProgress, StepStatus},
        template::MAX_PROMPT_BYTES,
    },
};

impl Store {
    pub async fn get_run(&self, caller: &Caller, id: Id) -> Result<Run, ToolError> {
        self.read(caller).await?.run(id).await
    }

    pub async fn run_progress(&self, caller: &Caller, id: Id) -> Result<Progress, ToolError> {
        let mut session = self.read(caller).await?;
        let run = session.run(id).await?;
        session.progress(&run).await
    }

    /// Records an output or an error. A failed run still takes the results of steps that were
    /// under way, for its retry to keep.
    pub async fn finish_step(
        &self,
        caller: &Caller,
        id: Id,
        name: &str,
        outcome: Result<String, String>,
    ) -> Result<Progress, ToolError> {
        let (output, error) = match outcome {
            Ok(output) => (Some(output), None),
            Err(error) => (None, Some(error)),
        };
        let mut session = self.write(caller).await?;
        let mut run = session.run(id).await?;
        let ordinal = run.position(name).ok_or_else(|| {
            let names: Vec<_> = run.steps.iter().map(|step| &step.name).collect();
            ToolError::not_found(format!("This run has no step {name:?}. It has {names:?}."))
        })?;
        let step = &run.steps[ordinal];
        match run.status_of(step) {
            StepStatus::Pending => {
                return Err(invalid_transition(format!(
                    "Step {name:?} still waits for another step."
                )));
            }
            // A repeat of a call whose reply was lost.
            StepStatus::Completed | StepStatus::Failed
                if step.output == output && step.error == error => {}
            StepStatus::Completed | StepStatus::Failed => {
                return Err(invalid_transition(format!(
                    "Step {name:?} already has another result."
                )));
            }
            StepStatus::Ready => {
                if let Some(retry) = session.retry_of(id).await? {
                    return Err(invalid_transition(format!(
                        "This run was retried. Submit the step to run {retry}."
                    )));
                }
                let now = Time::now();
                let row = sql!("run_id = ? AND ordinal = ?", id, ordinal);
                let update = sql!(
                    "UPDATE workflow_run_steps SET output = ?, error = ?, finished_at = ? WHERE ?",
                    output,
                    error,
                    now.0,
                    row,
                );
                session.change(&quota::RUN_STEP, row, update).await?;
                let step = &mut run.steps[ordinal];
                (step.output, step.error, step.finished_at) = (output, error, Some(now));
            }
        }
        let progress = session.progress(&run).await?;
        session.commit(progress).await
    }

    /// Deletes the caller's runs of a workflow that may be gone or another's, and counts them.
    pub async fn delete_runs(&self, caller: &Caller, workflow: Id) -> Result<u64, ToolError> {
        let mut session = self.write(caller).await?;
        let runs = sql!("lenser_id = ? AND workflow_id = ?", session.me, workflow);
        let count = sql!("SELECT COUNT(*) FROM workflow_runs WHERE ?", runs);
        let Some(count @ 1..) = session.db.value::<u64>(count).await? else {
            return Err(ToolError::not_found(format!(
                "You have no run of workflow {workflow}."
            )));
        };
        let steps = sql!("run_id IN (SELECT id FROM workflow_runs WHERE ?)", runs);
        let delete = sql!("DELETE FROM workflow_run_steps WHERE ?", steps);
        session.change(&quota::RUN_STEP, steps, delete).await?;
        let delete = sql!("DELETE FROM workflow_runs WHERE ?", runs);
        session.change(&quota::RUN, runs, delete).await?;
        session.commit(count).await
    }
}

impl Session {
    /// A run is seen only by whoever started it, even if the workflow is another user's.
    pub async fn run(&mut self, id: Id) -> Result<Run, ToolError> {
        let select = sql!(
            "SELECT id, workflow_id, parent_run_id, created_at, global_model_id, inputs_json
             FROM workflow_runs WHERE id = ? AND lenser_id = ?",
            id,
            self.me,
        );
        let mut run: Run = self
            .db
            .first(select)
            .await?
            .ok_or_else(|| ToolError::not_found(format!("There is no run {id}.")))?;
        let select = sql!(
            "SELECT name, lens_id, version_id, params_json, output, error, finished_at
             FROM workflow_run_steps WHERE run_id = ? ORDER BY ordinal",
            id,
        );
        run.steps = self.db.all(select).await?;
        Ok(run)
    }

    /// A prompt that cannot be given blocks its step and fails no call, which would lose the
    /// output that the call brought.
    pub async fn progress(&mut self, run: &Run) -> Result<Progress, ToolError> {
        let summary = run.summary();
        let (mut steps, mut ready, mut bytes) = (Vec::new(), Vec::new(), 0);
        for step in &run.steps {
            let status = run.status_of(step);
            let mut blocked_by = None;
            if summary.status == RunStatus::Running
                && status == StepStatus::Ready
                && bytes < MAX_PROMPT_BYTES
            {
                let prompt = match self
                    .find_lens_at(step.lens_id, WhichVersion::Id(step.version_id))
                    .await?
                {
                    Some(lens) => run
                        .values_for(step, &lens.version.template)
                        .and_then(|values| lens.fill(&values)),
                    None => Err(ToolError::not_found("Its lens is no longer there.")),
                };
                match prompt {
                    Ok(prompt) => {
                        bytes += prompt.resolved_prompt.len();
                        ready.push(ReadyStep {
                            step: step.name.clone(),
                            prompt,
                        });
                    }
                    Err(problem) => blocked_by = Some(problem.to_string()),
                }
            }
            steps.push(StepProgress {
                step: step.name.clone(),
                status,
                blocked_by,
            });
        }
        let next_step = match summary.status {
            RunStatus::Running if ready.is_empty() => {
                "The run is blocked. Tell the user why, or end it by giving submit_workflow_step an error."
            }
            RunStatus::Running => {
                "Carry out each prompt in `ready`, and give its answer to submit_workflow_step."
            }
            RunStatus::Completed => {
                "The run is complete. summarize_workflow has its final outputs."
            }
            RunStatus::Failed => {
                "The run failed. retry_workflow continues from the finished steps."
            }
        };
        Ok(Progress {
            run: summary,
            steps,
            ready,
            next_step,
        })
    }
}
