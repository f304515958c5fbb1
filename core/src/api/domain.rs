//! Domains, and how one is built at startup.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    error::Error,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Redactor, ToolError};
use crate::{platform::MaybeSend, util::lock};

/// A group of tools on one route. `#[mcp_domain]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a domain",
    label = "not a domain",
    note = "put `#[mcp_domain]` on the struct `{Self}`",
    note = "if the domain is another struct, name that one: `domain = YourStruct`, without quotes, or `impl YourStruct`"
)]
pub trait Domain: Any + Send + Sync {
    /// The domain's name, and the first segment of its route, unless its crate is given a prefix.
    const NAME: &'static str;

    #[doc(hidden)]
    const DOMAIN_ID: DomainId = DomainId::of::<Self>(Self::NAME);
}

/// Identifies a domain. Its name alone does not, since two crates may use one under different
/// prefixes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DomainId {
    pub(crate) name: &'static str,
    pub(crate) type_id: TypeId,
}

impl DomainId {
    /// It does not ask for `D: Domain`, so that a struct which cannot be one gets a single error.
    pub const fn of<D: ?Sized + 'static>(name: &'static str) -> Self {
        let type_id = TypeId::of::<D>();
        Self { name, type_id }
    }
}

/// Builds a domain's state, once, from its settings.
///
/// ```standalone_crate
/// use toolrack::{Server, prelude::*};
///
/// #[mcp_domain]
/// struct Weather {
///     key: Secret,
/// }
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Settings {
///     /// The key of the forecast service.
///     weather_api_key: Secret,
/// }
///
/// impl FromSettings for Weather {
///     type Settings = Settings;
///
///     async fn start(settings: Settings, _: &Startup) -> Result<Self, StartError> {
///         Ok(Self { key: settings.weather_api_key })
///     }
/// }
///
/// # #[tokio::main] async fn main() {
/// let builder = Server::builder().setting("WEATHER_API_KEY", "a-made-up-key");
/// let client = builder.test_client().await.unwrap();
/// assert_eq!(client.server().state::<Weather>().key.expose(), "a-made-up-key");
/// # }
/// ```
pub trait FromSettings: Sized {
    /// A struct with one field for each environment variable: `api_key` reads `API_KEY`. Its doc
    /// comments, defaults and bounds are documented and enforced. `()` reads nothing.
    type Settings: DeserializeOwned + JsonSchema + Send;

    /// Builds the state.
    fn start(
        settings: Self::Settings,
        startup: &Startup,
    ) -> impl Future<Output = Result<Self, StartError>> + MaybeSend;

    /// Tries the domain's store, for the `check` command.
    fn check(&self) -> impl Future<Output = Result<(), ToolError>> + MaybeSend {
        async { Ok(()) }
    }

    /// Closes what the state holds, after the last call. All domains together get three seconds.
    fn stop(&self) -> impl Future<Output = ()> + MaybeSend {
        async {}
    }
}

/// What a domain may know about the server that is starting it.
pub struct Startup {
    demo: bool,
    check: bool,
    exposed: bool,
    redactor: Redactor,
    settings_file: Option<PathBuf>,
    shared: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Startup {
    #[doc(hidden)]
    pub fn new(
        demo: bool,
        check: bool,
        exposed: bool,
        redactor: Redactor,
        settings_file: Option<&Path>,
    ) -> Self {
        Self {
            demo,
            check,
            exposed,
            redactor,
            settings_file: settings_file.map(Path::to_owned),
            shared: Mutex::default(),
        }
    }

    /// Whether `--demo` asked for bundled sample data.
    pub fn is_demo(&self) -> bool {
        self.demo
    }

    /// Whether this start is for the `check` command, which should create and migrate nothing.
    pub fn is_check(&self) -> bool {
        self.check
    }

    /// Whether other machines can reach this server.
    pub fn is_exposed(&self) -> bool {
        self.exposed
    }

    /// Takes the server's secrets out of text, those of other domains too. Errors pass through it
    /// anyway; use it on text that you put in a result or send to another service.
    pub fn redactor(&self) -> Redactor {
        self.redactor.clone()
    }

    /// The `.env` file that the settings came from, with every link resolved. A tool that reads
    /// files should refuse this one.
    pub fn settings_file(&self) -> Option<&Path> {
        self.settings_file.as_deref()
    }

    /// The one `T` that all domains share, such as a pool. The first domain to ask builds it.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use toolrack::{StartError, Startup};
    /// # struct Pool;
    /// # async fn connect(_: &str) -> std::io::Result<Pool> { Ok(Pool) }
    /// async fn pool(startup: &Startup, url: &str) -> Result<Arc<Pool>, StartError> {
    ///     startup.shared(async { Ok(connect(url).await?) }).await
    /// }
    /// ```
    pub async fn shared<T: Send + Sync + 'static>(
        &self,
        build: impl Future<Output = Result<T, StartError>>,
    ) -> Result<Arc<T>, StartError> {
        // Domains start one after another, so two cannot build at once.
        let built = lock(&self.shared).get(&TypeId::of::<T>()).cloned();
        if let Some(built) = built {
            return Ok(built.downcast().expect("stored under its own type"));
        }
        let built = Arc::new(build.await?);
        lock(&self.shared).insert(TypeId::of::<T>(), built.clone());
        Ok(built)
    }
}

/// Why a domain did not start. The operator reads it, so keep secrets out.
///
/// ```
/// use toolrack::StartError;
///
/// fn read_catalog(path: Option<&str>) -> Result<String, StartError> {
///     // Without the setting, the server starts and this domain is off.
///     let path = path.ok_or_else(|| StartError::disabled("Set CATALOG_FILE."))?;
///     // A file that cannot be read stops the server.
///     Ok(std::fs::read_to_string(path)?)
/// }
/// ```
#[derive(Debug)]
pub struct StartError(pub(crate) StartFailure);

/// Whether a failed start stops the server or only disables the domain, with the reason.
#[derive(Debug)]
pub enum StartFailure {
    Fatal(String),
    Disabled(String),
}

impl StartError {
    /// Stops the server, with this among the reasons that it prints.
    pub fn new(problem: impl Into<String>) -> Self {
        Self(StartFailure::Fatal(problem.into()))
    }

    /// Lets the server start with this domain's tools disabled. Callers read `reason`, so say
    /// what to set.
    pub fn disabled(reason: impl Into<String>) -> Self {
        Self(StartFailure::Disabled(reason.into()))
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for StartError {
    fn from(error: E) -> Self {
        Self::new(format!("{:#}", anyhow::Error::from_boxed(error.into())))
    }
}
