//! The options `task`, `resume` and `at_most_once`.

use syn::{LitStr, Result};

use crate::{
    errors::Errors,
    options::{GivenOption, KnownOption, Options},
};

pub const OPTIONS: &[KnownOption] = &[
    ("task", r#"task = "required""#),
    ("resume", "resume"),
    ("at_most_once", "at_most_once"),
];

/// The names of the fields of `ToolOptions` that these options set to true.
pub fn flags(options: &Options, errors: &mut Errors) -> Vec<&'static str> {
    let mut flags = options.read("task", errors, task).unwrap_or_default();
    let [resume, at_most_once] = ["resume", "at_most_once"].map(|name| {
        let is_on = options.read(name, errors, GivenOption::flag) == Some(true);
        flags.extend(is_on.then_some(name));
        is_on
    });
    if resume && at_most_once {
        errors.add(
            options.get("resume"),
            "`resume` repeats the work that a crash cut short, which `at_most_once` forbids; remove one of the two",
        );
    } else if resume && options.get("task").is_none() && options.all_understood() {
        errors.add(
            options.get("resume"),
            "only a task can `resume`; write `task, resume`",
        );
    }
    flags
}

fn task(given: &GivenOption) -> Result<Vec<&'static str>> {
    match given.parse_value::<LitStr>() {
        None if given.value.is_empty() => Ok(vec!["task"]),
        Some(text) if text.value() == "required" => Ok(vec!["task", "is_task_required"]),
        _ => given.expected(r#"no value or "required""#),
    }
}
