//! Reads the keys of one entry. No message quotes a value, which may be a secret.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde_json::{Map, Value, json};
use toolrack::Redactor;

use super::{
    entry::{
        Api, CALLER_KEY_PLACEHOLDER, CALLER_TOKEN_PLACEHOLDER, Document, Entry, McpServer, Program,
        SessionLimits, Source,
    },
    environment,
    keys::{self, ENABLED, EXCLUDE, INCLUDE, URL, get},
    secrets::Secrets,
    variables::{Variables, with_home},
};
use crate::status::Status;

const DEFAULT_MAX_PROCESSES: u32 = 64;
const DEFAULT_MAX_HTTP_SESSIONS: u32 = 1000;
const DEFAULT_IDLE_TIMEOUT_SECS: u32 = 30 * 60;

/// The keys, besides those of [`URL`], whose values reach the upstream.
const KEYS_SENT_UPSTREAM: [&str; 5] = ["args", "arguments", "env", "headers", "openapi"];

pub(super) struct EntryReader<'a> {
    pub keys: &'a Map<String, Value>,
    variables: Variables<'a>,
    /// Where the upstream's relative paths start.
    folder: PathBuf,
    pub secrets: Secrets,
    uses_caller_key: bool,
    /// What the entry depends on besides its keys: each text as it was filled in, and the version of
    /// each file.
    inputs: Vec<String>,
    problems: Vec<String>,
}

impl<'a> EntryReader<'a> {
    pub fn new(keys: &'a Map<String, Value>, variables: Variables<'a>) -> Self {
        Self {
            keys,
            folder: variables.folder.to_owned(),
            variables,
            secrets: Secrets::default(),
            uses_caller_key: false,
            inputs: Vec::new(),
            problems: Vec::new(),
        }
    }

    /// `None` for an entry that is not to be served.
    pub fn entry(mut self, domain: &str) -> Result<Option<Entry>, Vec<String>> {
        if self.flag("disabled") == Some(true)
            || ENABLED.iter().any(|key| self.flag(key) == Some(false))
        {
            return Ok(None);
        }
        let kind = self.text("type").unwrap_or_default().to_lowercase();
        if matches!(&*kind, "sse" | "ws") {
            let reason = "only stdio and streamable HTTP are supported";
            tracing::warn!(domain, kind, reason, "skipped");
            return Ok(None);
        }
        self.check_keys(domain);
        let source = self.source();
        let include = self.patterns(&INCLUDE);
        let exclude = self.patterns(&EXCLUDE);
        let has_prefix = self.flag("prefix").unwrap_or(true);
        let trusts_annotations = self.flag("trust_annotations").unwrap_or(false);
        let scopes = self.scopes(domain);
        let timeout = self.timeout();
        let tools = self.tool_overrides();
        self.refuse_short_credentials();
        let sessions = source.as_ref().and_then(|source| self.sessions(source));
        let (contract, lists_from_contract) = self.contract(sessions.is_some());
        let Some(source) = source.filter(|_| self.problems.is_empty()) else {
            return Err(self.problems);
        };
        // An upstream would quote a value with the caller's key filled in, so the parts around the
        // placeholder are redacted separately.
        let parts = (self.secrets.values.iter()).flat_map(|it| it.split(CALLER_KEY_PLACEHOLDER));
        let secrets = Redactor::default().with(parts);
        let used: BTreeMap<_, _> = self.variables.used.iter().cloned().collect();
        Ok(Some(Entry {
            fingerprint: json!([self.keys, self.inputs, used]),
            status: Status::default(),
            tools,
            contract,
            lists_from_contract,
            domain: domain.to_owned(),
            source,
            has_prefix,
            include,
            exclude: exclude.unwrap_or_default(),
            scopes,
            trusts_annotations,
            timeout,
            sessions,
            uses_caller_key: self.uses_caller_key,
            token_services: self.variables.token_services.clone(),
            log_redactor: secrets.with(self.variables.used.iter().map(|(_, value)| value)),
            secrets,
        }))
    }

    fn check_keys(&mut self, domain: &str) {
        for (key, why) in keys::check(self.keys, domain) {
            self.refuse::<()>(key, &why);
        }
        if self.flag("read_only") == Some(true) {
            let why = "is not supported. Name the tools in `include`, or set MCP_READ_ONLY for \
                the whole server";
            self.refuse::<()>("read_only", why);
        }
        // Joining the lists would let each serve what the other leaves out.
        let mut lists = INCLUDE
            .iter()
            .filter(|key| list_of(self.keys, key).is_some());
        if let (Some(first), Some(second)) = (lists.next(), lists.next()) {
            self.refuse::<()>(second, &format!("means the same as `{first}`. Keep one"));
        }
    }

    fn refuse_short_credentials(&mut self) {
        if self.flag("allow_short_credentials") == Some(true) {
            return;
        }
        for what in &self.secrets.too_short {
            self.problems.push(format!(
                "{what} holds a credential of under eight bytes, which cannot be hidden if the \
                 upstream quotes it. Use a longer one, or, if callers may see it, set \
                 `allow_short_credentials`"
            ));
        }
    }

    fn source(&mut self) -> Option<Source> {
        let has = |key: &str| get(self.keys, key).is_some();
        let url_key = URL.into_iter().find(|key| has(key));
        match (has("openapi"), has("command"), url_key) {
            (false, ..) if get(self.keys, "files").is_some_and(|it| *it == true) => {
                self.refuse("files", "is only for an entry with `openapi`")
            }
            (true, false, _) => {
                let api = Api {
                    url: url_key.and_then(|key| self.url(key)),
                    headers: self.headers(),
                    allows_slashes: self.flag("allow_slashes").unwrap_or(false),
                    uses_files: self.flag("files").unwrap_or(false),
                };
                let place = self.text("openapi")?;
                let document = if place.contains("://") {
                    Document::Url(self.url("openapi")?)
                } else {
                    let path = self.folder.join(with_home(place));
                    self.inputs
                        .push(format!("{:?}", self.variables.files.add(&path)));
                    Document::File(path)
                };
                Some(Source::OpenApi(document, api))
            }
            (false, true, None) => Some(Source::Mcp(McpServer::Stdio(self.program()?))),
            (false, false, Some(key)) => {
                let headers = self.headers();
                Some(Source::Mcp(McpServer::Http(self.url(key)?, headers)))
            }
            (false, false, None) => {
                self.refuse("command", "is missing, as are `url` and `openapi`")
            }
            _ => self.refuse("command", "cannot be used with `url` or `openapi`"),
        }
    }

    fn program(&mut self) -> Option<Program> {
        let cwd = self.text("cwd").unwrap_or_default();
        self.folder = self.folder.join(with_home(cwd));
        let mut args = self.list("args").unwrap_or_default();
        // Other clients pass `~` on, as a command for `ssh` or `docker` needs.
        if self.variables.is_editor_config {
            args = args.into_iter().map(with_home).collect();
        }
        let env = self.environment();
        for (flag, value) in args.iter().zip(args.iter().skip(1)) {
            // After a switch such as `--no-auth` comes an argument of its own.
            if flag.starts_with("--") && !flag.starts_with("--no-") && !is_flag(value) {
                self.secrets.record(flag, value);
            }
        }
        for (flag, value) in args.iter().filter_map(|arg| arg.split_once('=')) {
            self.secrets.record(flag, value);
        }
        let command = with_home(self.text("command")?);
        Some(Program {
            command: if command.contains(['/', '\\']) {
                self.folder.join(command)
            } else {
                command.into()
            },
            args,
            env,
            folder: self.folder.clone(),
        })
    }

    /// The child's variables. `env` overrides `envFile`, and both override the server's network
    /// settings.
    fn environment(&mut self) -> Vec<(String, String)> {
        // With a null, `env` names a variable that is to stay unset.
        let named = get(self.keys, "env").and_then(Value::as_object);
        let named: Vec<_> = named.into_iter().flat_map(Map::keys).collect();
        let mut env = self.env_file().unwrap_or_default();
        env.retain(|(name, _)| !named.contains(&name));
        for (name, value) in &env {
            self.secrets.record(name, value);
            self.secrets.record_sent(name, value, value, &self.folder);
        }
        self.variables.used.extend_from_slice(&env);

        let mut network = environment::network(self.variables.listing);
        // Programs differ in which letter case they prefer, so the entry's choice replaces both.
        network.retain(|(name, _)| {
            let mut chosen = named
                .iter()
                .copied()
                .chain(env.iter().map(|(name, _)| name));
            !chosen.any(|chosen| chosen.eq_ignore_ascii_case(name))
        });
        for (_, value) in &network {
            self.secrets.record_proxy(value);
        }
        [network, env, self.pairs("env")].concat()
    }

    fn env_file(&mut self) -> Option<Vec<(String, String)>> {
        let path = self.variables.folder.join(with_home(self.text("envFile")?));
        self.variables.files.add(&path);
        match environment::read(&path) {
            Ok(variables) => Some(variables),
            Err(why) => self.refuse("envFile", &format!("names {}: {why}", path.display())),
        }
    }

    fn url(&mut self, key: &str) -> Option<Url> {
        let url = Url::parse(&self.text(key)?).ok();
        let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return self.refuse(key, "must be a URL that starts with http:// or https://");
        };
        self.secrets.record_url(&url);
        Some(url)
    }

    fn headers(&mut self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in self.pairs("headers") {
            match (
                name.trim().parse::<HeaderName>(),
                value.trim().parse::<HeaderValue>(),
            ) {
                (Ok(name), Ok(mut value)) => {
                    value.set_sensitive(true);
                    headers.insert(name, value);
                }
                _ => _ = self.refuse::<()>("headers", "has one that HTTP does not allow"),
            }
        }
        headers
    }

    fn patterns(&mut self, keys: &[&str]) -> Option<Vec<String>> {
        let lists = keys
            .iter()
            .filter_map(|key| match list_of(self.keys, key)? {
                Value::Array(items) if !items.iter().any(Value::is_object) => self.list(key),
                Value::String(_) => self.list(key),
                _ => self.refuse(key, "must be a list of names"),
            });
        let lists: Vec<_> = lists.collect();
        (!lists.is_empty()).then(|| lists.concat())
    }

    fn scopes(&mut self, domain: &str) -> Option<(String, String)> {
        match get(self.keys, "scope") {
            None => Some((format!("{domain}:read"), format!("{domain}:write"))),
            Some(Value::Bool(false)) => None,
            Some(Value::String(_)) => match self.text("scope")?.trim() {
                scope if scope.is_empty() || scope.contains([' ', '"', '\\']) => {
                    self.refuse("scope", "must be one scope, without spaces")
                }
                scope => Some((scope.to_owned(), scope.to_owned())),
            },
            Some(_) => self.refuse("scope", "must be a scope, or false for none"),
        }
    }

    fn timeout(&mut self) -> Duration {
        let seconds = match self
            .text("timeout_secs")
            .map(|text| text.trim().parse::<f64>())
        {
            None => None,
            Some(Ok(seconds)) if seconds > 0.0 && seconds <= 86_400.0 => Some(seconds),
            Some(_) => self.refuse("timeout_secs", "must be above 0 and at most 86400"),
        };
        Duration::from_secs_f64(seconds.unwrap_or(60.0))
    }

    fn sessions(&mut self, source: &Source) -> Option<SessionLimits> {
        let default_max = match source {
            Source::Mcp(McpServer::Stdio(_)) => DEFAULT_MAX_PROCESSES,
            Source::Mcp(McpServer::Http(..)) => DEFAULT_MAX_HTTP_SESSIONS,

            Source::OpenApi(..) => return None,
        };
        let max = self.positive("max_sessions").unwrap_or(default_max);
        let idle_secs = (self.positive("idle_timeout_secs")).unwrap_or(DEFAULT_IDLE_TIMEOUT_SECS);
        let idle_timeout = Duration::from_secs(idle_secs.into());
        match self.flag("shared") {
            Some(true) if self.uses_caller_key => {
                self.refuse("shared", "cannot be used with `${caller.key}`")
            }
            Some(true) if !self.variables.token_services.is_empty() => {
                self.refuse("shared", "cannot be used with `${caller.token}`")
            }
            Some(true) => None,
            _ => Some(SessionLimits { max, idle_timeout }),
        }
    }

    /// The contract file, and whether the entry's lists come from it.
    fn contract(&mut self, has_sessions: bool) -> (Option<PathBuf>, bool) {
        let path = self
            .text("contract")
            .map(|path| self.variables.folder.join(with_home(path)));
        let version = path.as_ref().map(|path| self.variables.files.add(path));
        let is_source = self.flag("list_from_contract").unwrap_or(false);
        if is_source {
            self.inputs.push(format!("{version:?}"));
            if path.is_none() || !has_sessions {
                let why = "needs a `contract`, and an MCP server that is not `shared`";
                self.refuse::<()>("list_from_contract", why);
            }
        }
        (path, is_source)
    }

    fn positive(&mut self, key: &str) -> Option<u32> {
        let number = self.text(key)?.trim().parse().ok();
        (number.filter(|number| (1..=1_000_000).contains(number)))
            .or_else(|| self.refuse(key, "must be a whole number from 1 to 1000000"))
    }

    fn flag(&mut self, key: &str) -> Option<bool> {
        let flag = self.text(key)?.trim().to_lowercase().parse().ok();
        flag.or_else(|| self.refuse(key, "must be true or false"))
    }

    fn text(&mut self, key: &str) -> Option<String> {
        self.scalar(key, get(self.keys, key)?)
    }

    fn list(&mut self, key: &str) -> Option<Vec<String>> {
        let items = match get(self.keys, key)? {
            Value::Array(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        };
        Some(items.iter().filter_map(|it| self.scalar(key, it)).collect())
    }

    fn pairs(&mut self, key: &str) -> Vec<(String, String)> {
        let pairs = match get(self.keys, key) {
            None => None,
            Some(Value::Object(pairs)) => Some(pairs),
            Some(_) => self.refuse(key, "must be an object of names and values"),
        };
        let set = pairs.into_iter().flatten().filter(|(_, it)| !it.is_null());
        let filled = set.filter_map(|(name, value)| {
            let value = self.scalar(key, value)?;
            self.secrets.record(name, &value);
            Some((name.clone(), value))
        });
        filled.collect()
    }

    pub fn scalar(&mut self, key: &str, value: &Value) -> Option<String> {
        match value {
            Value::String(text) => self.filled_in(key, text),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => self.refuse(key, "has a list, an object or null where text belongs"),
        }
    }

    pub fn filled_in(&mut self, key: &str, text: &str) -> Option<String> {
        let known = self.variables.used.len();
        let text = match self.variables.fill_in(text) {
            Ok(text) => text,
            Err(why) => return self.refuse(key, &why),
        };
        self.inputs.push(text.clone());
        let is_sent = KEYS_SENT_UPSTREAM.contains(&key) || URL.contains(&key);
        if is_sent {
            self.secrets.record_url_password(&text);
        }
        if text.contains(CALLER_TOKEN_PLACEHOLDER) && !matches!(key, "env" | "headers") {
            let why = "cannot hold `${caller.token}`, which goes only in `headers` or `env`";
            return self.refuse(key, why);
        }
        if text.contains(CALLER_KEY_PLACEHOLDER) {
            self.uses_caller_key = true;
            if !is_sent {
                return self.refuse(key, "cannot hold `${caller.key}`");
            }
            if get(self.keys, "openapi").is_some() && !matches!(key, "headers" | "arguments") {
                let why = "cannot hold `${caller.key}`, which an API gets only in `headers`";
                return self.refuse(key, why);
            }
        }
        for (name, value) in &self.variables.used[known..] {
            self.secrets.record(name, value);
            if is_sent {
                self.secrets.record_sent(name, value, &text, &self.folder);
            }
        }
        Some(text)
    }

    pub fn refuse<T>(&mut self, key: &str, why: &str) -> Option<T> {
        self.problems
            .push(format!("`{}` {why}", key.escape_debug()));
        None
    }
}

/// The value of a key that lists names. An object as `tools` is no such list.
fn list_of<'a>(keys: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    get(keys, key).filter(|value| key != "tools" || !value.is_object())
}

/// Whether an argument looks like `-v` or `--verbose`. A longer one with a single `-` may be a
/// random token.
fn is_flag(argument: &str) -> bool {
    argument.starts_with("--") || (argument.starts_with('-') && argument.len() == 2)
}
