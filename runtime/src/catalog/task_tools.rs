//! `get_task_result` and `cancel_task`, which an endpoint lists beside its task tools.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use toolrack_schema::Input;

use super::{
    definition::{Definition, Handler},
    spec::{Hints, Primitive, Reach, Spec},
    stats::Stats,
};

pub(crate) const TASK_TOOL_NAMES: [&str; 2] = ["get_task_result", "cancel_task"];

const DESCRIPTIONS: [&str; 2] = [
    "Waits for a task that another tool has started, and returns that tool's result. If the task is still working after the wait, call this again.",
    "Stops a task that another tool has started. What it has already done is not undone.",
];

/// For the store, beyond the wait.
const SPARE_TIME: Duration = Duration::from_secs(15);

/// What the two tools of every endpoint share, each in the order of [`TASK_TOOL_NAMES`].
pub(crate) struct TaskTools {
    handlers: [Arc<dyn Handler>; 2],
    stats: [Arc<Stats>; 2],
    wait: Duration,
}

impl TaskTools {
    pub fn new(handlers: [Arc<dyn Handler>; 2], wait: Duration) -> Self {
        Self {
            handlers,
            stats: Default::default(),
            wait,
        }
    }

    pub(super) fn definitions(&self, domain: &str, reach: Reach) -> [(Definition, Arc<Stats>); 2] {
        let task_id = json!({ "type": "string", "description": "The task_id that the tool gave." });
        let schema = json!({
            "type": "object",
            "properties": { "task_id": task_id },
            "required": ["task_id"],
            "additionalProperties": false,
        });
        let input = Arc::new(Input::hand_written(schema).expect("one string"));
        [0, 1].map(|index| {
            let (name, description) = (TASK_TOOL_NAMES[index].into(), DESCRIPTIONS[index].into());
            let mut spec = Spec::new(Primitive::Tool, domain.to_owned(), name, description);
            spec.input = input.clone();
            spec.timeout = self.wait + SPARE_TIME;
            spec.durability.reach = Some(reach);
            spec.hints = Hints {
                read_only: Some(index == 0),
                destructive: (index == 1).then_some(true),
                idempotent: Some(true),
                open_world: Some(false),
            };
            let mut definition = Definition::new(spec);
            definition.handler = Ok(self.handlers[index].clone());
            (definition, self.stats[index].clone())
        })
    }
}
