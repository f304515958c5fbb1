//! All that these commands know of the server, gathered without starting it.

use clap::ArgMatches;
use toolrack_core::internal::{
    Env, GeneralSettings, LinkEntry, SettingsSchema, Variable, root_link,
};

use crate::{
    cli::output::{as_text, first_sentence},
    server::Manifest,
};

pub(super) struct Package<'a> {
    pub manifest: &'a Manifest,
    /// The server's name, in the characters that every client and file system accepts.
    pub name: String,
    /// What `Cargo.toml` says, if the binary has a `main!` or `link!`.
    pub cargo: Option<&'static LinkEntry>,
    pub description: String,
    /// What the served domains read. Descriptions are on one line, and a secret has no default.
    pub settings: Vec<Variable>,
    /// What every server reads, such as `RUST_LOG`.
    pub general_settings: Vec<Variable>,
    /// The environment and `.env` of this command, neither of which a client has.
    pub env: Env,
    /// The arguments that come before our own, such as `mcp` in `shop mcp stdio`.
    pub prefix: &'a [String],
}

impl<'a> Package<'a> {
    pub fn of(manifest: &'a Manifest, env: Env, prefix: &'a [String]) -> Self {
        let variables = manifest.domains.iter().flat_map(|d| d.variables());
        let mut declared: Vec<_> = variables.cloned().collect();
        for tool in manifest.tools() {
            let keys = tool.notes.requires.iter();
            declared.extend(keys.map(|key| required_by(tool.name(), key)));
        }
        let mut settings: Vec<Variable> = Vec::new();
        for mut setting in declared {
            setting.description = setting.description.replace('\n', " ");
            setting.default.take_if(|_| setting.secret);
            match settings.iter_mut().find(|first| first.name == setting.name) {
                Some(first) => first.required |= setting.required,
                None => settings.push(setting),
            }
        }

        let cargo = root_link();
        let description = match (cargo, &manifest.domains[..]) {
            (Some(cargo), _) if !cargo.description.is_empty() => cargo.description.to_owned(),
            (_, [only]) if !only.instructions.is_empty() => first_sentence(&only.instructions),
            _ => format!("The {} MCP server.", manifest.identity.name),
        };

        Self {
            name: manifest.identity.name.replace(|c| !is_name_char(c), "-"),
            manifest,
            cargo,
            description,
            settings,
            general_settings: SettingsSchema::of::<GeneralSettings>().variables,
            env,
            prefix,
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
        self.stdio_arguments(&selection(matches, self.env.get("MCP_DOMAINS")))
    }

    /// The arguments that serve stdio with these options.
    pub fn stdio_arguments(&self, options: &[String]) -> Vec<String> {
        [self.prefix, &["stdio".to_owned()], options].concat()
    }
}

/// A setting that a tool `requires`. Its type is unknown and it is usually a key, so it counts as
/// secret.
fn required_by(tool: &str, name: &str) -> Variable {
    let mut setting = Variable::default();
    setting.name = name.to_owned();
    setting.description = format!("Turns on `{tool}`.");
    setting.secret = true;
    setting
}

/// `string`, `number` or `boolean`, as both a bundle and the registry call them.
pub(super) fn kind(setting: &Variable) -> &'static str {
    match setting.schema["type"].as_str() {
        Some("integer" | "number") => "number",
        // A checkbox cannot be left unset, so a boolean without a default is offered as text.
        Some("boolean") if setting.default.is_some() => "boolean",
        _ => "string",
    }
}

pub(super) fn choices(setting: &Variable) -> Vec<String> {
    match setting.schema["enum"].as_array() {
        Some(choices) => choices.iter().map(as_text).collect(),
        None if setting.schema["type"] == "boolean" && setting.default.is_none() => {
            vec!["true".to_owned(), "false".to_owned()]
        }
        None => Vec::new(),
    }
}

/// This command's `--domains` and `--demo`.
pub(super) fn selection(matches: &ArgMatches, default_domains: Option<&str>) -> Vec<String> {
    let mut arguments = Vec::new();
    let domains = matches.get_one::<String>("domains").map(String::as_str);
    if let Some(domains) = domains.or(default_domains) {
        arguments.extend(["--domains", domains]);
    }
    if matches.get_flag("demo") {
        arguments.push("--demo");
    }
    arguments.into_iter().map(str::to_owned).collect()
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}
