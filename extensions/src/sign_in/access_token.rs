//! Gives a tool its caller's own token for a service.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use toolrack_core::{
    Ctx, Secret, ToolError,
    platform::{Instant, sleep},
    store::Key,
};

use super::{
    connect::{Accounts, Proof},
    failure::Failure,
    issuer::{Issuer, PROVIDER_TOKEN_CLAIM},
    records::Stored,
    user_tokens::UserToken,
};

const MAX_QUESTIONS: usize = 3;
/// How long a call waits for a person who has agreed to open the page.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Adds [`access_token`](Self::access_token) to [`Ctx`].
pub trait AccessToken {
    /// The caller's own token for `service`: the provider that they signed in with, which is `github`,
    /// `google`, `entra` or `oidc`, or an account from `Builder::account`. It is refreshed when needed, and
    /// taken out of this call's errors.
    ///
    /// A caller who has not connected is asked to open a page, and **the function then runs again from the
    /// top**, as with [`Ctx::ask`]. So call this before you act, and outside [`Ctx::once`]. If the client
    /// cannot be asked, the error has the code `NOT_CONNECTED` and holds the link.
    fn access_token<'a>(&'a self, service: &'a str) -> BoxFuture<'a, Result<Secret, ToolError>>;

    /// As [`access_token`](Self::access_token), but it gives `None` where that would ask the caller to
    /// connect. So it also works after the call has ended.
    fn stored_access_token<'a>(
        &'a self,
        service: &'a str,
    ) -> BoxFuture<'a, Result<Option<Secret>, ToolError>>;
}

impl AccessToken for Ctx {
    fn access_token<'a>(&'a self, service: &'a str) -> BoxFuture<'a, Result<Secret, ToolError>> {
        Box::pin(async move {
            let accounts = self.extension::<Arc<Accounts>>();
            let accounts = accounts.ok_or_else(|| unknown_service(self, service))?;
            let key = accounts.key(self, service)?;
            let token = match accounts.stored(service, &key).await? {
                Some(token) => token,
                None => accounts.ask_to_connect(self, service, &key).await?,
            };
            self.redact(token.clone());
            Ok(token)
        })
    }

    fn stored_access_token<'a>(
        &'a self,
        service: &'a str,
    ) -> BoxFuture<'a, Result<Option<Secret>, ToolError>> {
        Box::pin(async move {
            let accounts = self.extension::<Arc<Accounts>>();
            let accounts = accounts.ok_or_else(|| unknown_service(self, service))?;
            let token = accounts
                .stored(service, &accounts.key(self, service)?)
                .await?;
            // A call that has ended has no error left to redact, and its list would only grow.
            if let Some(token) = token.clone().filter(|_| !self.is_cancelled()) {
                self.redact(token);
            }
            Ok(token)
        })
    }
}

impl Accounts {
    fn key(&self, ctx: &Ctx, service: &str) -> Result<Key, ToolError> {
        let caller = ctx.caller();
        if caller.is_impersonated() {
            return Err(ToolError::forbidden(format!(
                "This caller is impersonated, so it gets no {service} token."
            )));
        }
        let issuer = self.issuer.as_deref();
        let provider = issuer.and_then(Issuer::provider);
        let id = if provider.is_some_and(|provider| provider.name == service) {
            let is_ours = issuer.is_some_and(|issuer| issuer.has_issued(caller));
            caller.claim(PROVIDER_TOKEN_CLAIM).filter(|_| is_ours)
        } else if self.is_declared(service) {
            Some(UserToken::id(service, ""))
        } else {
            return Err(unknown_service(ctx, service));
        };
        let key = caller.owner().zip(id);
        let key = key.map(|(owner, id)| UserToken::key(owner, &id));
        key.ok_or_else(|| cannot_connect(service))
    }

    async fn stored(&self, service: &str, key: &Key) -> Result<Option<Secret>, ToolError> {
        let stored = async {
            let Some(upstream) = self.upstream(service).await? else {
                return Ok(None);
            };
            let token = self.user_tokens.current(key, upstream).await?;
            Ok(token
                .filter(|it| it.covers(&upstream.scopes))
                .map(|it| it.secret()))
        };
        stored.await.map_err(|failure: Failure| {
            ToolError::unavailable(format!("The {service} token cannot be had at the moment."))
                .with_source(failure.into_text())
        })
    }

    async fn ask_to_connect(
        &self,
        ctx: &Ctx,
        service: &str,
        key: &Key,
    ) -> Result<Secret, ToolError> {
        let caller = ctx.caller();
        let source = caller.id().and_then(|id| id.split_once(':'));
        let proof = if self.issuer.as_ref().is_some_and(|it| it.has_issued(caller)) {
            Proof::SignIn
        } else if matches!(source, Some(("key" | "oauth", _))) {
            return Err(cannot_connect(service));
        } else {
            Proof::Session
        };
        let not_connected = |advice: &str| {
            let message = format!("Your {service} account is not connected. {advice}");
            ToolError::new("NOT_CONNECTED", message)
        };
        let base_url = self.base_url(ctx.headers()).ok_or_else(|| {
            not_connected("Connecting needs a browser, so call this tool once over HTTP.")
        })?;
        let link = self.link(&base_url, proof, service, &key.owner);
        let questions = if ctx.can_ask_to_open() {
            MAX_QUESTIONS
        } else {
            0
        };
        let wait_until =
            Instant::now() + CONNECT_TIMEOUT.min((ctx.deadline() - Instant::now()) / 2);
        for number in 0..questions {
            let question = ctx.ask_to_open(&link);
            let question = question.message(format!("Connect your {service} account."));
            let answer = question.key(format!("connect-{service}-{number}")).await;
            if answer.accepted().is_none() {
                return Err(not_connected("You chose not to connect it."));
            }
            // The answer means only that the person has opened the page.
            while Instant::now() < wait_until {
                sleep(POLL_INTERVAL).await;
                if let Some(token) = self.stored(service, key).await? {
                    return Ok(token);
                }
            }
        }
        let error = not_connected(&format!("Open {link} in a browser to connect it."));
        let error =
            error.with_hint("Show the user this link, and call again when they have finished.");
        Err(error.with_details(serde_json::json!({ "url": link })))
    }
}

/// The name of the provider in `MCP_SIGN_IN`, in a process that serves no HTTP and so signs nobody in.
#[derive(Clone, Copy)]
pub(super) struct ProviderName(pub &'static str);

fn unknown_service(ctx: &Ctx, service: &str) -> ToolError {
    if ctx
        .extension::<ProviderName>()
        .is_some_and(|it| it.0 == service)
    {
        return cannot_connect(service);
    }
    ToolError::unavailable(format!(
        "This server is not set up to act as its users at {service}. It must be the provider in MCP_SIGN_IN, or be declared with `Builder::account`."
    ))
}

fn cannot_connect(service: &str) -> ToolError {
    ToolError::forbidden(format!(
        "This acts as you at {service}, which needs a caller who has signed in with a browser."
    ))
}
