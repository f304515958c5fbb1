//! What rustc's command line says about the crate that it is compiling. A macro runs inside rustc,
//! so these are the arguments of its own process. In an editor there are none.

use std::{env, fs, path::Path, sync::LazyLock};

pub static INVOCATION: LazyLock<RustcInvocation> = LazyLock::new(|| {
    RustcInvocation::new(env::args_os().filter_map(|word| word.into_string().ok()))
});

/// The facts that are read from rustc's command line.
pub struct RustcInvocation {
    /// The name of each dependency in this crate, and its file.
    externs: Vec<(String, String)>,
    pub target: CrateType,
    pub is_cdylib: bool,
}

/// What the crate is compiled as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CrateType {
    /// Something that another crate can depend on.
    Library,
    /// A binary, an example, or a `cdylib` such as a Worker.
    Program,
    Test,
}

impl RustcInvocation {
    fn new(arguments: impl Iterator<Item = String>) -> Self {
        let arguments = expand_files(arguments);
        // Each is `[OPTIONS:]NAME=PATH`.
        let externs: Vec<_> = values(&arguments, "--extern")
            .filter_map(|value| {
                let (name, path) = value.split_once('=')?;
                Some((name.rsplit(':').next()?.to_owned(), path.to_owned()))
            })
            .collect();
        let is_test = arguments.iter().any(|word| word == "--test")
            || values(&arguments, "--cfg").any(|name| name == "test");
        let types = || values(&arguments, "--crate-type").flat_map(|types| types.split(','));
        let is_library = types().any(|name| matches!(name, "lib" | "rlib" | "dylib"));
        let is_cdylib = types().any(|name| name == "cdylib");
        // Toolrack is always among the dependencies, so without any this process is not rustc.
        let target = if is_library || externs.is_empty() {
            CrateType::Library
        } else if is_test {
            CrateType::Test
        } else {
            CrateType::Program
        };
        Self {
            externs,
            target,
            is_cdylib,
        }
    }

    /// The file of the dependency that this crate calls `name`.
    pub fn path_of(&self, name: &str) -> Option<&Path> {
        let (_, path) = self.externs.iter().find(|(given, _)| given == name)?;
        Some(Path::new(path))
    }

    /// What the dependency calls itself, which differs if `Cargo.toml` renames it.
    pub fn original_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.path_of(name).and_then(crate_in).unwrap_or(name)
    }

    /// What this crate calls the dependency that calls itself `original`.
    pub fn local_name<'a>(&'a self, original: &'a str) -> &'a str {
        if self.original_name(original) == original && self.path_of(original).is_some() {
            return original;
        }
        let mut externs = self.externs.iter();
        let renamed = externs.find(|(_, path)| crate_in(Path::new(path)) == Some(original));
        renamed.map_or(original, |(name, _)| name)
    }
}

/// A library's file is `libNAME-HASH.rlib`, and no crate's name has a `-`.
fn crate_in(file: &Path) -> Option<&str> {
    let stem = file.file_stem()?.to_str()?;
    stem.strip_prefix("lib")?.split('-').next()
}

/// `@FILE` stands for that file's lines. Cargo uses it where a command would be too long.
fn expand_files(arguments: impl Iterator<Item = String>) -> Vec<String> {
    let expand = |word: String| match word.strip_prefix('@').map(fs::read_to_string) {
        Some(Ok(lines)) => lines.lines().map(str::to_owned).collect(),
        _ => vec![word],
    };
    arguments.flat_map(expand).collect()
}

/// Each value of an option, written as `--option value` or `--option=value`.
fn values<'a>(arguments: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    arguments.windows(2).filter_map(move |pair| {
        let joined = pair[1]
            .strip_prefix(option)
            .and_then(|rest| rest.strip_prefix('='));
        joined.or((pair[0] == option).then_some(pair[1].as_str()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn invocation(line: &str) -> RustcInvocation {
        RustcInvocation::new(line.split(' ').map(str::to_owned))
    }

    #[test]
    fn a_crate_is_found_however_rustc_was_told_of_it() {
        let file = env::temp_dir().join(format!("toolrack-arguments-{}", std::process::id()));
        fs::write(&file, "--extern\r\npriv:stock=C:\\My crates\\a=b.rlib\r\n").unwrap();
        let listed = format!("@{}", file.display());
        let words = [
            "rustc",
            "--cfg",
            "orders=1",
            "--extern=orders=o.rlib",
            &listed,
        ];
        let invocation = RustcInvocation::new(words.into_iter().map(str::to_owned));
        fs::remove_file(file).unwrap();

        let path = |name| invocation.path_of(name).and_then(Path::to_str);
        assert_eq!(path("orders"), Some("o.rlib"));
        assert_eq!(path("stock"), Some("C:\\My crates\\a=b.rlib"));
        assert_eq!(path("order"), None);
    }

    #[test]
    fn a_dependency_under_its_own_name_wins_over_a_renamed_version() {
        let renamed = "rustc --extern a=libtoolrack_a-1.rlib --extern mcp=deps/libtoolrack-2.rmeta";
        assert_eq!(invocation(renamed).local_name("toolrack"), "mcp");
        assert_eq!(invocation(renamed).original_name("mcp"), "toolrack");
        let both = format!("{renamed} --extern toolrack=libtoolrack.rlib");
        assert_eq!(invocation(&both).local_name("toolrack"), "toolrack");
        assert_eq!(invocation("editor").local_name("toolrack"), "toolrack");
    }

    #[test]
    fn only_what_no_crate_can_depend_on_is_a_program() {
        for (options, target) in [
            ("--crate-type bin", CrateType::Program),
            ("--crate-type cdylib", CrateType::Program),
            ("--crate-type cdylib --crate-type rlib", CrateType::Library),
            ("--crate-type=cdylib,lib", CrateType::Library),
            ("--test", CrateType::Test),
            ("--cfg test", CrateType::Test),
        ] {
            let line = format!("rustc {options} --extern toolrack=libtoolrack.rlib");
            assert_eq!(invocation(&line).target, target, "{options}");
        }
        assert_eq!(invocation("editor").target, CrateType::Library);
    }
}
