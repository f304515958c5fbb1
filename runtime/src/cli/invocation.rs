//! The words that lead to this command line, when it is a subcommand of another program.

use std::{env, ffi::OsStr, path::PathBuf};

#[derive(Default)]
pub(super) struct Invocation {
    program: String,
    /// Such as `mcp` in `shop mcp list`. It is empty if the command line is the whole program's.
    prefix: Vec<String>,
}

impl Invocation {
    /// `name` is the first of the arguments: the program's own, or the words of a subcommand, with
    /// or without the program's name before them.
    pub fn named(name: &OsStr) -> Self {
        let started_as = PathBuf::from(env::args_os().next().unwrap_or_default());
        if name == started_as.as_os_str() {
            return Self::default();
        }
        let program = started_as.file_stem().unwrap_or_default().to_string_lossy();
        let name = name.to_string_lossy();
        let mut words = name.split_whitespace().peekable();
        words.next_if_eq(&&*program);
        Self {
            prefix: words.map(str::to_owned).collect(),
            program: program.into_owned(),
        }
    }

    #[cfg(feature = "install")]
    pub fn prefix(&self) -> &[String] {
        &self.prefix
    }

    /// Such as `shop mcp`, if there is a prefix.
    pub fn name(&self) -> Option<String> {
        (!self.prefix.is_empty()).then(|| format!("{} {}", self.program, self.prefix.join(" ")))
    }

    /// One of our commands, as a hint names it.
    pub fn command(&self, words: &str) -> String {
        match self.name() {
            Some(name) => format!("{name} {words}"),
            None => words.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_programs_own_name_is_no_part_of_the_prefix() {
        let started_as = PathBuf::from(env::args_os().next().unwrap());
        let program = started_as.file_stem().unwrap().to_str().unwrap();
        let prefix = |name: &str| Invocation::named(name.as_ref()).prefix.join("|");
        assert_eq!(prefix(started_as.to_str().unwrap()), "");
        assert_eq!(prefix(program), "");
        assert_eq!(prefix("ai mcp"), "ai|mcp");
        assert_eq!(prefix(&format!("{program} mcp")), "mcp");
    }
}
