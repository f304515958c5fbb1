//! `new PATH`: a package with one domain, one tested tool, and the files that release it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::{
    cargo::{self, Package},
    paths::{missing_parents, seen_from},
    workers,
};

const BINARY: [(&str, &str); 2] = [
    (".gitignore", "/target\n.env\n*.db\n*.db-*\n"),
    ("src/main.rs", include_str!("../templates/main.rs.txt")),
];

const DOMAIN: [(&str, &str); 2] = [
    (
        "src/hello/mod.rs",
        include_str!("../templates/hello.rs.txt"),
    ),
    (
        "src/hello/get_greeting.rs",
        include_str!("../templates/get_greeting.rs.txt"),
    ),
];

/// These work only at the root of a repository, so a member of a workspace gets none.
const RELEASE_FILES: [(&str, &str); 3] = [
    (".dockerignore", ".git\ntarget\n**/.env\n**/.env.*\n"),
    ("Dockerfile", include_str!("../templates/Dockerfile.txt")),
    (
        ".github/workflows/release.yml",
        include_str!("../templates/release.yml.txt"),
    ),
];

const BINSTALL: &str = include_str!("../templates/binstall.toml.txt");

/// Where the new server is to run.
#[derive(Clone, Copy, PartialEq)]
pub enum Host {
    Native,
    Workers,
}

/// Where the new package gets Toolrack from.
pub enum Dependency {
    Version(String),
    Git(String),
    Path(PathBuf),
}

/// The Toolrack that came with this program: the checkout that it was built in, if there is one.
impl Default for Dependency {
    fn default() -> Self {
        let runtime = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("runtime");
        if runtime.is_dir() {
            Self::Path(runtime)
        } else {
            Self::Version(env!("CARGO_PKG_VERSION").to_owned())
        }
    }
}

pub fn create(
    folder: &Path,
    name: Option<String>,
    host: Host,
    dependency: &Dependency,
) -> Result<()> {
    let shown = folder.display();
    ensure!(
        folder.symlink_metadata().is_err(),
        "`{shown}` exists already; `new` makes the folder itself"
    );
    let last = folder.file_name().unwrap_or_default().to_string_lossy();
    let name = name.as_deref().unwrap_or(&last);
    ensure!(
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '_' | '-'))
            && !name.replace('-', "_").contains("__"),
        "{name:?} cannot name a server: write lowercase ASCII words, joined by `-` or `_`, with a letter first. To keep the folder, pass --name"
    );
    ensure!(
        !["toolrack", "toolrack_workers", "std", "core", "alloc"]
            .contains(&&*name.replace('-', "_")),
        "a server cannot have the name of a crate that it depends on; try `{name}-server`"
    );

    let new_parents = missing_parents(folder);
    let line = (fs::create_dir_all(folder))
        .with_context(|| format!("cannot make the folder `{shown}`"))
        .and_then(|()| {
            fill(folder, name, host, dependency).inspect_err(|_| drop(fs::remove_dir_all(folder)))
        })
        .inspect_err(|_| new_parents.iter().for_each(|new| drop(fs::remove_dir(new))))?;
    println!("Wrote the server `{name}`, with {line}\n");
    println!("  cd {shown}");
    println!("  cargo test");
    if host == Host::Workers {
        workers::print_next_steps();
        return Ok(());
    }
    println!("  cargo toolrack dev                # then open http://localhost:3000/console");
    println!("  cargo run -- install claude-code  # or another client");
    Ok(())
}

/// Gives the line that depends on Toolrack.
fn fill(folder: &Path, name: &str, host: Host, dependency: &Dependency) -> Result<String> {
    let source = dependency.as_toml(folder, None)?;
    let (kind, options) = match host {
        Host::Native => ("--bin", r#"features = ["install"]"#),
        Host::Workers => ("--lib", "default-features = false"),
    };
    let line = format!("toolrack = {{ {source}, {options} }}");
    // Cargo knows which names it refuses, and how to join a workspace or a repository around us.
    let init = ["init", "--quiet", kind, "--name", name, "--"];
    cargo::run(cargo::command().args(init).arg(folder))?;

    let manifest = folder.join("Cargo.toml");
    let stands_alone = cargo::is_workspace_root(&manifest)?;
    let text = fs::read_to_string(&manifest)?;
    let (package, below) = text
        .split_once("\n[dependencies]")
        .context("Cargo wrote no [dependencies]")?;
    let filled = |(file, template): (_, &str)| (file, template.replace("$name", name));
    let at_root = |text| if stands_alone { text } else { "" };
    let (text, files) = match host {
        Host::Native => {
            let binstall = at_root(BINSTALL).replace("$name", name);
            let release_files = RELEASE_FILES.into_iter().filter(|_| stands_alone);
            (
                format!("{package}{binstall}\n[dependencies]\n{line}{below}"),
                BINARY
                    .into_iter()
                    .chain(release_files)
                    .map(filled)
                    .collect(),
            )
        }
        Host::Workers => {
            let source = dependency.as_toml(folder, Some("workers"))?;
            let lines = format!("{line}\ntoolrack-workers = {{ {source} }}");
            let (library, profile) = (workers::LIBRARY, at_root(workers::PROFILE));
            (
                format!("{package}{library}\n[dependencies]\n{lines}{below}{profile}"),
                workers::files(name)?,
            )
        }
    };
    fs::write(manifest, text)?;
    for (file, text) in files.into_iter().chain(DOMAIN.map(filled)) {
        let file = folder.join(file);
        fs::create_dir_all(file.with_file_name(""))?;
        fs::write(file, text)?;
    }
    Ok(line)
}

impl Dependency {
    /// The key and value that say where Toolrack, or an integration of it, is, for a package in `folder`.
    fn as_toml(&self, folder: &Path, integration: Option<&str>) -> Result<String> {
        // A JSON string is a TOML string.
        let quoted = Value::from;
        Ok(match self {
            Self::Version(version) => {
                semver::VersionReq::parse(version)
                    .with_context(|| format!("{version:?} is not a version, such as 0.1"))?;
                format!("version = {}", quoted(version.as_str()))
            }
            Self::Git(url) => {
                ensure!(
                    url.contains("://"),
                    "--git takes a URL with a scheme, such as https:// or ssh://"
                );
                format!("git = {}", quoted(url.as_str()))
            }
            Self::Path(checkout) => {
                let mut package = runtime_in(checkout)?;
                if let Some(name) = integration {
                    package = fs::canonicalize(package)?
                        .with_file_name("integrations")
                        .join(name);
                    ensure!(
                        package.is_dir(),
                        "{} has no integrations/{name}",
                        checkout.display()
                    );
                }
                let path = seen_from(folder, &package)?;
                let path = path.to_str().context("the path is not UTF-8")?;
                format!("path = {}", Value::from(path))
            }
        })
    }
}

/// The folder of the `toolrack` package, given that folder or the repository's.
fn runtime_in(checkout: &Path) -> Result<PathBuf> {
    for folder in [checkout.join("runtime"), checkout.to_owned()] {
        let manifest = folder.join("Cargo.toml");
        if manifest.is_file()
            && Package::at(&manifest)?.is_some_and(|package| package.name == "toolrack")
        {
            return Ok(folder);
        }
    }
    bail!("{} is not a checkout of Toolrack", checkout.display())
}
