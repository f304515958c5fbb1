//! One run of `cargo build`, and what its messages say.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, bail};
use cargo_metadata::{
    Message, PackageId, Target,
    diagnostic::{Diagnostic, DiagnosticLevel},
};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{log, process::copy_log, sources::Inputs};
use crate::cargo;

/// One mistake can cause hundreds of errors, and they all go into a model's context.
const MAX_ERROR_BYTES: usize = 16 * 1024;

pub struct Build {
    pub manifest: PathBuf,
    pub options: Vec<String>,
}

/// What Cargo has said so far.
#[derive(Default)]
struct Report {
    executables: Vec<PathBuf>,
    errors: Vec<String>,
    /// Where build scripts write.
    generated: Vec<PathBuf>,
}

impl Build {
    /// Gives the executable, or an error with the compiler's messages. Either way, it adds what the
    /// build has read to `inputs`.
    pub async fn run(&self, inputs: &mut Inputs) -> Result<PathBuf> {
        let folder = self.manifest.parent().expect("a file's absolute path");
        let mut cargo = tokio::process::Command::from(cargo::command())
            .args(["build", "--message-format=json", "--color=never"])
            .args(&self.options)
            // The folder decides which toolchain and which configuration apply.
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context("Cannot run cargo")?;
        let mut lines = BufReader::new(cargo.stdout.take().expect("piped")).split(b'\n');
        let mut report = Report::default();
        let read = async {
            while let Ok(Some(line)) = lines.next_segment().await {
                // A procedural macro may print lines of its own among Cargo's.
                if let Ok(message) = serde_json::from_slice(&line) {
                    report.add(message, inputs);
                }
            }
        };
        let (printed, ()) = tokio::join!(copy_log(cargo.stderr.take().expect("piped")), read);

        if !cargo.wait().await?.success() {
            // A mistake in Cargo.toml, or a build script that fails, gives no message of the compiler.
            let why = report.error_text().unwrap_or(printed);
            bail!(
                "The server in {} does not build, so nothing was run. Fix this and save, then try again.\n\n{why}",
                folder.display()
            );
        }
        let [executable] = &report.executables[..] else {
            bail!(
                "Cargo built {} binaries. Name the server's with `cargo toolrack dev --bin NAME`.",
                report.executables.len()
            );
        };
        let is_generated = |file: &PathBuf| report.generated.iter().any(|it| file.starts_with(it));
        inputs.listed = files_read_for(executable);
        inputs.listed.retain(|file| !is_generated(file));
        Ok(executable.clone())
    }
}

impl Report {
    fn add(&mut self, message: Message, inputs: &mut Inputs) {
        match message {
            Message::CompilerArtifact(artifact) => {
                add_target(&artifact.package_id, &artifact.target, inputs);
                let executable = artifact.executable.filter(|_| artifact.target.is_bin());
                self.executables.extend(executable.map(PathBuf::from));
            }
            Message::CompilerMessage(message) => {
                add_target(&message.package_id, &message.target, inputs);
                let Diagnostic {
                    level, rendered, ..
                } = message.message;
                let text = rendered.unwrap_or_default();
                log::line(text.strip_suffix('\n').unwrap_or(&text));
                if matches!(level, DiagnosticLevel::Error | DiagnosticLevel::Ice) {
                    self.errors.push(text);
                }
            }
            Message::BuildScriptExecuted(script) => self.generated.push(script.out_dir.into()),
            _ => {}
        }
    }

    fn error_text(&self) -> Option<String> {
        let mut text = self.errors.concat();
        if text.len() > MAX_ERROR_BYTES {
            text.truncate(text.floor_char_boundary(MAX_ERROR_BYTES));
            text += "\n\nThe rest is left out. `cargo build` prints it all.";
        }
        (!text.is_empty()).then_some(text)
    }
}

/// Only a package in a folder of this machine can change: not one from a registry or from git.
fn add_target(package: &PackageId, target: &Target, inputs: &mut Inputs) {
    if package.repr.starts_with("path+") {
        let root = target.src_path.as_std_path();
        inputs.add_manifests_above(root);
        if target.is_custom_build() {
            inputs.files.insert(root.to_owned());
        } else {
            inputs.source_folders.insert(root.with_file_name(""));
        }
    }
}

/// Reads the dep-info file that Cargo writes beside an executable, as a rule of a Makefile. It also
/// has what `include_str!` and build scripts have read.
fn files_read_for(executable: &Path) -> BTreeSet<PathBuf> {
    let rule = fs::read_to_string(executable.with_extension("d")).unwrap_or_default();
    // No path holds a NUL, so it can stand for an escaped space.
    let rule = rule.replace("\\ ", "\0");
    let files = rule.split_ascii_whitespace().skip(1);
    files.map(|file| file.replace('\0', " ").into()).collect()
}
