use std::fmt;

/// Everything that stops a server from starting, in one message.
#[derive(Clone, Default)]
pub struct StartupError {
    problems: Vec<String>,
    /// Whether serving fewer domains would avoid one of the problems.
    in_a_domain: bool,
}

impl StartupError {
    /// Each problem on its own.
    pub fn problems(&self) -> impl Iterator<Item = &str> {
        self.problems.iter().map(String::as_str)
    }

    #[doc(hidden)]
    pub fn add(&mut self, problem: impl Into<String>) {
        self.problems.push(problem.into());
    }

    #[doc(hidden)]
    pub fn extend(&mut self, problems: impl IntoIterator<Item = String>) {
        self.problems.extend(problems);
    }

    /// Adds a problem that serving other domains would avoid.
    pub(crate) fn add_for_domain(&mut self, domain: &str, problem: &str) {
        self.in_a_domain = true;
        self.add(format!("{domain}: {}", problem.trim_end()));
    }

    /// The value, or `None` with the error added.
    #[doc(hidden)]
    pub fn take<T>(&mut self, result: Result<T, impl fmt::Display>) -> Option<T> {
        result.map_err(|error| self.add(error.to_string())).ok()
    }

    #[doc(hidden)]
    pub fn into_result(self) -> Result<(), Self> {
        if self.problems.is_empty() {
            Ok(())
        } else {
            Err(self)
        }
    }
}

impl From<String> for StartupError {
    fn from(problem: String) -> Self {
        Self {
            problems: vec![problem],
            in_a_domain: false,
        }
    }
}

impl fmt::Display for StartupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("The server cannot start:")?;
        for problem in &self.problems {
            write!(f, "\n  - {}", problem.replace('\n', "\n    "))?;
        }
        if self.in_a_domain {
            f.write_str("\nTo serve only some domains, pass --domains a,b or set MCP_DOMAINS.")?;
        }
        Ok(())
    }
}

// `unwrap` and `?` in `main` print this form.
impl fmt::Debug for StartupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for StartupError {}
