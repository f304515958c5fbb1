//! All that these commands know of the server, gathered without starting it.

use clap::ArgMatches;
use serde_json::Value;
use toolrack_core::internal::{
    Env, GeneralSettings, LinkEntry, SettingsSchema, Variable, root_link,
};

use crate::{cli::output::first_sentence, server::Manifest};

pub(super) struct Package {
    /// The server's name, in the characters that every client and file system accepts.
    pub name: String,
    pub version: String,
    /// What `Cargo.toml` says, if the binary has a `main!` or `link!`.
    pub cargo: Option<&'static LinkEntry>,
    pub description: String,
    /// Each tool's name and description.
    pub tools: Vec<(String, String)>,
    /// What the served domains read.
    pub settings: Vec<Setting>,
    /// What every server reads, such as `RUST_LOG`.
    pub general_settings: Vec<Setting>,
    /// The environment and `.env` of this command, neither of which a client has.
    pub env: Env,
}

pub(super) struct Setting {
    pub name: String,
    pub description: String,
    pub required: bool,
    pub secret: bool,
    /// Never a secret's.
    pub default: Option<Value>,
    pub schema: Value,
}

impl Package {
    pub fn of(manifest: &Manifest, env: Env) -> Self {
        let variables = manifest.domains.iter().flat_map(|d| d.variables());
        let mut declared: Vec<_> = variables.map(Setting::declared).collect();
        let mut tools = Vec::new();
        for tool in manifest.tools() {
            let name = tool.name();
            tools.push((name.to_owned(), first_sentence(tool.description())));
            let keys = tool.notes.requires.iter();
            declared.extend(keys.map(|key| Setting::required_by(name, key)));
        }
        let mut settings: Vec<Setting> = Vec::new();
        for setting in declared {
            match settings.iter_mut().find(|first| first.name == setting.name) {
                Some(first) => first.required |= setting.required,
                None => settings.push(setting),
            }
        }

        let cargo = root_link();
        let description = match (cargo, &manifest.domains[..]) {
            (Some(cargo), _) if !cargo.description.is_empty() => cargo.description.to_owned(),
            (_, [only]) if !only.instructions.is_empty() => first_sentence(&only.instructions),
            _ => format!("The {} MCP server.", manifest.name),
        };
        let general = SettingsSchema::of::<GeneralSettings>();
        Self {
            name: manifest.name.replace(|c| !is_name_char(c), "-"),
            version: manifest.version.clone(),
            cargo,
            description,
            tools,
            settings,
            general_settings: general.variables.iter().map(Setting::declared).collect(),
            env,
        }
    }

    /// The repository that `Cargo.toml` names.
    pub fn repository(&self) -> Option<&str> {
        let url = self.cargo.map(|cargo| cargo.repository);
        url.filter(|url| !url.is_empty())
    }

    /// The arguments for a bundle or a registry entry. They select the same domains as this
    /// command, since only those domains' settings are listed.
    pub fn shipped_arguments(&self, matches: &ArgMatches) -> Vec<String> {
        stdio_arguments(matches, self.env.get("MCP_DOMAINS"))
    }
}

impl Setting {
    fn declared(variable: &Variable) -> Self {
        Self {
            name: variable.name.clone(),
            description: variable.description.replace('\n', " "),
            required: variable.required,
            secret: variable.secret,
            default: variable.default.clone().filter(|_| !variable.secret),
            schema: variable.schema.clone(),
        }
    }

    /// A setting that a tool `requires`. Its type is unknown and it is usually a key, so it counts
    /// as secret.
    fn required_by(tool: &str, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            description: format!("Turns on `{tool}`."),
            required: false,
            secret: true,
            default: None,
            schema: Value::Null,
        }
    }

    /// `string`, `number` or `boolean`, as both a bundle and the registry call them.
    pub fn kind(&self) -> &'static str {
        match self.schema["type"].as_str() {
            Some("integer" | "number") => "number",
            // A checkbox cannot be left unset, so a boolean without a default is offered as text.
            Some("boolean") if self.default.is_some() => "boolean",
            _ => "string",
        }
    }

    pub fn choices(&self) -> Vec<String> {
        match self.schema["enum"].as_array() {
            Some(choices) => choices.iter().map(as_text).collect(),
            None if self.schema["type"] == "boolean" && self.default.is_none() => {
                vec!["true".to_owned(), "false".to_owned()]
            }
            None => Vec::new(),
        }
    }
}

/// The arguments that serve stdio, with this command's `--domains` and `--demo`.
pub(super) fn stdio_arguments(matches: &ArgMatches, default_domains: Option<&str>) -> Vec<String> {
    let mut arguments = vec!["stdio"];
    let domains = matches.get_one::<String>("domains").map(String::as_str);
    if let Some(domains) = domains.or(default_domains) {
        arguments.extend(["--domains", domains]);
    }
    if matches.get_flag("demo") {
        arguments.push("--demo");
    }
    arguments.into_iter().map(str::to_owned).collect()
}

/// A value as an environment variable holds it.
pub(super) fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}
