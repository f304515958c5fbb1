//! Calls that are on record in the store: tasks, and `at_most_once` calls.
//!
//! Both have one kind of record, so one write claims a key and creates its task. The function waits
//! until that is stored. The whole call then goes on, middleware and all, on a Tokio task of its own,
//! and what is stored at its end is what a client would have been sent.
//!
//! A process holds a record's lease for as long as it runs a round, and polls the function only while
//! it is sure of that lease. A task that waits for answers has no lease and no process: whichever
//! replica gets the last answer runs the next round.
//!
//! Start with `state`, which lists the states and decides each transition. Each file uses only those
//! below it:
//!
//! | File | Job |
//! |---|---|
//! | `methods`, `tools` | What clients ask of a task. |
//! | `start` | A call's first write, or the finding that it is a repeat. |
//! | `takeover`, `resume` | Rounds that start from the record: after a crash, or after answers. |
//! | `run`, `holder`, `channel` | One round, from its lease to its stored end. |
//! | `service` | What those share: finding, awaiting and cancelling a task. |
//! | `repository` | Makes transitions in the store, and answers from memory where it can. |
//! | `leases`, `watchers` | The records that this process holds, and those that requests wait for. |
//! | `state`, `entry`, `format`, `task`, `inputs`, `end` | The record, with no I/O. |

mod channel;
mod end;
mod entry;
mod error;
mod format;
mod holder;
mod inputs;
mod leases;
mod methods;
mod options;
mod repository;
mod resume;
mod run;
mod service;
mod start;
mod state;
mod takeover;
mod task;
mod tools;
mod watchers;
mod wire;

use std::sync::Arc;

use toolrack_core::{Extension, Primitive, extension::ServerHandle, unstable::with_runner};

use self::{
    options::TaskSettings, service::Tasks, start::Runner, tools::GET_TASK_RESULT,
    wire::TASKS_EXTENSION,
};

/// The options `task`, `resume` and `at_most_once`, and MCP's tasks extension.
pub fn extension() -> Extension {
    let extension = Extension::new(TASKS_EXTENSION)
        .public()
        .claim_option("task")
        .claim_option("at_most_once");
    // An endpoint has that tool just when it has a task tool and there is a store.
    let extension = extension.only_on(|endpoint| {
        endpoint
            .find(Primitive::Tool, GET_TASK_RESULT)
            .is_some_and(|tool| tool.is_built_in())
    });
    extension.settings(|extension, settings, server| Ok(set_up(extension, &settings, server)))
}

fn set_up(extension: Extension, settings: &TaskSettings, server: &ServerHandle) -> Extension {
    let tasks = Tasks::new(settings, server).map(Arc::new);
    let lifetime = tasks.as_ref().map(|it| it.repository.longest_lifetime());
    let extension = extension.on_definition(move |definition| options::apply(definition, lifetime));
    let extension = with_runner(extension, Arc::new(Runner(tasks.clone())));
    let Some(tasks) = tasks else {
        return extension;
    };
    let starting = tasks.clone();
    let stopping = tasks.clone();
    methods::add(tools::add(extension, &tasks), &tasks)
        .background(move |server| {
            let all = server.endpoint(None);
            let mut functions = all.iter().flat_map(|all| &all.functions);
            let has_tasks = functions.any(|it| it.is_task() && it.is_enabled());
            // Otherwise the store may be a file in the user's data directory, which is opened only at first use.
            if has_tasks && server.may_have_replicas() {
                starting.watch_leases();
            }
            async {}
        })
        .on_shutdown(move || stopping.clone().interrupt())
}
