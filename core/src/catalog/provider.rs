//! Where functions come from.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    definition::Definition, hooks::CatalogHooks, reserved::ReservedNames, spec::Primitive,
};
use crate::{
    api::{Domain, DomainStates, Notifier, Redactor, SchemaFn, ToolError},
    platform::{MaybeSend, assume_send, timeout},
    settings::{Env, SettingsSchema},
    util::catch_panic,
};

/// Supplies tools, prompts and resources. It is listed at startup, and again on each
/// [`refresh`](crate::Server::refresh).
///
/// ```
/// use toolrack::{Ctx, Listing, Provider, Server, Tool, ToolError, serde_json::Value};
///
/// struct Greetings;
///
/// impl Provider for Greetings {
///     async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
///         for (language, text) in [("french", "Bonjour"), ("german", "Guten Tag")] {
///             let tool = Tool::new("greetings", format!("get_{language}"), "Gives a greeting.");
///             listing.add(tool.read_only().handler(move |_: Ctx, _: Value| async move { text }));
///         }
///         Ok(())
///     }
/// }
///
/// let builder = Server::builder().provider(Greetings);
/// ```
pub trait Provider: Send + Sync + 'static {
    /// Adds all that it has now, within 30 seconds. An error stops the server at startup; on a
    /// refresh, the provider keeps its last good list.
    fn list(
        &self,
        listing: &mut Listing,
    ) -> impl Future<Output = Result<(), ToolError>> + MaybeSend;

    /// Names it in messages and in the contract file. The default is the name of its type.
    fn name(&self) -> &str {
        let path = std::any::type_name::<Self>();
        let path = path.split('<').next().unwrap_or(path);
        path.rsplit("::").next().unwrap_or(path)
    }

    /// Whether its list may differ from one time to the next. If not, it is listed once, and
    /// clients are not invited to listen for changes.
    fn changes(&self) -> bool {
        true
    }

    /// Whether it gives way to the other providers, as one should whose list somebody else writes.
    /// It is then listed after them, so that [`Listing::try_add`] knows what they have. A URI that
    /// fits resources of several domains goes to theirs, and then to the one that it declared first.
    fn is_listed_last(&self) -> bool {
        false
    }

    /// Its settings struct, as `Some(SchemaGenerator::subschema_for::<T>)`, with the rules of
    /// [`FromSettings::Settings`](crate::FromSettings::Settings). [`Listing::settings`] reads it.
    /// While none of these settings is set or has a default, the server runs without the provider.
    ///
    /// ```
    /// # use toolrack::{Listing, Provider, ToolError};
    /// use schemars::{JsonSchema, Schema, SchemaGenerator};
    ///
    /// #[derive(serde::Deserialize, JsonSchema)]
    /// struct Settings {
    ///     /// What clients are told about the reports.
    ///     reports_instructions: String,
    /// }
    ///
    /// struct Reports;
    ///
    /// impl Provider for Reports {
    ///     fn settings(&self) -> Option<fn(&mut SchemaGenerator) -> Schema> {
    ///         Some(SchemaGenerator::subschema_for::<Settings>)
    ///     }
    ///
    ///     async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
    ///         let settings: Settings = listing.settings()?;
    ///         listing.domain("reports", settings.reports_instructions);
    ///         Ok(())
    ///     }
    /// }
    /// ```
    fn settings(&self) -> Option<SchemaFn> {
        None
    }

    /// Closes what it holds, after the last call and within three seconds.
    fn stop(&self) -> impl Future<Output = ()> + MaybeSend {
        async {}
    }
}

/// A [`Provider`] with its type erased.
pub trait DynProvider: Send + Sync {
    fn list<'a>(&'a self, listing: &'a mut Listing) -> BoxFuture<'a, Result<(), ToolError>>;
    fn name(&self) -> &str;
    fn changes(&self) -> bool;
    fn is_listed_last(&self) -> bool;
    fn settings(&self) -> Option<SchemaFn>;
    fn stop(&self) -> BoxFuture<'_, ()>;
}

impl<P: Provider> DynProvider for P {
    fn list<'a>(&'a self, listing: &'a mut Listing) -> BoxFuture<'a, Result<(), ToolError>> {
        Box::pin(assume_send(Provider::list(self, listing)))
    }

    fn name(&self) -> &str {
        Provider::name(self)
    }

    fn changes(&self) -> bool {
        Provider::changes(self)
    }

    fn is_listed_last(&self) -> bool {
        Provider::is_listed_last(self)
    }

    fn settings(&self) -> Option<SchemaFn> {
        Provider::settings(self)
    }

    fn stop(&self) -> BoxFuture<'_, ()> {
        Box::pin(assume_send(Provider::stop(self)))
    }
}

pub const TIME_TO_STOP: Duration = Duration::from_secs(3);

pub async fn stop_provider(provider: &dyn DynProvider) {
    let stopped = catch_panic(async { provider.stop().await });
    if timeout(TIME_TO_STOP, stopped).await.is_err() {
        let provider = Some(provider.name()).filter(|name| !name.is_empty());
        tracing::warn!(target: "toolrack", provider, "a domain did not stop in time");
    }
}

/// What holds for every function of a server, whoever provides it.
pub struct ServerConfig {
    pub env: Env,
    pub states: Arc<DomainStates>,
    pub redactor: Redactor,
    /// The domains to serve, or none for all of them.
    pub selected: Vec<String>,
    pub public: Vec<String>,
    /// Whether callers can sign in, so that there may be others than the local user.
    pub has_authentication: bool,
    pub read_only: bool,
    pub hooks: CatalogHooks,
}

impl ServerConfig {
    pub fn serves(&self, domain: &str) -> bool {
        self.selected.is_empty() || is_among(&self.selected, domain)
    }

    pub fn is_public(&self, domain: &str) -> bool {
        is_among(&self.public, domain)
    }
}

fn is_among(names: &[String], domain: &str) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(domain))
}

/// What a [`Provider`] fills in, and what it may know of the server.
pub struct Listing {
    pub(crate) config: Arc<ServerConfig>,
    pub(super) notifier: Notifier,
    /// Each with its instructions.
    pub(super) domains: Vec<(String, String)>,
    pub(super) definitions: Vec<Definition>,
    /// The names of functions that are not served, which must be unique all the same.
    pub(crate) unserved: Vec<ReservedName>,
    pub(crate) problems: Vec<String>,
    pub(super) taken: ReservedNames,
}

/// A name, and for a resource a URI, that only one function may have.
pub struct ReservedName {
    pub primitive: Primitive,
    pub name: String,
    /// As written, and without the names of its variables.
    pub uri: Option<(String, String)>,
    pub source: String,
}

impl Listing {
    /// Adds a tool, a prompt or a resource.
    pub fn add(&mut self, definition: Definition) {
        self.definitions.push(definition);
    }

    /// The same, unless its name or URI is taken: by what this method has added before, or by
    /// another provider if this one [is listed last](Provider::is_listed_last). A URI that fits a
    /// template of another domain counts as taken.
    pub fn try_add(&mut self, definition: Definition) -> Result<(), String> {
        self.taken.take(&definition.spec)?;
        self.add(definition);
        Ok(())
    }

    /// Whether another provider has this domain, served or not. Only a provider that
    /// [is listed last](Provider::is_listed_last) is told.
    pub fn is_domain_taken(&self, domain: &str) -> bool {
        self.taken.has_domain(domain)
    }

    /// Declares a domain, with the instructions that its clients are given. Its route then exists
    /// even while it is empty.
    pub fn domain(&mut self, name: impl Into<String>, instructions: impl Into<String>) {
        self.domains.push((name.into(), instructions.into()));
    }

    /// Whether `--domains` lets this domain be served. What is added to another is left out, so
    /// asking only saves work.
    pub fn serves(&self, domain: &str) -> bool {
        self.config.serves(domain)
    }

    /// Whether `MCP_PUBLIC_DOMAINS` lets anonymous callers into this domain.
    pub fn is_public(&self, domain: &str) -> bool {
        self.config.is_public(domain)
    }

    /// Whether callers can sign in, with a key, a token or your own login. If not, each is the local
    /// user or anonymous, unless a test client poses as somebody else.
    pub fn has_authentication(&self) -> bool {
        self.config.has_authentication
    }

    /// A domain's struct. The error is [`absent`](ToolError::absent) if the domain is not served or
    /// is disabled, and under `list`, `lint`, `docs` and `contract`, which start no domain. Passed
    /// up with `?`, it leaves this provider out and stops nothing.
    pub fn state<D: Domain>(&self) -> Result<Arc<D>, ToolError> {
        self.config.states.find().map_err(ToolError::absent)
    }

    /// A setting, from the builder, the environment or `.env`.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.config.env.get(name)
    }

    /// A setting that names a file or a folder. If it comes from a `.env` file, a relative path
    /// starts at that file's folder, wherever the server was started.
    pub fn setting_path(&self, name: &str) -> Option<PathBuf> {
        self.config.env.path(name)
    }

    /// The struct that [`Provider::settings`] names, read from the settings and checked.
    pub fn settings<T: DeserializeOwned + JsonSchema>(&self) -> Result<T, ToolError> {
        let (fields, problems) = SettingsSchema::of::<T>().read(&self.config.env);
        match problems.is_empty() {
            true => Ok(serde_json::from_value(fields)?),
            false => Err(ToolError::bad_input(problems.join("; "))),
        }
    }

    /// Lets the provider say later that its list, or a resource, has changed.
    pub fn notifier(&self) -> Notifier {
        self.notifier.clone()
    }
}

/// What [`Builder::tool`](crate::Builder::tool) was given.
pub struct StaticProvider(pub Vec<Definition>);

impl Provider for StaticProvider {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        listing.definitions.extend_from_slice(&self.0);
        Ok(())
    }

    fn name(&self) -> &str {
        ""
    }

    fn changes(&self) -> bool {
        false
    }
}
