//! What Cargo knows about a package.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub struct Package {
    pub name: String,
    pub edition: String,
    pub folder: PathBuf,
    /// The root file of its library and of each binary, the library first.
    pub roots: Vec<PathBuf>,
    /// As Rust spells them.
    pub dependencies: Vec<String>,
}

impl Package {
    /// The package that holds the current folder, which must use Toolrack.
    pub fn current() -> Result<Self> {
        let package = Self::at(&current_manifest()?)?.context(
            "this is the root of a workspace; run this in the folder of one of its packages",
        )?;
        ensure!(
            package.dependencies.iter().any(|name| name == "toolrack"),
            "the package `{}` does not depend on toolrack",
            package.name
        );
        Ok(package)
    }

    /// The package that `manifest` describes. A workspace's may describe none.
    pub fn at(manifest: &Path) -> Result<Option<Self>> {
        let flags = [
            "metadata",
            "--no-deps",
            "--format-version",
            "1",
            "--manifest-path",
        ];
        let metadata: Value = serde_json::from_str(&run(command().args(flags).arg(manifest))?)?;
        let manifest = fs::canonicalize(manifest)?;
        let is_wanted = |package: &&Value| {
            fs::canonicalize(text(&package["manifest_path"])).is_ok_and(|path| path == manifest)
        };
        Ok(items(&metadata["packages"])
            .find(is_wanted)
            .map(Self::from_metadata))
    }

    fn from_metadata(package: &Value) -> Self {
        let of_kind = |kind: &'static str| {
            items(&package["targets"])
                .filter(move |target| items(&target["kind"]).any(|k| k == kind))
        };
        let targets = of_kind("lib").chain(of_kind("rlib")).chain(of_kind("bin"));
        let dependencies = items(&package["dependencies"]).map(|dependency| {
            let name = dependency["rename"]
                .as_str()
                .unwrap_or(text(&dependency["name"]));
            name.replace('-', "_")
        });
        Self {
            name: text(&package["name"]).to_owned(),
            edition: text(&package["edition"]).to_owned(),
            folder: Path::new(text(&package["manifest_path"])).with_file_name(""),
            roots: targets
                .map(|target| text(&target["src_path"]).into())
                .collect(),
            dependencies: dependencies.collect(),
        }
    }
}

/// The `Cargo.toml` of the current folder, or the nearest above it.
pub fn current_manifest() -> Result<PathBuf> {
    let manifest = run(command().args(["locate-project", "--message-format", "plain"]))
        .context("run this inside a server's folder, or make one with `cargo toolrack new`")?;
    Ok(manifest.trim_end().into())
}

/// Whether the package of `manifest` is a member of no other workspace.
pub fn is_workspace_root(manifest: &Path) -> Result<bool> {
    let locate = ["locate-project", "--workspace", "--message-format", "plain"];
    let root = run(command().args(locate).arg("--manifest-path").arg(manifest))?;
    Ok(fs::canonicalize(root.trim_end())? == fs::canonicalize(manifest)?)
}

/// The Cargo that started us, if one did.
pub fn command() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// Gives what Cargo prints, or fails with its message.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run cargo")?;
    let message = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}",
        message.trim().trim_start_matches("error: ")
    );
    Ok(String::from_utf8(output.stdout)?)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
