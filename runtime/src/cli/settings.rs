//! `settings`: every setting as a `.env` file to fill in.

use std::collections::HashSet;

use clap::Command;
use serde_json::Value;
use toolrack_core::internal::Variable;

use super::{
    invocation::Invocation,
    output::{CommandResult, as_text, finish},
};
use crate::server::Manifest;

const WIDTH: usize = 100;

pub(super) fn command() -> Command {
    Command::new("settings").about("Print every setting as a .env file to fill in")
}

pub(super) fn run(manifest: &Manifest, invocation: &Invocation) -> CommandResult {
    let mut file = format!(
        "# Written by `{} settings`. Copy it to .env, and remove the # before what you set.\n\
         # The environment wins over the file. An empty value is unset.\n",
        invocation
            .name()
            .as_ref()
            .unwrap_or(&manifest.identity.name)
    );
    // Domains may share a setting, which is written once.
    let mut written = HashSet::new();
    for domain in &manifest.domains {
        let is_new = |variable: &&Variable| written.insert(variable.name.clone());
        let own: Vec<_> = domain.variables().filter(is_new).collect();
        let is_own = |theirs: &Variable| own.iter().any(|ours| ours.name == theirs.name);
        let mut readers = Vec::new();
        for other in &manifest.domains {
            if other.variables().any(is_own) {
                readers.push(other.name());
            }
        }
        section(&mut file, &readers.join(", "), own);
    }
    for (provider, form) in &manifest.provider_settings {
        section(&mut file, provider, &form.variables);
    }
    for (title, forms) in &manifest.own_settings {
        let variables = forms.iter().flat_map(|form| &form.variables);
        section(&mut file, title, variables);
    }
    finish(&file, true)
}

fn section<'a>(file: &mut String, title: &str, variables: impl IntoIterator<Item = &'a Variable>) {
    for (index, variable) in variables.into_iter().enumerate() {
        if index == 0 {
            *file += &format!("\n# ---- {title} ----\n");
        }
        file.push('\n');
        comment(file, &variable.description);
        let mark = if variable.required { "" } else { "# " };
        *file += &format!("{mark}{}={}\n", variable.name, default_of(variable));
    }
}

fn comment(file: &mut String, text: &str) {
    let mut words = text.split_whitespace().peekable();
    while let Some(first) = words.next() {
        let mut line = format!("# {first}");
        while let Some(word) = words.next_if(|word| line.len() + word.len() < WIDTH) {
            line.extend([" ", word]);
        }
        file.extend([&line, "\n"]);
    }
}

fn default_of(variable: &Variable) -> String {
    let default = variable.default.as_ref().filter(|_| !variable.secret);
    let text = default.map(as_text).unwrap_or_default();
    if text.contains(['\'', '\n']) {
        Value::from(text).to_string()
    } else if text.contains([' ', '#', '$', '"', '\\']) {
        format!("'{text}'")
    } else {
        text
    }
}
