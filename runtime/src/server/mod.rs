//! The public builder, and startup.

mod start;

use std::{collections::HashMap, sync::Arc};

use http::request::Parts;
pub(crate) use start::Mode;

use crate::{
    api::{Domain, Output, ToolError},
    call::{Call, Middleware, Next},
    entry::State,
    settings::{Env, StartupError},
    transport::http::{self as web, Login, LoginFn},
};

/// An MCP server for every linked domain. `toolrack::main!()` is
/// `Server::builder().run_cli().await`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Server;

impl Server {
    /// Starts to describe a server.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

/// Describes a server. It ends in [`router`](Self::router), [`run_cli`](Self::run_cli) or
/// [`test_client`](Self::test_client).
#[derive(Default)]
#[must_use]
pub struct Builder {
    identity: Option<(String, String)>,
    settings: Env,
    ignore_environment: bool,
    pub(crate) env_file: Env,
    domains: Vec<String>,
    demo: bool,
    ready_made: HashMap<&'static str, Arc<State>>,
    middleware: Vec<Middleware>,
    login: Option<LoginFn>,
    base_path: String,
    local_only: bool,
}

impl Builder {
    /// Names the server to clients. The default is the package that calls `main!` or `link!`.
    pub fn name(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.identity = Some((name.into(), version.into()));
        self
    }

    /// Sets one setting, ahead of the environment.
    pub fn setting(mut self, name: impl Into<String>, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.settings
            .set(name.into(), &value.as_ref().to_string_lossy());
        self
    }

    /// Reads nothing from the process's environment.
    pub fn without_environment(mut self) -> Self {
        self.ignore_environment = true;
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

    /// Gives a domain its state ready-made. It then reads no settings.
    pub fn state<D: Domain>(mut self, state: D) -> Self {
        self.ready_made.insert(D::NAME, Arc::new(state));
        self
    }

    /// Wraps every call, on every transport. The first one added is the outermost.
    pub fn middleware<F, Fut>(mut self, middleware: F) -> Self
    where
        F: Fn(Call, Next) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        self.middleware
            .push(Box::new(move |call, next| Box::pin(middleware(call, next))));
        self
    }

    /// Plugs in your app's own login: an async function from an HTTP request's head to its
    /// [`Caller`](crate::Caller). See [`Login`] for what it may return.
    pub fn authenticate<F, Fut>(mut self, login: F) -> Self
    where
        F: Fn(Parts) -> Fut + Send + Sync + 'static,
        Fut: Future<Output: Login> + Send + 'static,
    {
        self.login = Some(Box::new(move |head| {
            let login = login(head);
            Box::pin(async move { login.await.into_caller() })
        }));
        self
    }

    /// Puts every route under this path, such as `/ai`.
    pub fn base_path(mut self, path: impl Into<String>) -> Self {
        self.base_path = path.into();
        self
    }

    /// Promises that the app which holds the [`router`](Self::router) listens on loopback alone,
    /// so that it needs no authentication.
    pub fn local_only(mut self) -> Self {
        self.local_only = true;
        self
    }

    /// Starts the domains and returns their routes, to merge into your own axum app.
    ///
    /// It reads no `.env` and installs no logger. It cannot know where it listens, so it counts
    /// as exposed unless it is [`local_only`](Self::local_only).
    pub async fn router(self) -> Result<axum::Router, StartupError> {
        Ok(web::router(self.start(Mode::Embedded).await?.into_app()))
    }

    /// The server's name and version.
    pub(crate) fn identity(&self) -> (String, String) {
        self.identity
            .clone()
            .unwrap_or_else(crate::registry::linked_identity)
    }

    pub(crate) fn env(&self) -> Env {
        let process = if self.ignore_environment {
            Env::default()
        } else {
            Env::of_process()
        };
        self.settings.clone().or(process).or(self.env_file.clone())
    }
}
