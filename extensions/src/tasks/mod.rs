//! Calls that are on record in the store: tasks, and `at_most_once` calls.
//!
//! Both have one kind of record, so one write claims a key and creates its task. The function waits
//! until that is stored. The whole call then goes on, middleware and all, on a Tokio task of its own,
//! and what is stored at its end is what a client would have been sent.
//!
//! A process holds a record's lease for as long as it runs a round. A task that waits for answers
//! has no lease and no process: whichever replica gets the last answer runs the next round.

mod channel;
mod end;
mod error;
mod later_rounds;
mod methods;
mod options;
mod repository;
mod run;
mod service;
mod start;
mod task;
mod tools;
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
    let taking_over = tasks.clone();
    let stopping = tasks.clone();
    methods::add(tools::add(extension, &tasks), &tasks)
        .background(move |server| {
            let all = server.endpoint(None);
            let mut functions = all.iter().flat_map(|all| &all.functions);
            let has_tasks = functions.any(|it| it.is_task() && it.is_enabled());
            // Otherwise the store may be a file in the user's data directory, which is opened only at first use.
            if has_tasks && server.may_have_replicas() {
                taking_over.keep_taking_over();
            }
            async {}
        })
        .on_shutdown(move || stopping.clone().interrupt())
}
