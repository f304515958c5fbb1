//! `settings`: every setting as a `.env` file to fill in.

use std::{collections::HashSet, fmt::Write, process::ExitCode};

use clap::Command;
use serde_json::Value;
use toolrack_core::internal::Variable;

use super::output::{CommandResult, print};
use crate::server::{DomainManifest, Manifest};

const WIDTH: usize = 100;

pub(super) fn command() -> Command {
    Command::new("settings").about("Print every setting as a .env file to fill in")
}

pub(super) fn run(manifest: &Manifest) -> CommandResult {
    let mut file = format!(
        "# Written by `{} settings`. Copy it to .env, and remove the # before what you set.\n\
         # The environment wins over the file. An empty value is unset.\n",
        manifest.name
    );
    // Domains may share a setting, which is written once.
    let mut written = HashSet::new();
    for domain in &manifest.domains {
        let own: Vec<_> = domain
            .variables()
            .filter(|variable| written.insert(&variable.name))
            .collect();
        let shares = |other: &&DomainManifest| {
            other
                .variables()
                .any(|theirs| own.iter().any(|ours| ours.name == theirs.name))
        };
        let readers: Vec<_> = manifest
            .domains
            .iter()
            .filter(shares)
            .map(|domain| domain.name())
            .collect();
        section(&mut file, &readers.join(", "), own.into_iter())?;
    }
    for (provider, form) in &manifest.provider_settings {
        section(&mut file, provider, form.variables.iter())?;
    }
    for (title, forms) in &manifest.own_settings {
        section(
            &mut file,
            title,
            forms.iter().flat_map(|form| &form.variables),
        )?;
    }
    print(&file)?;
    Ok(ExitCode::SUCCESS)
}

fn section<'a>(
    file: &mut String,
    title: &str,
    variables: impl Iterator<Item = &'a Variable>,
) -> std::fmt::Result {
    for (index, variable) in variables.enumerate() {
        if index == 0 {
            writeln!(file, "\n# ---- {title} ----")?;
        }
        file.push('\n');
        comment(file, &variable.description);
        let mark = if variable.required { "" } else { "# " };
        writeln!(file, "{mark}{}={}", variable.name, default_of(variable))?;
    }
    Ok(())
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
    let text = match variable.default.as_ref().filter(|_| !variable.secret) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => String::new(),
    };
    if text.contains(['\'', '\n']) {
        Value::from(text).to_string()
    } else if text.contains([' ', '#', '$', '"', '\\']) {
        format!("'{text}'")
    } else {
        text
    }
}
