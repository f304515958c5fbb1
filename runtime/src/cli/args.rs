//! Declares the two kinds of named argument that the commands take.

use clap::{Arg, ArgAction, ArgMatches};

/// `--name`
pub(super) fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .action(ArgAction::SetTrue)
        .help(help)
}

/// `--name VALUE`
pub(super) fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

/// The values of an argument that may be repeated.
pub(super) fn values<'a>(
    matches: &'a ArgMatches,
    name: &str,
) -> impl Iterator<Item = &'a String> + use<'a> {
    matches.get_many(name).into_iter().flatten()
}
