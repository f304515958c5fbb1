//! Where functions come from.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    app::attach_page, definition::Definition, hooks::CatalogHooks, reserved::ReservedNames,
    spec::Spec,
};
use crate::{
    api::{Domain, DomainStates, Notifier, Redactor, SchemaFn, ToolError},
    platform::{MaybeSend, assume_send, timeout},
    settings::{Env, SettingsSchema},
    util::catch_panic,
};

/// Supplies tools, prompts and resources. It is listed at startup, and again on each
/// [`refresh`](crate::Notifier::refresh).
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

    /// Whether it yields to the other providers, as it should if a third party writes its list. It
    /// is then listed after them, so that [`Listing::try_add`] knows their names. A URI that
    /// matches resources of several domains goes to the other providers first, and then to the
    /// domain that this provider declared first.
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

    /// Says, for the command `check`, whether what stands behind a domain works. It is asked about
    /// every domain that is served, also those of other providers.
    fn check(&self, _domain: &str) -> impl Future<Output = Result<(), ToolError>> + MaybeSend {
        async { Ok(()) }
    }

    /// Its own metrics in Prometheus's text format, which `/metrics` adds to the server's. Each
    /// line ends in a newline.
    fn metrics(&self) -> String {
        String::new()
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
    fn check<'a>(&'a self, domain: &'a str) -> BoxFuture<'a, Result<(), ToolError>>;
    fn metrics(&self) -> String;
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

    fn check<'a>(&'a self, domain: &'a str) -> BoxFuture<'a, Result<(), ToolError>> {
        Box::pin(assume_send(Provider::check(self, domain)))
    }

    fn metrics(&self) -> String {
        Provider::metrics(self)
    }

    fn stop(&self) -> BoxFuture<'_, ()> {
        Box::pin(assume_send(Provider::stop(self)))
    }
}

/// How long a provider, or all domains together, may take to stop.
pub const STOP_TIMEOUT: Duration = Duration::from_secs(3);

pub async fn stop_provider(provider: &dyn DynProvider) {
    let stopped = catch_panic(async { provider.stop().await });
    if timeout(STOP_TIMEOUT, stopped).await.is_err() {
        let provider = Some(provider.name()).filter(|name| !name.is_empty());
        tracing::warn!(target: "toolrack", provider, "a domain did not stop in time");
    }
}

/// The settings that apply to every function of a server, whichever provider it comes from.
pub struct ServerConfig {
    pub env: Env,
    pub states: Arc<DomainStates>,
    pub redactor: Redactor,
    /// The domains to serve. An empty list means all of them.
    pub selected: Vec<String>,
    /// The domains that anonymous callers may use.
    pub public: Vec<String>,
    /// Whether callers can sign in, so that there may be others than the local user.
    pub has_authentication: bool,
    /// Whether the catalog is only described, as by `list`, and nothing in it will be called.
    pub is_describing: bool,
    pub read_only: bool,
    pub hooks: CatalogHooks,
}

impl ServerConfig {
    pub fn serves(&self, domain: &str) -> bool {
        is_selected(&self.selected, domain)
    }

    pub fn is_public(&self, domain: &str) -> bool {
        is_among(&self.public, domain)
    }
}

/// Whether `--domains` names the domain, or names none and so selects all.
pub fn is_selected(selected: &[String], domain: &str) -> bool {
    selected.is_empty() || is_among(selected, domain)
}

fn is_among(names: &[String], domain: &str) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(domain))
}

/// What a [`Provider`] fills in, and what it may know of the server.
pub struct Listing {
    pub(crate) config: Arc<ServerConfig>,
    pub(super) notifier: Notifier,
    /// The name and instructions of each declared domain.
    pub(super) domains: Vec<(String, String)>,
    pub(super) definitions: Vec<Definition>,
    pub(crate) problems: Vec<String>,
    /// Why the list lacks something that it should have.
    pub(super) incomplete: Vec<String>,
    /// The names that [`try_add`](Self::try_add) refuses.
    pub(super) taken: ReservedNames,
}

impl Listing {
    /// Adds a tool, a prompt or a resource.
    pub fn add(&mut self, mut definition: Definition) {
        let page = self.prepare(&mut definition);
        self.definitions
            .extend(page.into_iter().chain([definition]));
    }

    /// Adds a function unless its name or URI is taken: by what this method has added before, or by
    /// another provider if this one [is listed last](Provider::is_listed_last). A URI that fits a
    /// template of another domain counts as taken.
    pub fn try_add(&mut self, mut definition: Definition) -> Result<(), String> {
        self.taken.check(&definition.spec)?;
        if let Some(page) = self.prepare(&mut definition) {
            self.taken.try_insert(&page.spec)?;
            self.definitions.push(page);
        }
        self.taken.try_insert(&definition.spec)?;
        self.definitions.push(definition);
        Ok(())
    }

    /// Applies a function's `requires` and app options, and returns its app's page if it has one.
    fn prepare(&self, definition: &mut Definition) -> Option<Definition> {
        if definition.is_enabled()
            && let Err(why) = self.check_requires(&definition.spec)
        {
            definition.handler = Err(why);
        }
        attach_page(definition)
    }

    /// Says why the function is disabled, if a setting that it requires is not set.
    pub(crate) fn check_requires(&self, spec: &Spec) -> Result<(), String> {
        let mut unset = spec.notes.requires.clone();
        unset.retain(|name| self.setting(name).is_none());
        if unset.is_empty() {
            return Ok(());
        }
        Err(format!(
            "Set {} on the server to enable it.",
            unset.join(" and ")
        ))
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

    /// Whether `--domains` lets this domain be served. Functions of other domains are left out
    /// anyway, so checking this only saves work.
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

    /// Whether the list is for `list`, `lint`, `docs` or `contract`, which call nothing in it.
    pub fn is_describing(&self) -> bool {
        self.config.is_describing
    }

    /// Says why the list lacks something that it should have. `list`, `lint` and `docs` then show
    /// the rest and fail, and `contract` refuses to run. A server serves the rest.
    pub fn report_incomplete(&mut self, why: impl Into<String>) {
        self.incomplete
            .push(self.config.redactor.redact(why.into()));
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
        if problems.is_empty() {
            Ok(serde_json::from_value(fields)?)
        } else {
            Err(ToolError::bad_input(problems.join("; ")))
        }
    }

    /// Lets the provider say later that its list, or a resource, has changed.
    pub fn notifier(&self) -> Notifier {
        self.notifier.clone()
    }
}
