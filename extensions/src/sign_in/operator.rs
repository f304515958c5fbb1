//! What an operator can do: list grants, and sign somebody out.

use std::time::{Duration, SystemTime};

use toolrack_core::{ToolError, extension::ServerHandle, util::endpoint_path};

use super::{
    config::Setup,
    failure::Failure,
    grants::{Grant, Grants, Stage},
    records::Records,
    user_tokens::erase_tokens,
};
use crate::oauth::Resources;

/// One person's consent to one client.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GrantInfo {
    /// The caller's [owner](toolrack_core::Caller::owner).
    pub owner: String,
    /// Their login or address, as the provider gave it.
    pub name: Option<String>,
    /// What the client calls itself.
    pub client_name: String,
    /// Where its code was sent.
    pub redirect_uri: String,
    /// The endpoint's path, without the base path.
    pub endpoint: String,
    /// The scopes that its access tokens hold.
    pub scopes: Vec<String>,
    /// When the person signed in.
    pub created_at: SystemTime,
    /// When the client last got a token.
    pub refreshed_at: SystemTime,
}

/// It needs only the store and the key, so it also works in a process that serves nothing.
pub struct Operator {
    server: ServerHandle,
    accounts: Vec<String>,
    has_provider: bool,
}

impl Operator {
    /// `has_provider` says whether `MCP_SIGN_IN` is set.
    pub fn new(server: &ServerHandle, setup: &Setup, has_provider: bool) -> Self {
        Self {
            server: server.clone(),
            accounts: setup.accounts.iter().map(|it| it.name.clone()).collect(),
            has_provider,
        }
    }

    /// The callbacks to register, each after the name of whom to register it with.
    pub fn callback_urls(&self) -> Vec<(&str, String)> {
        let base = match Resources::new(&self.server) {
            Ok(resources) => resources.base_url(),
            Err(_) => format!("http://127.0.0.1:PORT{}", self.server.base_path()),
        };
        let provider = ("the identity provider", format!("{base}/oauth/callback"));
        let accounts = self.accounts.iter();
        let accounts = accounts.map(|name| (&**name, format!("{base}/oauth/callback/{name}")));
        (self
            .has_provider
            .then_some(provider)
            .into_iter()
            .chain(accounts))
        .collect()
    }

    fn open(&self) -> Result<Grants, Failure> {
        Ok(Grants::new(
            Records::new(&self.server).map_err(Failure::Refused)?,
        ))
    }

    /// All grants that are in force, by owner and then by age.
    pub async fn grants(&self) -> Result<Vec<GrantInfo>, ToolError> {
        let all = async { self.open()?.all().await };
        let mut all = all.await.map_err(to_error)?;
        all.retain(|grant| matches!(grant.stage, Stage::Active { .. }));
        let mut all: Vec<_> = all.into_iter().map(describe).collect();
        all.sort_by(|a, b| (&a.owner, a.created_at).cmp(&(&b.owner, b.created_at)));
        Ok(all)
    }

    /// Ends all of an owner's grants and erases their stored tokens. Returns whether there were any.
    pub async fn sign_out(&self, owner: &str) -> Result<bool, ToolError> {
        let sign_out = async {
            let grants = self.open()?;
            let ids = grants.ids_of(owner).await?;
            let ended = grants.end(owner, &ids).await?;
            Ok(ended + erase_tokens(&grants.records, owner).await? > 0)
        };
        sign_out.await.map_err(to_error)
    }
}

fn describe(grant: Grant) -> GrantInfo {
    let time = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
    GrantInfo {
        owner: grant.person.owner(),
        scopes: grant.person.scopes_within(&grant.terms.scopes),
        name: grant.person.name,
        client_name: grant.terms.client_name,
        redirect_uri: grant.terms.redirect_uri,
        endpoint: endpoint_path("", grant.terms.domain.as_deref()),
        created_at: time(grant.created_at),
        refreshed_at: time(grant.checked_at),
    }
}

fn to_error(failure: Failure) -> ToolError {
    ToolError::unavailable(failure.into_text())
}

/// One line, with tabs between its fields. Text that others chose is quoted.
impl std::fmt::Display for GrantInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}\t{:?}\t{:?} at {:?}\t{}\t[{}]\trefreshed {}",
            self.owner.replace(char::is_control, "\u{fffd}"),
            self.name.as_deref().unwrap_or_default(),
            self.client_name,
            self.redirect_uri,
            self.endpoint,
            self.scopes.join(" "),
            humantime::format_rfc3339_seconds(self.refreshed_at),
        )
    }
}
