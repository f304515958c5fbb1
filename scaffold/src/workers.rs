//! What `new --workers` writes in place of a binary and the files that release it.

use std::fmt::Write;

use anyhow::{Result, anyhow};

/// The newest that builds with the `worker` crate of `toolrack-workers`.
const WORKER_BUILD: &str = "0.8.7";

pub const LIBRARY: &str = "\n[lib]\ncrate-type = [\"cdylib\", \"rlib\"]\n";
/// Cargo reads a profile only at the root of a workspace.
pub const PROFILE: &str = include_str!("../templates/workers/profile.toml.txt");

pub fn files(name: &str) -> Result<Vec<(&'static str, String)>> {
    let ignored = "/build\n/node_modules\n/target\n.dev.vars\n.env\n.wrangler\n";
    let wrangler = include_str!("../templates/workers/wrangler.toml.txt");
    let secrets = include_str!("../templates/workers/dev.vars.txt")
        .replace("$state_key", &secret()?)
        .replace("$api_key", &secret()?);
    let fixed = [
        (".gitignore", ignored),
        (
            "package.json",
            include_str!("../templates/workers/package.json.txt"),
        ),
        (
            "src/lib.rs",
            include_str!("../templates/workers/lib.rs.txt"),
        ),
        (
            "worker.test.js",
            include_str!("../templates/workers/worker.test.js.txt"),
        ),
    ];
    let mut files = Vec::from(fixed.map(|(file, text)| (file, text.to_owned())));
    // A Worker's name is part of a host name.
    let worker = name.replace('_', "-");
    files.push((
        "wrangler.toml",
        wrangler.replace("$worker", worker.trim_end_matches('-')),
    ));
    files.push((".dev.vars", secrets));
    Ok(files)
}

pub fn print_next_steps() {
    println!("  cargo install worker-build@{WORKER_BUILD}");
    println!("  npm install");
    println!("  npm test          # in workerd");
    println!(
        "  npx wrangler dev  # then open http://localhost:8787/console, with the key in .dev.vars"
    );
}

fn secret() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no random numbers: {error}"))?;
    let mut hex = String::new();
    for byte in bytes {
        write!(hex, "{byte:02x}")?;
    }
    Ok(hex)
}
