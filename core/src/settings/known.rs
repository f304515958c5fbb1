//! Every setting that a binary has, whether or not its domain is served.

use std::collections::BTreeSet;

use toolrack_schema::{edit_distance, nearest};

use super::{Env, SettingsSchema, StartupError, secrets};
use crate::api::Redactor;

/// Misspelling one of these names, or of the next, would leave a server more open than was meant.
const AUTHENTICATION_SETTINGS: [&str; 2] = ["MCP_API_KEYS", "MCP_OAUTH_ISSUER"];
const OTHER_SECURITY_SETTINGS: [&str; 2] = ["MCP_PUBLIC_URL", "MCP_READ_ONLY"];

/// The names of all settings that the program reads.
pub struct KnownSettings {
    names: BTreeSet<String>,
    /// The settings whose values are secret.
    secrets: BTreeSet<String>,
}

impl KnownSettings {
    /// From every settings struct, and the names in each tool's `requires`.
    pub fn new<'a>(
        schemas: impl Iterator<Item = SettingsSchema>,
        required: impl Iterator<Item = &'a str>,
    ) -> Self {
        let mut names: BTreeSet<_> = required.map(str::to_owned).collect();
        let mut secrets = BTreeSet::new();
        for variable in schemas.flat_map(|schema| schema.variables) {
            if variable.secret {
                secrets.insert(variable.name.clone());
            }
            names.insert(variable.name);
        }
        Self { names, secrets }
    }

    /// Reports each of a feature's settings that is set although nothing reads it, because that feature
    /// is off. A switch that is set to `false` asks for nothing.
    pub fn check_feature_settings(
        &mut self,
        feature: &str,
        names: &[&str],
        env: &Env,
        problems: &mut StartupError,
    ) {
        for &name in names {
            let is_wanted = env
                .get(name)
                .is_some_and(|value| !value.eq_ignore_ascii_case("false"));
            if self.names.insert(name.to_owned()) && is_wanted {
                problems.add(format!("{name}: this server was built without toolrack's feature `{feature}`; turn it on in Cargo.toml"));
            }
        }
    }

    /// Reports the names given to `Builder::setting` that nothing reads.
    pub fn check_names(&self, given: &Env, problems: &mut StartupError) {
        for name in self.unknown(given.names()) {
            let guess = nearest(name, self.names.iter().map(String::as_str));
            let guess = guess.map(|guess| format!(" Did you mean {guess}?"));
            problems.add(format!(
                "`.setting(..)` names {name}, which is not a setting of this server.{}",
                guess.unwrap_or_default()
            ));
        }
    }

    /// Reads the secrets that are in files, marks misspelled security settings as invalid, and
    /// returns a redactor for every secret. `has_login` says whether the app authenticates callers
    /// itself.
    pub fn load_secrets(&self, env: &mut Env, has_login: bool) -> Redactor {
        for name in &self.secrets {
            // A domain may have a `NAME_FILE` of its own.
            if !self.has(&format!("{name}_FILE")) {
                env.load_secret_file(name);
            }
        }
        // If callers are authenticated already, a name such as MCP_API_KEY is more likely meant for
        // a client than misspelled.
        let is_unset = |name: &&str| env.get(name).is_none();
        let is_open = !has_login && AUTHENTICATION_SETTINGS.iter().all(is_unset);
        let guards = AUTHENTICATION_SETTINGS.into_iter().filter(|_| is_open);
        let is_ours = |name: &&str| letters(name).take(3).eq("MCP".chars());
        let unknown = self.unknown(env.names().filter(is_ours));
        let unknown: Vec<_> = unknown.into_iter().map(str::to_owned).collect();
        for guard in guards.chain(OTHER_SECURITY_SETTINGS) {
            let misspelling = unknown.iter().find(|name| is_misspelling(name, guard));
            if let (Some(misspelling), None) = (misspelling, env.get(guard)) {
                let misspelling = misspelling.escape_default();
                let why = format!(
                    "{misspelling} is set, but the setting is named {guard}. Rename it, or unset it for this server."
                );
                env.mark_invalid(guard, why);
            }
        }
        secrets::redactor(env, self.secrets.iter().map(String::as_str))
    }

    /// In alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// Whether the program reads a setting of this name.
    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    fn unknown<'a>(&self, names: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let is_known = |name: &str| {
            let secret = name.strip_suffix("_FILE");
            self.has(name) || secret.is_some_and(|name| self.secrets.contains(name))
        };
        names.filter(|name| !is_known(name)).collect()
    }
}

fn is_misspelling(name: &str, meant: &str) -> bool {
    let stems = ["", "_FILE", "_URL", "_URI"].map(|end| name.strip_suffix(end));
    stems
        .into_iter()
        .flatten()
        .any(|stem| edit_distance(stem, meant) <= 2)
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    let letters = name.chars().filter(char::is_ascii_alphanumeric);
    letters.map(|letter| letter.to_ascii_uppercase())
}
