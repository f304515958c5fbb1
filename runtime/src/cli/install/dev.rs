//! The parts of an entry that starts the server through `cargo toolrack dev`.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::Value;

const PROGRAM: &str = "cargo-toolrack";

/// Cargo needs these to be found, and to reuse what it has built. A desktop app has none of them.
const CARGO_VARIABLES: [&str; 4] = ["PATH", "CARGO_HOME", "RUSTUP_HOME", "CARGO_TARGET_DIR"];

/// The entry starts it directly. Through `cargo`, rustup would pick the toolchain of the client's
/// folder, and not the package's.
pub(super) fn program() -> Result<PathBuf> {
    let file = format!("{PROGRAM}{}", env::consts::EXE_SUFFIX);
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&path).map(|folder| folder.join(&file));
    let found = candidates.find(|file| file.is_file()).context(
        "--dev needs cargo-toolrack on the PATH. In a checkout of Toolrack, run `cargo install --path scaffold`.",
    )?;
    Ok(std::path::absolute(found)?)
}

/// Its arguments, up to the `--` after which the server's own come.
pub(super) fn arguments(features: Option<&str>) -> Result<Vec<String>> {
    let manifest = env::var("CARGO_MANIFEST_PATH").ok().context(
        "--dev must know the server's package, so run this command with `cargo run --` in its folder.",
    )?;
    let binary = binary_name().context("The name of this program is not UTF-8.")?;
    let mut arguments = vec![
        "dev",
        "--stdio",
        "--manifest-path",
        &manifest,
        "--bin",
        &binary,
    ];
    if let Some(features) = features {
        arguments.extend(["--features", features]);
    }
    arguments.push("--");
    Ok(arguments.into_iter().map(str::to_owned).collect())
}

pub(super) fn variables() -> Vec<(String, String)> {
    let with_value = |name: &str| Some((name.to_owned(), env::var(name).ok()?));
    CARGO_VARIABLES.into_iter().filter_map(with_value).collect()
}

/// Whether an entry with this command and these arguments rebuilds this program.
pub(super) fn builds_this_program(command: &Path, arguments: &Value) -> bool {
    let names_it =
        |pair: &[Value]| pair[0] == "--bin" && pair[1].as_str() == binary_name().as_deref();
    command.file_stem().is_some_and(|stem| stem == PROGRAM)
        && (arguments.as_array()).is_some_and(|all| all.windows(2).any(names_it))
}

fn binary_name() -> Option<String> {
    let program = env::current_exe().ok()?;
    program.file_stem()?.to_str().map(str::to_owned)
}
