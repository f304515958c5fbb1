//! Turns the README and each page of the manual into a doctest module, so that no page can be left out.

use std::{
    env,
    fmt::Write,
    fs, io,
    path::{Path, PathBuf},
};

/// An example with one of these would never end, so it is only compiled.
const SERVING: [&str; 3] = ["run_main", "run_cli", "axum::serve"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../README.md");
    println!("cargo::rerun-if-changed=../docs");
    let mut pages = vec![Path::new("../README.md").to_owned()];
    add_pages(Path::new("../docs"), &mut pages)?;

    let out = PathBuf::from(env::var("OUT_DIR").map_err(io::Error::other)?);
    let mut modules = String::new();
    for page in pages {
        let path = page.with_extension("").to_string_lossy().to_lowercase();
        let name = path["../".len()..].replace(['-', '/', '\\'], "_");
        let text = fs::read_to_string(&page)?;
        save_named_blocks(&text, &out)?;
        let examples = examples_of(&text);
        writeln!(modules, "#[doc = {examples:?}] mod {name} {{}}").map_err(io::Error::other)?;
    }
    fs::write(out.join("manual.rs"), modules)
}

fn add_pages(folder: &Path, pages: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            add_pages(&path, pages)?;
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    Ok(())
}

/// A block whose fence names a file, as in `html stock.html`, is a file that an example embeds.
fn save_named_blocks(page: &str, out: &Path) -> io::Result<()> {
    let blocks = page.split("```").skip(1).step_by(2);
    for (fence, text) in blocks.filter_map(|block| block.split_once('\n')) {
        if let Some(("html" | "markdown", name)) = fence.trim_end().split_once(' ') {
            fs::create_dir_all(out.join(name).parent().unwrap_or(out))?;
            fs::write(out.join(name), text)?;
        }
    }
    Ok(())
}

/// The page's Rust blocks, each made a whole program so that the page needs no hidden lines.
fn examples_of(page: &str) -> String {
    let blocks = page
        .split("```rust")
        .skip(1)
        .filter_map(|rest| rest.split_once('\n')?.1.split_once("```"));
    let programs = blocks.map(|(code, _)| {
        // Without a `main` in sight, rustdoc wraps the code in one, which hides `crate::Math`.
        let (serves, main) = match (code.contains("toolrack::main!"), code.contains("fn main")) {
            (true, _) => (true, "#[cfg(any())] fn main() {}"),
            (false, true) => (SERVING.iter().any(|call| code.contains(call)), ""),
            (false, false) => (false, "fn main() {}"),
        };
        let run = if serves { ",no_run" } else { "" };
        format!("```standalone_crate{run}\n{code}{main}\n```\n")
    });
    programs.collect()
}
