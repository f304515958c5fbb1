use std::sync::Arc;

#[cfg(feature = "cli")]
use futures_util::future::BoxFuture;
use toolrack_core::{
    Call, Caller, Definition, Domain, Extension, Finished, Icon, Next, Output, Provider, Spec,
    ToolError,
    internal::{
        AsyncObserver, DynProvider, Env, Implementation, KnownSettings, Middleware, ProvidedStates,
        SettingsSchema, ToolFilter, Variable, box_middleware, known_settings, linked_identity,
        schemas_of,
    },
    platform::{MaybeSend, assume_send},
    store::{IntoStore, Store},
};
use toolrack_schema::SchemaFn;

use super::{extensions, handle::Server};
use crate::settings;

/// Describes a server. It ends in [`start`](Self::start), or in one of the short forms
/// [`run_cli`](Self::run_cli), [`router`](Self::router) and [`test_client`](Self::test_client).
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     toolrack::Server::builder()
///         .name("shop", "1.2.0")
///         .observe(|call| async move { eprintln!("{}: {}", call.name(), call.outcome()) })
///         .run_main()
/// }
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder {
    name: Option<(String, String)>,
    icons: Vec<Icon>,
    pub(crate) settings: Env,
    /// Stands in for the process's.
    environment: Option<Env>,
    pub(crate) env_file: Env,
    pub(super) domains: Vec<String>,
    pub(super) demo: bool,
    pub(crate) check: bool,
    pub(super) local_only: bool,
    /// For a process that ends before anyone could ask for the rest.
    pub(crate) gives_whole_results: bool,
    pub(super) provided_states: ProvidedStates,
    pub(super) definitions: Vec<Definition>,
    pub(super) providers: Vec<Arc<dyn DynProvider>>,
    pub(super) filters: Vec<ToolFilter>,
    pub(super) middleware: Vec<Middleware>,
    pub(super) observers: Vec<AsyncObserver>,
    pub(super) extensions: Vec<Extension>,
    pub(crate) store: Option<Arc<dyn Store>>,
    pub(super) custom_metrics: Vec<extensions::RenderMetrics>,
    pub(super) base_path: String,
    pub(super) authenticators: Vec<Arc<dyn toolrack_core::internal::DynAuthenticator>>,
    /// How often `authenticate` has been called.
    pub(super) logins: usize,
    #[cfg(feature = "http")]
    pub(super) additions: super::handle::Additions,
    #[cfg(feature = "sign-in")]
    pub(super) sign_in: toolrack_extensions::sign_in::Setup,
    #[cfg(feature = "cli")]
    pub(crate) is_stdio_by_default: bool,
    #[cfg(feature = "cli")]
    pub(crate) commands: Vec<OwnCommand>,
    /// The words after the name of one of those.
    pub(crate) arguments: Vec<String>,
}

/// A command that the user has added to the command line.
#[cfg(feature = "cli")]
pub(crate) struct OwnCommand {
    pub name: String,
    pub about: String,
    pub run: Box<dyn FnOnce(Server) -> BoxFuture<'static, Result<(), ToolError>> + Send>,
}

impl Server {
    /// Starts to describe a server.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// Names the server to clients. The default is the package that calls `main!` or `link!`.
    pub fn name(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.name = Some((name.into(), version.into()));
        self
    }

    /// Gives the server an icon.
    pub fn icon(mut self, icon: Icon) -> Self {
        self.icons.push(icon);
        self
    }

    /// Sets one setting, ahead of the environment. A name that nothing reads stops startup.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let builder = toolrack::Server::builder().setting("MCP_MAX_DEPHT", "16");
    /// let error = builder.test_client().await.err().unwrap();
    /// assert!(error.problems().any(|problem| problem.contains("Did you mean MCP_MAX_DEPTH?")));
    /// # }
    /// ```
    pub fn setting(mut self, name: impl Into<String>, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.settings
            .set(name.into(), &value.as_ref().to_string_lossy());
        self
    }

    /// Reads nothing from the process's environment.
    pub fn without_environment(self) -> Self {
        self.environment([])
    }

    /// Reads these variables in place of the process's environment, for a host that has its own.
    /// Of two with one name, the later counts.
    ///
    /// ```
    /// let variables = [("MCP_READ_ONLY".to_owned(), "true".to_owned())];
    /// let builder = toolrack::Server::builder().environment(variables);
    /// ```
    pub fn environment(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let env = self.environment.insert(Env::default());
        for (name, value) in variables {
            env.set(name, &value);
        }
        self
    }

    /// Serves only these domains, as `--domains` does.
    pub fn domains(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.domains = names.into_iter().map(Into::into).collect();
        self
    }

    /// Lets domains use their bundled sample data, as `--demo` does.
    pub fn demo(mut self) -> Self {
        self.demo = true;
        self
    }

    /// Promises that only this machine can reach the server, so that it needs no authentication.
    /// It then refuses to listen on any address but loopback.
    pub fn local_only(mut self) -> Self {
        self.local_only = true;
        self
    }

    /// Gives a domain its state ready-made. It then reads no settings. A second state for one
    /// domain stops startup; [`mount`](Self::mount) serves a domain twice.
    ///
    /// ```
    /// # struct Shop { items: Vec<String> }
    /// # impl toolrack::Domain for Shop { const NAME: &str = "shop"; }
    /// let builder = toolrack::Server::builder().state(Shop { items: vec!["teapot".into()] });
    /// ```
    pub fn state<D: Domain>(mut self, state: D) -> Self {
        self.provided_states.insert(state);
        self
    }

    /// Serves a domain's tools, prompts and resources once more, with this state, as the domain
    /// `name`.
    ///
    /// If `Wiki` is mounted as `staging`, its tool `search` is also served as `staging_search`, at
    /// `/mcp` and at `/staging/mcp`. A scope `wiki:write` becomes `staging:write`, and a resource
    /// `wiki://{title}` becomes `staging://{title}`. In those calls, [`Ctx::state`](crate::Ctx::state)
    /// gives this state.
    ///
    /// ```standalone_crate
    /// use toolrack::{Server, prelude::*, serde_json::json};
    ///
    /// #[mcp_domain]
    /// struct Wiki {
    ///     url: &'static str,
    /// }
    ///
    /// /// Says where the wiki is.
    /// #[mcp_tool(domain = Wiki, read_only)]
    /// async fn get_url(wiki: &Wiki) -> &'static str {
    ///     wiki.url
    /// }
    ///
    /// # #[tokio::main] async fn main() {
    /// let builder = Server::builder()
    ///     .state(Wiki { url: "https://wiki.example" })
    ///     .mount("staging", Wiki { url: "https://staging.example" });
    ///
    /// let client = builder.test_client().await.unwrap();
    /// let url = client.call("staging_get_url", json!({})).await;
    /// assert_eq!(url.text(), "https://staging.example");
    /// # }
    /// ```
    pub fn mount<D: Domain>(mut self, name: impl Into<String>, state: D) -> Self {
        self.provided_states.mount(name.into(), state);
        self
    }

    /// Adds a [`Tool`](crate::Tool), a [`Prompt`](crate::Prompt) or a
    /// [`ResourceTemplate`](crate::ResourceTemplate) that was made at run time.
    pub fn tool(mut self, definition: Definition) -> Self {
        self.definitions.push(definition);
        self
    }

    /// Adds a source of tools, prompts and resources.
    pub fn provider(mut self, provider: impl Provider) -> Self {
        self.providers.push(Arc::new(provider));
        self
    }

    /// Adds an [`Extension`].
    pub fn extension(mut self, extension: Extension) -> Self {
        self.extensions.push(extension);
        self
    }

    /// Keeps tasks, idempotency keys and messages between replicas in a [`Store`] of your own.
    /// `MCP_STORE_URL` must then be unset.
    pub fn store(mut self, store: impl IntoStore) -> Self {
        self.store = Some(store.into_store());
        self
    }

    /// Hides each tool for which `shows` is false from that caller, who cannot call it either.
    ///
    /// ```
    /// let builder = toolrack::Server::builder()
    ///     .filter_tools(|spec, caller| spec.is_read_only() || !caller.is_anonymous());
    /// ```
    pub fn filter_tools(
        mut self,
        shows: impl Fn(&Spec, &Caller) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.filters.push(Arc::new(shows));
        self
    }

    /// Wraps every call, on every transport. The first one added is the outermost.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # use toolrack::{Call, Caller, Ctx, Next, Server, Tool, ToolError, serde_json::{Value, json}};
    /// # let tool = Tool::new("shop", "count_teapots", "Counts.").handler(|_: Ctx, _: Value| async { 12_u32 });
    /// let builder = Server::builder().tool(tool).middleware(|call: Call, next: Next| async move {
    ///     match call.ctx().caller().claim("plan").as_deref() {
    ///         Some("expired") => Err(ToolError::forbidden("Your plan has expired.")),
    ///         _ => next.run().await,
    ///     }
    /// });
    ///
    /// let client = builder.test_client().await.unwrap();
    /// let ada = client.as_caller(Caller::user("ada").with_claim("plan", "expired"));
    /// assert_eq!(ada.call("count_teapots", json!({})).await.error_code(), Some("FORBIDDEN"));
    /// # }
    /// ```
    pub fn middleware<F, Fut>(mut self, middleware: F) -> Self
    where
        F: Fn(Call, Next) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Output, ToolError>> + MaybeSend + 'static,
    {
        self.middleware.push(box_middleware(middleware));
        self
    }

    /// Is told of every call that ends and every request that is refused, once each.
    ///
    /// It runs on a task of its own, so it cannot delay or change a reply, and shutdown waits for it.
    ///
    /// ```
    /// let builder = toolrack::Server::builder().observe(|call| async move {
    ///     eprintln!("{:?} called {:?}: {}", call.caller().id(), call.name(), call.outcome());
    /// });
    /// ```
    pub fn observe<F, Fut>(mut self, observer: F) -> Self
    where
        F: Fn(Finished) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = ()> + MaybeSend + 'static,
    {
        self.observers
            .push(Box::new(move |call| Box::pin(assume_send(observer(call)))));
        self
    }

    /// Adds a command to [`run_cli`](Self::run_cli). It is given the started server, which serves
    /// nothing, and finds the words after its name in [`Server::arguments`].
    ///
    /// ```
    /// # use toolrack::{Server, ToolError};
    /// let builder = Server::builder().command("greet", "Greets: greet NAME", |server: Server| async move {
    ///     let [name] = server.arguments() else {
    ///         return Err(ToolError::bad_input("Write greet NAME."));
    ///     };
    ///     println!("Hello, {name}.");
    ///     Ok(())
    /// });
    /// ```
    #[cfg(feature = "cli")]
    pub fn command<F, Fut, E>(
        mut self,
        name: impl Into<String>,
        about: impl Into<String>,
        run: F,
    ) -> Self
    where
        F: FnOnce(Server) -> Fut + Send + 'static,
        Fut: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<ToolError>,
    {
        self.commands.push(OwnCommand {
            name: name.into(),
            about: about.into(),
            run: Box::new(|server| Box::pin(async { run(server).await.map_err(Into::into) })),
        });
        self
    }

    pub(crate) fn identity(&self) -> Implementation {
        let (name, version) = self.name.clone().unwrap_or_else(linked_identity);
        let icons = self.icons.clone();
        Implementation {
            name,
            version,
            icons,
        }
    }

    /// Toolrack's own and then the user's, each with the title of its settings.
    pub(super) fn all_extensions(&self) -> Vec<(&'static str, Extension)> {
        let mut all = extensions::built_in(!self.gives_whole_results);
        all.extend(self.extensions.iter().map(|it| (it.id(), it.clone())));
        all
    }

    /// Those that are set up only where HTTP is served.
    pub(super) fn http_extensions(&self) -> Vec<(&'static str, Extension)> {
        let all = extensions::for_http(&self.custom_metrics).into_iter();
        #[cfg(feature = "sign-in")]
        let all = all.chain([(
            "Sign-in",
            toolrack_extensions::sign_in::extension(self.sign_in.clone()),
        )]);
        all.collect()
    }

    /// The settings of the server itself and of its extensions, by title.
    pub(super) fn setting_sections(&self) -> Vec<(&'static str, Vec<SchemaFn>)> {
        let mut sections = settings::sections();
        for (title, extension) in [self.http_extensions(), self.all_extensions()].concat() {
            sections.push((title, schemas_of(&extension).collect()));
        }
        sections
    }

    pub(super) fn inventory(&self) -> KnownSettings {
        let sections = self.setting_sections().into_iter();
        let own = sections.flat_map(|(_, schemas)| schemas);
        let of_providers = self.providers.iter().filter_map(|it| it.settings());
        known_settings(own.chain(of_providers), &self.definitions)
    }

    /// All but those that have settings, of which none has a value.
    pub(super) fn providers_in_use(
        &self,
        env: &Env,
    ) -> impl Iterator<Item = &Arc<dyn DynProvider>> {
        let has_value = |it: &Variable| it.default.is_some() || env.get(&it.name).is_some();
        self.providers.iter().filter(move |provider| {
            let settings = provider.settings().map(SettingsSchema::new);
            settings.is_none_or(|schema| schema.variables.iter().any(has_value))
        })
    }

    pub(crate) fn env(&self) -> Env {
        let process = self.environment.clone().unwrap_or_else(Env::of_process);
        self.settings.clone().or(process).or(self.env_file.clone())
    }
}
