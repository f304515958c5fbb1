//! Turns the README and each page of the manual into a doctest module, so that no page can be left out.

use std::{
    env,
    fmt::Write,
    fs, io,
    path::{Path, PathBuf},
};

/// An example with one of these would never end, so its `main` is only compiled.
const SERVING: [&str; 3] = ["run_main", "run_cli", "axum::serve"];
const TEST: &str = "#[tokio::test]";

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
        let mut examples = String::new();
        let blocks = text.split("```").skip(1).step_by(2);
        for (fence, code) in blocks.filter_map(|block| block.split_once('\n')) {
            match fence.split_whitespace().collect::<Vec<_>>()[..] {
                ["rust" | "rust,no_run"] => examples += &example(code, &out),
                // A fence such as `html stock.html` names a file that an example embeds or reads.
                ["html" | "json" | "markdown" | "yaml", file] => {
                    fs::create_dir_all(out.join(file).parent().unwrap_or(&out))?;
                    fs::write(out.join(file), code)?;
                }
                _ => {}
            }
        }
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

/// A Rust block as a whole program, so that the page needs no hidden lines.
fn example(code: &str, files: &Path) -> String {
    if code.contains(TEST) {
        return format!("```standalone_crate\n{}\n```\n", running_tests(code, files));
    }
    // Without a `main` in sight, rustdoc wraps the code in one, which hides `crate::Math`.
    let (serves, main) = match (code.contains("toolrack::main!"), code.contains("fn main")) {
        (true, _) => (true, "#[cfg(any())] fn main() {}"),
        (false, true) => (SERVING.iter().any(|call| code.contains(call)), ""),
        (false, false) => (false, "fn main() {}"),
    };
    let run = if serves { ",no_run" } else { "" };
    format!("```standalone_crate{run}\n{code}{main}\n```\n")
}

/// A doctest is built without `cfg(test)`, so the example's `mod tests` is run from a new `main`.
fn running_tests(code: &str, files: &Path) -> String {
    let mut main = format!("std::env::set_current_dir({files:?}).unwrap();");
    let mut parts = code.split(TEST);
    let mut program = parts.next().unwrap_or_default().to_owned();
    for test in parts {
        let (signature, _) = test.split_once('(').expect("a function follows");
        let name = signature.rsplit(' ').next().unwrap_or_default();
        main += &format!(" tests::{name}();");
        program += &format!("#[tokio::main(flavor = \"current_thread\")] pub {test}");
    }
    let program = program
        .replace("#[cfg(test)]", "")
        .replace("toolrack::main!", "toolrack::link!")
        .replace("fn main(", "fn serve_forever(");
    format!("{program}fn main() {{ {main} }}")
}
