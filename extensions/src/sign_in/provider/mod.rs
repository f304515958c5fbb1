//! The identity provider that `MCP_SIGN_IN` names: what to ask of it, and whom it says somebody is.

mod github;
mod oidc;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::sync::OnceCell;
use toolrack_core::{Caller, Secret, extension::is_scope, platform::Instant, util::lock};
use url::Url;

use self::{
    github::GitHub,
    oidc::{Flavor, Metadata, Oidc},
};
use super::{
    config::{Account, Profile},
    failure::Failure,
    rules::{self, Condition, Rule},
    settings::SignInSettings,
    upstream::{Http, Upstream},
};
use crate::oauth::is_secure;

const GITHUB: &str = "https://github.com";
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

enum Kind {
    GitHub(GitHub),
    Oidc(Oidc),
}

pub(super) struct Provider {
    /// The name that tools ask for its tokens by, and the start of a caller's id.
    pub name: &'static str,
    /// What comes between the name and a person's id. An id is unique only at its issuer, and whoever
    /// has the same one at another must not inherit anything.
    id_prefix: String,
    /// `MCP_SIGN_IN_SCOPES`.
    tool_scopes: Vec<String>,
    kind: Kind,
    /// There are none if the program decides who is admitted.
    rules: Vec<Rule>,
    client: (String, Secret),
    http: Http,
    discovered: OnceCell<Discovered>,
    /// How discovery last failed, and when.
    failed: Mutex<Option<(Failure, Instant)>>,
}

struct Discovered {
    upstream: Arc<Upstream>,
    metadata: Metadata,
}

impl Provider {
    pub fn new(settings: &SignInSettings, rules: Vec<Rule>) -> Result<Self, String> {
        let named = settings.mcp_sign_in.as_deref().ok_or(
            "Sign-in needs MCP_SIGN_IN: github, google, entra:TENANT_ID, or an OpenID Connect issuer's URL",
        )?;
        let id = settings.mcp_sign_in_client_id.clone();
        let client = id.zip(settings.mcp_sign_in_client_secret.clone()).ok_or(
            "MCP_SIGN_IN needs MCP_SIGN_IN_CLIENT_ID and MCP_SIGN_IN_CLIENT_SECRET, from an app that you register with the callback MCP_PUBLIC_URL/oauth/callback",
        )?;
        let (name, url, flavor) = locate(named, settings.mcp_sign_in_provider_url.as_deref())?;
        let http = Http::for_service(&url)?;
        let id_prefix = match &flavor {
            Some(Flavor::Entra { tenant }) => format!("{tenant}/"),
            Some(Flavor::Google) => String::new(),
            None if url == GITHUB => String::new(),
            // No issuer has a fragment.
            _ => format!("{}#", url.trim_start_matches("https://")),
        };
        let kind = match flavor {
            Some(flavor) => Kind::Oidc(Oidc::new(url, flavor, client.0.clone(), http.clone())),
            None => Kind::GitHub(GitHub::new(&url, http.clone())),
        };
        if let Some(why) = rules
            .iter()
            .find_map(|it| objection_to(name, &kind, &it.condition))
        {
            return Err(format!("MCP_SIGN_IN_ALLOW: {why}"));
        }
        let scopes = settings.mcp_sign_in_scopes.as_deref().unwrap_or_default();
        let scopes = scopes.split([',', ' ']).filter(|it| !it.is_empty());
        let tool_scopes: Vec<_> = scopes.map(str::to_owned).collect();
        if !tool_scopes.iter().all(|scope| is_scope(scope)) {
            return Err("MCP_SIGN_IN_SCOPES must list scopes, separated by spaces".into());
        }
        Ok(Self {
            name,
            id_prefix,
            tool_scopes,
            kind,
            rules,
            client,
            http,
            discovered: OnceCell::new(),
            failed: Mutex::default(),
        })
    }

    /// It is found at first use, so that a provider which is down does not stop the server.
    async fn discovered(&self) -> Result<&Discovered, Failure> {
        let discover = async {
            // Anybody can open the consent page, and each visit would otherwise queue for its own attempt.
            if let Some((failure, at)) = lock(&self.failed).clone()
                && at.elapsed() < PAUSE_AFTER_FAILURE
            {
                return Err(failure);
            }
            let discovered = self.discover().boxed().await;
            discovered.inspect_err(|it| *lock(&self.failed) = Some((it.clone(), Instant::now())))
        };
        self.discovered.get_or_try_init(|| discover).await
    }

    pub fn issuer(&self) -> &str {
        match &self.kind {
            Kind::GitHub(github) => &github.issuer,
            Kind::Oidc(oidc) => &oidc.issuer,
        }
    }

    pub async fn upstream(&self) -> Result<&Arc<Upstream>, Failure> {
        Ok(&self.discovered().await?.upstream)
    }

    async fn discover(&self) -> Result<Discovered, Failure> {
        let (mut account, metadata) = match &self.kind {
            Kind::GitHub(github) => (self.github_account(github), Metadata::default()),
            Kind::Oidc(oidc) => {
                let metadata = oidc.discover().await?;
                (self.oidc_account(oidc, &metadata), metadata)
            }
        };
        for scope in &self.tool_scopes {
            if !account.scopes.contains(scope) {
                account.scopes.push(scope.clone());
            }
        }
        account.client = Some(self.client.clone());
        let upstream = Upstream::new(&account, self.http.clone());
        let upstream = upstream.map_err(|why| Failure::Unavailable(format!("MCP_SIGN_IN: {why}")));
        Ok(Discovered {
            upstream: Arc::new(upstream?),
            metadata,
        })
    }

    fn github_account(&self, github: &GitHub) -> Account {
        let url = |path| format!("{}/{path}", github.issuer);
        Account::new(self.name, url("authorize"), url("access_token"))
            .secret_in_body()
            .scopes(self.needs_emails().then_some("user:email"))
            .scopes(self.needs_groups().then_some("read:org"))
    }

    fn oidc_account(&self, oidc: &Oidc, metadata: &Metadata) -> Account {
        let offers = |scope: &&str| metadata.scopes_supported.iter().any(|it| it == scope);
        let mut account = Account::new(
            self.name,
            &metadata.authorization_endpoint,
            &metadata.token_endpoint,
        );
        let methods = &metadata.token_endpoint_auth_methods_supported;
        // Basic is the default. Where both are listed, a client may be registered for Basic alone.
        account.has_secret_in_body = oidc.flavor != Flavor::Standard
            || !(methods.is_empty() || methods.iter().any(|it| it == "client_secret_basic"));
        let is_entra = matches!(oidc.flavor, Flavor::Entra { .. });
        let account = account
            .scopes(["openid"])
            .scopes(self.needs_emails().then_some("email"))
            .scopes((is_entra || self.rules.is_empty()).then_some("profile"));
        // The rules are checked again at each refresh, which needs a refresh token from the provider.
        match oidc.flavor {
            Flavor::Google => account
                .parameter("access_type", "offline")
                .parameter("prompt", "consent"),
            Flavor::Entra { .. } => account.scopes(["offline_access"]),
            Flavor::Standard => {
                let account =
                    account.scopes(self.needs_groups().then_some("groups").filter(offers));
                match Some("offline_access").filter(offers) {
                    Some(scope) => account.scopes([scope]).parameter("prompt", "consent"),
                    None => account,
                }
            }
        }
    }

    fn needs_emails(&self) -> bool {
        let is_about_email =
            |it: &Rule| matches!(it.condition, Condition::Email(_) | Condition::Domain(_));
        self.rules.is_empty() || self.rules.iter().any(is_about_email)
    }

    fn needs_groups(&self) -> bool {
        let mut conditions = self.rules.iter().map(|rule| &rule.condition);
        conditions.any(|it| matches!(it, Condition::Org(_) | Condition::Group(_)))
    }

    pub fn is_oidc(&self) -> bool {
        matches!(self.kind, Kind::Oidc(_))
    }

    /// Whether a callback with this `iss` comes from the provider, as RFC 9207 has it checked.
    pub async fn is_issuer(&self, iss: Option<&str>) -> Result<bool, Failure> {
        let metadata = &self.discovered().await?.metadata;
        Ok(match (iss, &self.kind) {
            (None, _) => !metadata.authorization_response_iss_parameter_supported,
            (Some(iss), Kind::GitHub(github)) => iss == github.issuer,
            (Some(iss), Kind::Oidc(oidc)) => oidc.spellings().any(|own| own == iss),
        })
    }

    pub async fn profile(
        &self,
        access_token: Secret,
        id_token: Option<&str>,
        nonce: Option<&str>,
    ) -> Result<Profile, Failure> {
        match &self.kind {
            Kind::GitHub(github) => github.profile(access_token, self.needs_emails()).await,
            Kind::Oidc(oidc) => {
                let metadata = &self.discovered().await?.metadata;
                oidc.profile(metadata, access_token, id_token, nonce).await
            }
        }
    }

    /// The caller that the rules make of a profile, if they admit it.
    pub async fn apply_rules(&self, profile: &Profile) -> Result<Option<Caller>, Failure> {
        let mut matched = Vec::new();
        for rule in &self.rules {
            if self.matches(profile, &rule.condition).await? {
                matched.push(rule);
            }
        }
        let id = format!("{}{}", self.id_prefix, profile.id);
        let mut caller = Caller::authenticated(self.name, &id);
        if let Some(email) = profile.emails.first() {
            caller = caller.with_claim("email", email.as_str());
        }
        Ok(rules::grant(caller, &matched))
    }

    fn flavor(&self) -> Option<&Flavor> {
        match &self.kind {
            Kind::GitHub(_) => None,
            Kind::Oidc(oidc) => Some(&oidc.flavor),
        }
    }

    async fn matches(&self, profile: &Profile, condition: &Condition) -> Result<bool, Failure> {
        let claims = &profile.claims;
        Ok(match (condition, &self.kind) {
            (Condition::Anyone, _) => true,
            (Condition::User(id), _) => profile.id == *id,
            (Condition::Email(email), _) => profile.emails.contains(email),
            (Condition::Domain(domain), _) if self.flavor() == Some(&Flavor::Google) => {
                (claims.text("hd")).is_some_and(|own| own.eq_ignore_ascii_case(domain))
            }
            (Condition::Domain(domain), _) => {
                let mut addresses = profile.emails.iter().filter_map(|it| it.rsplit_once('@'));
                addresses.any(|(_, own)| own == domain)
            }
            (Condition::Org(org), Kind::GitHub(github)) => github.is_in_org(profile, org).await?,
            (Condition::Org(_), Kind::Oidc(_)) => false,
            (Condition::Group(team), Kind::GitHub(it)) => it.is_in_team(profile, team).await?,
            (Condition::Group(group), Kind::Oidc(_)) => {
                if claims.get("_claim_names.groups").is_some() {
                    tracing::warn!(target: "toolrack", user = profile.id, "this user has too many groups for an ID token, so no group: rule matches; have the provider send only the groups that are assigned to the app");
                }
                claims.strings("groups").any(|own| own == group)
            }
        })
    }

    /// Tries the provider, and returns warnings.
    pub async fn check(&self, callback: &Url) -> Result<Vec<String>, Failure> {
        let Discovered { upstream, metadata } = self.discovered().await?;
        let mut warnings = Vec::new();
        if let Kind::Oidc(oidc) = &self.kind {
            oidc.fetch_keys(metadata).await?;
            if oidc.flavor == Flavor::Standard
                && !upstream.scopes.iter().any(|it| it == "offline_access")
            {
                warnings.push("it does not list the scope offline_access. Unless it gives refresh tokens anyway, people must sign in again when its access token expires.".to_owned());
            }
        }
        upstream.check(callback).await?;
        Ok(warnings)
    }
}

/// The name of the provider that this value of `MCP_SIGN_IN` stands for, if it is valid.
pub(super) fn name_of(named: &str) -> Option<&'static str> {
    locate(named, None).ok().map(|(name, ..)| name)
}

/// The provider's name, its issuer or GitHub's origin, and its flavor of OpenID Connect.
fn locate(
    named: &str,
    origin: Option<&str>,
) -> Result<(&'static str, String, Option<Flavor>), &'static str> {
    let is_plain = |url: &Url| {
        is_secure(url) && url.query().or(url.fragment()).is_none() && !url.authority().contains('@')
    };
    let origin_or = |usual| {
        let url = Url::parse(origin.unwrap_or(usual)).ok();
        let url = url.filter(|url| is_plain(url) && url.path() == "/");
        url.map(|url| url.origin().ascii_serialization()).ok_or(
            "MCP_SIGN_IN_PROVIDER_URL must be an origin such as https://github.example.com (http:// only on loopback)",
        )
    };
    if let Some(tenant) = named.strip_prefix("entra:") {
        if tenant.len() != 36 || !tenant.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
            return Err("MCP_SIGN_IN=entra: takes the id of one tenant, which is a GUID");
        }
        let tenant = tenant.to_ascii_lowercase();
        let origin = origin_or("https://login.microsoftonline.com")?;
        let issuer = format!("{origin}/{tenant}/v2.0");
        return Ok(("entra", issuer, Some(Flavor::Entra { tenant })));
    }
    match (named, Url::parse(named).ok().filter(is_plain)) {
        ("github", _) => Ok(("github", origin_or(GITHUB)?, None)),
        ("google", _) => {
            let issuer = origin_or("https://accounts.google.com")?;
            Ok(("google", issuer, Some(Flavor::Google)))
        }
        (_, None) => Err(
            "MCP_SIGN_IN must be github, google, entra:TENANT_ID, or an OpenID Connect issuer's https:// URL (http:// only on loopback)",
        ),
        // As a plain issuer, neither would get the rules that make its addresses safe to trust.
        (_, Some(url)) if url.host_str() == Some("accounts.google.com") => {
            Err("For Google, set MCP_SIGN_IN=google")
        }
        (_, Some(url)) if url.host_str() == Some("login.microsoftonline.com") => {
            Err("For Entra, set MCP_SIGN_IN=entra:TENANT_ID")
        }
        _ if origin.is_some() => {
            Err("MCP_SIGN_IN_PROVIDER_URL is only for github, google and entra")
        }
        _ => Ok(("oidc", named.to_owned(), Some(Flavor::Standard))),
    }
}

/// Why this provider cannot check a rule, if it cannot.
fn objection_to(name: &str, kind: &Kind, condition: &Condition) -> Option<&'static str> {
    if let Condition::User(id) = condition
        && id.split_once(':').is_some_and(|(prefix, _)| prefix == name)
    {
        return Some(
            "user: takes the id without the provider's name, so the caller oidc:ISSUER#ada is user:ada, and entra:TENANT_ID/OID is user:OID",
        );
    }
    let flavor = match kind {
        Kind::GitHub(_) => return GitHub::objection_to(condition),
        Kind::Oidc(oidc) => &oidc.flavor,
    };
    match (condition, flavor) {
        (Condition::Org(_), _) => Some("org: is only for GitHub; use group: or domain:"),
        (Condition::User(id), Flavor::Entra { .. }) if id.contains('/') => {
            Some("user: takes the oid alone, without the tenant")
        }
        (Condition::Group(_), Flavor::Google) => {
            Some("Google does not say which groups somebody is in; use domain: or email:")
        }
        (Condition::Email(_) | Condition::Domain(_), Flavor::Entra { .. }) => Some(
            "Entra vouches for no address, so email: and domain: are unsafe; use user:, group: or anyone, which is anyone in the tenant",
        ),
        _ => None,
    }
}
