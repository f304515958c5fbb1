//! What a program says about signing in, and about the accounts that its tools use.

use std::{fmt, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use http::request::Parts;
use toolrack_core::{Caller, Secret, ToolError, extension::Claims, util::excerpt};

pub(super) type Decide<T> =
    Arc<dyn Fn(T) -> BoxFuture<'static, Result<Option<Caller>, ToolError>> + Send + Sync>;

fn boxed<T, F>(decide: impl Fn(T) -> F + Send + Sync + 'static) -> Decide<T>
where
    F: Future<Output = Result<Option<Caller>, ToolError>> + Send + 'static,
{
    Arc::new(move |input| decide(input).boxed())
}

/// How people sign in, for `Builder::sign_in`.
///
/// Each function returns `None` to refuse, and an error if it cannot tell. An error is logged, and
/// signs nobody out.
#[derive(Clone)]
#[must_use]
pub struct SignIn {
    pub(super) method: Method,
    pub(super) on_refresh: Option<Decide<Caller>>,
}

#[derive(Clone)]
pub(super) enum Method {
    Profile(Decide<Profile>),
    Login(Login),
}

#[derive(Clone)]
pub(super) struct Login {
    pub page: String,
    pub session: Decide<Parts>,
}

impl SignIn {
    /// People sign in with the provider in `MCP_SIGN_IN`, and `admit` takes the place of
    /// `MCP_SIGN_IN_ALLOW`. It runs at sign-in and at each refresh.
    pub fn with_profile<F>(admit: impl Fn(Profile) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Option<Caller>, ToolError>> + Send + 'static,
    {
        Self {
            method: Method::Profile(boxed(admit)),
            on_refresh: None,
        }
    }

    /// People sign in on your app's own `page`, which is a path or a URL. `session` says who a
    /// browser's request comes from. If nobody, the browser is sent to `page`, with the path to come
    /// back to in the query parameter `return_to`. It needs [`on_refresh`](Self::on_refresh) too.
    pub fn with_login<F>(
        page: impl Into<String>,
        session: impl Fn(Parts) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Option<Caller>, ToolError>> + Send + 'static,
    {
        let login = Login {
            page: page.into(),
            session: boxed(session),
        };
        Self {
            method: Method::Login(login),
            on_refresh: None,
        }
    }

    /// Looks a caller up again at each refresh, when there is no browser and so no session. Your own
    /// login needs it, so that a user who has left loses access.
    pub fn on_refresh<F>(mut self, look_up: impl Fn(Caller) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Option<Caller>, ToolError>> + Send + 'static,
    {
        self.on_refresh = Some(boxed(look_up));
        self
    }
}

/// What the provider says about a person.
#[derive(Clone)]
#[non_exhaustive]
pub struct Profile {
    /// The id that never changes: GitHub's number, Entra's `oid`, or else `sub`.
    pub id: String,
    /// The addresses that the provider vouches for, in lower case. Entra vouches for none.
    pub emails: Vec<String>,
    /// GitHub's `/user`, or the claims of the ID token and of UserInfo. Most of it is the person's
    /// own text, and proves nothing.
    pub claims: Claims,
    /// The person's token, to ask the provider more.
    pub access_token: Secret,
}

impl Profile {
    /// What a person would know this account by.
    pub(super) fn name(&self) -> Option<String> {
        let mut names = ["login", "email", "preferred_username"].into_iter();
        Some(excerpt(&names.find_map(|it| self.claims.text(it))?).to_owned())
    }
}

/// Names and addresses do not belong in a log.
impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut profile = f.debug_struct("Profile");
        profile.field("id", &self.id).finish_non_exhaustive()
    }
}

/// An OAuth service at which each caller connects an account of their own, for `Builder::account`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Account {
    pub(super) name: String,
    pub(super) authorization_url: String,
    pub(super) token_url: String,
    pub(super) client: Option<(String, Secret)>,
    pub(super) scopes: Vec<String>,
    pub(super) parameters: Vec<(String, String)>,
    pub(super) has_secret_in_body: bool,
}

impl Account {
    /// A service with these two endpoints. Tools ask for it by `name`, and its callback is
    /// `/oauth/callback/NAME`.
    pub fn new(
        name: impl Into<String>,
        authorization_url: impl Into<String>,
        token_url: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            authorization_url: authorization_url.into(),
            token_url: token_url.into(),
            client: None,
            scopes: Vec::new(),
            parameters: Vec::new(),
            has_secret_in_body: false,
        }
    }

    /// The app that you have registered with the service. It is required.
    pub fn client(mut self, id: impl Into<String>, secret: Secret) -> Self {
        self.client = Some((id.into(), secret));
        self
    }

    /// What to ask of the service. If you add a scope, each caller connects again.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Adds a parameter to the authorization request, such as Google's `access_type=offline`.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.parameters.push((name.into(), value.into()));
        self
    }

    /// Sends the client's secret in the request's body, for a service that does not take HTTP Basic.
    pub fn secret_in_body(mut self) -> Self {
        self.has_secret_in_body = true;
        self
    }
}

/// All that a builder has been given.
#[derive(Clone, Default)]
pub struct Setup {
    /// One for each call of `Builder::sign_in`.
    pub sign_ins: Vec<SignIn>,
    /// One for each call of `Builder::account`.
    pub accounts: Vec<Account>,
}
