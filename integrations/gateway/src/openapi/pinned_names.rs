//! Keeps a caller from sending a pinned argument as a key of another. An exploded object writes its
//! keys into a query, a cookie or a form as if they were parameters.

use percent_encoding::percent_decode_str;
use toolrack::ToolError;

use crate::curation::{PinnedArguments, is_same_name};

/// The names under which an operation's pinned arguments are sent. Their places are not told apart,
/// since many servers merge the path, the query and the body.
pub(super) struct PinnedNames(Vec<String>);

impl PinnedNames {
    /// `names` has each argument, with its name in the request.
    pub fn new<'a>(
        pinned: &PinnedArguments,
        names: impl Iterator<Item = (&'a String, &'a String)>,
    ) -> Self {
        let names = names.filter(|(argument, _)| pinned.values.contains_key(*argument));
        Self(names.map(|(_, name)| name.clone()).collect())
    }

    /// Checks the encoded pairs that the parameter or field `own` is written as.
    pub fn check(&self, own: &str, pairs: &[(String, String)]) -> Result<(), ToolError> {
        if self.0.is_empty() || self.0.iter().any(|it| it == own) {
            return Ok(());
        }
        for (name, _) in pairs {
            let name = percent_decode_str(name).decode_utf8_lossy();
            // PHP and Rails read `owner[]` as `owner`.
            let stem = without_brackets(&name);
            let is_pinned = |pinned: &String| {
                is_same_name(&name, pinned) || (stem != own && is_same_name(stem, pinned))
            };
            if name != own && self.0.iter().any(is_pinned) {
                let why = format!("`{own}` cannot hold `{name}`, which the server sets.");
                return Err(ToolError::bad_input(why));
            }
        }
        Ok(())
    }
}

fn without_brackets(name: &str) -> &str {
    name.split_once('[').map_or(name, |(stem, _)| stem)
}
