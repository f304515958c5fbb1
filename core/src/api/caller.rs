use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use http::Extensions;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::SetOnce;

use super::{
    claims::Claims,
    mount::{Mount, MountName},
};

const LOCAL: &str = "local";

/// Who is calling. It is cheap to clone.
///
/// It does not implement `Deserialize`, so no argument can pose as one.
///
/// ```
/// use toolrack::Caller;
///
/// let ada = Caller::user("ada").with_scopes(["orders:read"]).with_tenant("acme");
/// assert_eq!(ada.id(), Some("user:ada"));
/// assert_eq!(ada.tenant(), Some("acme"));
/// assert_eq!(Caller::anonymous().id(), None);
/// ```
#[derive(Clone)]
pub struct Caller {
    identity: Identity,
    /// The mount whose function they have called.
    mount: Option<Arc<MountName>>,
}

#[derive(Clone)]
enum Identity {
    /// The local user, who holds every scope and has no claims, tenant or values.
    Local,
    Anonymous,
    Authenticated(Arc<Authenticated>),
}

/// A caller who has signed in.
#[derive(Clone)]
struct Authenticated {
    data: CallerData,
    /// The id and the tenant as one string, if there is a tenant. It is cached because every
    /// request needs it.
    owner_in_tenant: Option<String>,
    values: Extensions,
}

/// The part of a caller that may be stored.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct CallerData {
    id: String,
    scopes: Scopes,
    claims: Claims,
    tenant: Option<String>,
    /// It is stored, so that a task which another process resumes is still known to be so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_impersonated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scopes {
    Every,
    Only(Vec<String>),
}

/// A signal that the credential has been withdrawn. It is attached as a value to the callers whose
/// credential can be.
#[derive(Clone, Default)]
struct Revocation(Arc<SetOnce<()>>);

/// Names a credential to the authenticator that accepted it, and cannot be used in its place. Attach it
/// with [`Caller::with_value`], and work that outlives the request can have the credential
/// [checked again](crate::extension::Authenticator::recheck). Start it with a prefix of your own.
#[derive(Clone, Serialize, Deserialize)]
pub struct CredentialId(pub Vec<u8>);

/// What may be stored of a caller: no credential, and none of a login's values.
#[derive(Clone, Serialize, Deserialize)]
pub struct CallerSnapshot(Option<CallerData>);

impl Caller {
    /// The person at this machine: stdio, the command line, or a loopback server that has no
    /// authentication. Holds every scope.
    pub const fn local() -> Self {
        Self::new(Identity::Local)
    }

    /// Someone without credentials. Reaches only public domains, and holds no scope, claim, tenant
    /// or value, whatever it is given.
    pub const fn anonymous() -> Self {
        Self::new(Identity::Anonymous)
    }

    /// A user of your own login. Holds no scope until given some.
    pub fn user(id: impl AsRef<str>) -> Self {
        Self::authenticated("user", id.as_ref())
    }

    /// Someone whom an authenticator has identified, with the [id](Self::id) `source:name` and no
    /// scope. `source` keeps your names apart from those of other authenticators: API keys use `key`,
    /// OAuth `oauth`, and [`user`](Self::user) `user`. No name makes this the local user.
    ///
    /// ```
    /// let caller = toolrack::Caller::authenticated("badge", "local");
    /// assert_eq!(caller.id(), Some("badge:local"));
    /// assert!(!caller.is_local());
    /// ```
    pub fn authenticated(source: &'static str, name: &str) -> Self {
        let data = CallerData::new(format!("{source}:{name}"), Scopes::Only(Vec::new()));
        Self::known(data)
    }

    /// Gives the caller exactly these scopes.
    #[must_use]
    pub fn with_scopes(self, granted: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let granted = granted.into_iter().map(Into::into).collect();
        self.change(|known| known.data.scopes = Scopes::Only(granted))
    }

    /// Gives the caller every scope.
    #[must_use]
    pub fn with_every_scope(self) -> Self {
        self.change(|known| known.data.scopes = Scopes::Every)
    }

    /// Gives the caller a [claim](Self::claim), as a token would. Claims may be stored, so a
    /// credential belongs in [`with_value`](Self::with_value).
    #[must_use]
    pub fn with_claim(self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.change(|known| drop(known.data.claims.0.insert(name.into(), value.into())))
    }

    /// Names the caller's [tenant](Self::tenant).
    #[must_use]
    pub fn with_tenant(self, tenant: impl Into<String>) -> Self {
        self.change(|known| {
            known.data.tenant = Some(tenant.into());
            known.owner_in_tenant = known.data.owner_in_tenant();
        })
    }

    /// Marks the caller as [impersonated](Self::is_impersonated).
    #[must_use]
    pub fn impersonated(self) -> Self {
        self.change(|known| known.data.is_impersonated = true)
    }

    /// Attaches one [value](Self::value) of each type, such as your app's session. It lasts for
    /// this request, and is never stored or logged.
    ///
    /// ```
    /// # use toolrack::Caller;
    /// #[derive(Clone)]
    /// struct Session(u64);
    ///
    /// let caller = Caller::user("ada").with_value(Session(7));
    /// assert_eq!(caller.value::<Session>().map(|session| session.0), Some(7));
    /// ```
    #[must_use]
    pub fn with_value<T: Clone + Send + Sync + 'static>(self, value: T) -> Self {
        self.change(|known| drop(known.values.insert(value)))
    }

    /// Who signed in: `local`, `key:<name>`, `oauth:<subject>` or `user:<id>`. An anonymous caller
    /// has none. Two tenants may each have a `user:admin`, so store the [owner](Self::owner).
    pub fn id(&self) -> Option<&str> {
        match &self.identity {
            Identity::Local => Some(LOCAL),
            Identity::Anonymous => None,
            Identity::Authenticated(known) => Some(&known.data.id),
        }
    }

    /// Whose something is: the [id](Self::id), with the [tenant](Self::tenant) if there is one. One id
    /// in two tenants is two owners. The text is stable, so you can store it.
    ///
    /// ```
    /// let admin = toolrack::Caller::user("admin");
    /// assert_eq!(admin.owner(), Some("user:admin"));
    /// assert_eq!(admin.with_tenant("acme").owner(), Some(r#"["user:admin","acme"]"#));
    /// ```
    pub fn owner(&self) -> Option<&str> {
        match &self.identity {
            Identity::Authenticated(known) => known.owner_in_tenant.as_deref().or(self.id()),
            _ => self.id(),
        }
    }

    /// Whether this is the person at this machine.
    pub fn is_local(&self) -> bool {
        self.id() == Some(LOCAL)
    }

    /// Whether the caller sent no credentials.
    pub fn is_anonymous(&self) -> bool {
        matches!(self.identity, Identity::Anonymous)
    }

    /// Whether somebody else acts under this id without its owner's credentials, as with `call --as`.
    /// The log says so. Never give such a caller a token that is kept for that owner.
    ///
    /// ```
    /// let ada = toolrack::Caller::user("ada");
    /// assert!(!ada.is_impersonated());
    /// assert!(ada.impersonated().is_impersonated());
    /// ```
    pub fn is_impersonated(&self) -> bool {
        self.data().is_some_and(|data| data.is_impersonated)
    }

    /// Whether the caller holds `scope`. Holding `lens:*` covers `lens:write`.
    ///
    /// In a [mount](crate::Ctx::mount), a scope that starts with the domain's name stands for the
    /// mount's: `wiki:write` asks about `staging:write`.
    ///
    /// ```
    /// let caller = toolrack::Caller::user("ada").with_scopes(["lens:*"]);
    /// assert!(caller.has_scope("lens:write"));
    /// assert!(!caller.has_scope("battle:write"));
    /// ```
    pub fn has_scope(&self, scope: &str) -> bool {
        match &self.mount {
            Some(mount) => self.has_served_scope(&mount.scope(scope)),
            None => self.has_served_scope(scope),
        }
    }

    /// Whether they hold a scope as the server names it, whichever mount they have called.
    pub(crate) fn has_served_scope(&self, scope: &str) -> bool {
        self.listed_scopes()
            .is_none_or(|held| held.iter().any(|held| covers(held, scope)))
    }

    /// A claim of the caller's token, as text. `app_metadata.org` reaches into an object. A claim
    /// that is missing, null, empty, a list or an object gives `None`.
    ///
    /// ```
    /// # use toolrack::{Caller, serde_json::json};
    /// let caller = Caller::user("ada").with_claim("app_metadata", json!({ "org": "acme" }));
    /// assert_eq!(caller.claim("app_metadata.org").as_deref(), Some("acme"));
    /// assert_eq!(caller.claim("app_metadata"), None);
    /// ```
    pub fn claim(&self, name: &str) -> Option<String> {
        self.claims()?.text(name)
    }

    /// A [claim](Self::claim) of any type.
    pub fn claim_json(&self, name: &str) -> Option<&Value> {
        self.claims()?.get(name)
    }

    /// The organisation that the caller acts for: the claim that `MCP_OAUTH_TENANT_CLAIM` names, or
    /// what the login gave.
    pub fn tenant(&self) -> Option<&str> {
        self.data()?.tenant.as_deref()
    }

    /// The value of this type that the login [attached](Self::with_value).
    pub fn value<T: Send + Sync + 'static>(&self) -> Option<&T> {
        match &self.identity {
            Identity::Authenticated(known) => known.values.get(),
            _ => None,
        }
    }

    /// All of the caller's claims, if they have signed in.
    pub fn claims(&self) -> Option<&Claims> {
        Some(&self.data()?.claims)
    }

    /// Replaces all of the caller's claims, as [`with_claim`](Self::with_claim) sets one.
    #[must_use]
    pub fn with_claims(self, claims: Claims) -> Self {
        self.change(|known| known.data.claims = claims)
    }

    /// The scopes that the caller was given, or `None` if they hold every scope. To check one, use
    /// [`has_scope`](Self::has_scope), which also knows of wildcards and mounts.
    pub fn listed_scopes(&self) -> Option<&[String]> {
        match self.data().map(|data| &data.scopes) {
            Some(Scopes::Only(held)) => Some(held),
            _ => self.is_anonymous().then_some(&[]),
        }
    }

    /// When the credentials expire, from the claim `exp`. The caller's subscriptions end then.
    pub fn expires_at(&self) -> Option<SystemTime> {
        let seconds = self.claim_json("exp")?.as_f64()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)
    }

    /// Whether the credentials have [expired](Self::expires_at) or been [revoked](Self::revoke).
    pub fn is_expired_or_revoked(&self) -> bool {
        let is_revoked = self
            .value::<Revocation>()
            .is_some_and(|it| it.0.initialized());
        is_revoked
            || self
                .expires_at()
                .is_some_and(|expiry| expiry <= crate::platform::now())
    }

    /// Waits until [`is_expired_or_revoked`](Self::is_expired_or_revoked).
    pub async fn expired_or_revoked(&self) {
        let left = self.expires_at().map(|expiry| {
            expiry
                .duration_since(crate::platform::now())
                .unwrap_or_default()
        });
        tokio::select! {
            () = self.revoked() => {}
            () = crate::platform::sleep(left.unwrap_or_default()), if left.is_some() => {}
        }
    }

    /// Resolves if the caller's credential is withdrawn.
    pub(crate) async fn revoked(&self) {
        match self.value::<Revocation>() {
            Some(revocation) => *revocation.0.wait().await,
            None => std::future::pending().await,
        }
    }

    /// Ends the subscriptions of this [revocable](Self::revocable) caller and of its clones. It is still
    /// up to the authenticator to refuse their next request.
    pub fn revoke(&self) {
        if let Some(revocation) = self.value::<Revocation>() {
            let _ = revocation.0.set(());
        }
    }

    /// Lets [`revoke`](Self::revoke) reach every clone that is made from here on.
    #[must_use]
    pub fn revocable(self) -> Self {
        self.with_value(Revocation::default())
    }

    /// Lets a [`revoke`](Self::revoke) of `other`, which is revocable, reach this caller too.
    #[must_use]
    pub fn revocable_with(self, other: &Self) -> Self {
        self.with_value(other.value::<Revocation>().cloned().unwrap_or_default())
    }

    /// Says which mount [`has_scope`](Self::has_scope) is asked in.
    pub(crate) fn set_mount(&mut self, mount: Option<&Mount>) {
        self.mount = mount.map(|mount| mount.name.clone());
    }

    const fn new(identity: Identity) -> Self {
        Self {
            identity,
            mount: None,
        }
    }

    fn known(data: CallerData) -> Self {
        Self::new(Identity::Authenticated(Arc::new(Authenticated {
            owner_in_tenant: data.owner_in_tenant(),
            data,
            values: Extensions::new(),
        })))
    }

    fn data(&self) -> Option<&CallerData> {
        match &self.identity {
            Identity::Authenticated(known) => Some(&known.data),
            _ => None,
        }
    }

    fn change(mut self, change: impl FnOnce(&mut Authenticated)) -> Self {
        if let Identity::Local = self.identity {
            self.identity = Self::known(CallerData::local()).identity;
        }
        if let Identity::Authenticated(known) = &mut self.identity {
            change(Arc::make_mut(known));
        }
        self
    }
}

impl CallerSnapshot {
    /// What may be stored of a caller.
    pub fn of(caller: &Caller) -> Self {
        Self(match &caller.identity {
            Identity::Local => Some(CallerData::local()),
            _ => caller.data().cloned(),
        })
    }

    /// The caller, without the values that a login had attached.
    pub fn restore(self) -> Caller {
        self.0.map_or(Caller::anonymous(), Caller::known)
    }
}

impl CallerData {
    fn new(id: String, scopes: Scopes) -> Self {
        Self {
            id,
            scopes,
            claims: Claims::default(),
            tenant: None,
            is_impersonated: false,
        }
    }

    fn local() -> Self {
        Self::new(LOCAL.to_owned(), Scopes::Every)
    }

    /// The owner, as a JSON list. No id starts with a bracket, so it cannot equal an owner who has
    /// no tenant.
    fn owner_in_tenant(&self) -> Option<String> {
        Some(json!([self.id, self.tenant.as_ref()?]).to_string())
    }
}

/// A login's values are not compared.
impl PartialEq for Caller {
    fn eq(&self, other: &Self) -> bool {
        CallerSnapshot::of(self).0 == CallerSnapshot::of(other).0
    }
}

impl Eq for Caller {}

/// Claims hold names and addresses, which do not belong in a log.
impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caller")
            .field("id", &self.id())
            .field("tenant", &self.tenant())
            .field("scopes", &self.listed_scopes())
            .finish_non_exhaustive()
    }
}

/// Whether a held scope grants the needed one. Only `email:*` covers `email:send`. A bare `email`
/// must not, because identity providers give that scope to everyone.
fn covers(held: &str, needed: &str) -> bool {
    held == needed
        || held
            .strip_suffix('*')
            .is_some_and(|family| family.ends_with(':') && needed.starts_with(family))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_caller_stays_impersonated_and_others_are_stored_as_before() {
        let stored = |caller: &Caller| json!(CallerSnapshot::of(caller));
        let restored = |json| CallerSnapshot::deserialize(json).unwrap().restore();
        let ada = Caller::user("ada");
        assert_eq!(stored(&ada).get("is_impersonated"), None);
        assert!(!restored(stored(&ada)).is_impersonated());
        assert!(restored(stored(&ada.impersonated())).is_impersonated());
    }
}
