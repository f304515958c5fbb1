//! Translates between the scopes that tools name and those that the provider knows.

use serde_json::Value;
use toolrack_core::{
    Caller,
    extension::{Claims, Endpoint, is_scope},
};

use super::settings::OAuthSettings;

/// The claims that hold what a client asked for.
const SCOPE_CLAIMS: [&str; 2] = ["scope", "scp"];
/// These belong to no API, so they never take a prefix.
const OPENID_SCOPES: [&str; 5] = ["openid", "profile", "email", "address", "phone"];
/// It asks for a refresh token, which is between the client and the provider. MCP says that a
/// server should not name it.
const OFFLINE_ACCESS: &str = "offline_access";
/// A claim whose name ends like this, such as `cognito:groups`, holds names that may contain spaces.
const NAME_CLAIM_ENDINGS: [&str; 4] = ["group", "groups", "role", "roles"];

pub(super) struct Scopes {
    prefix: String,
    claims: Vec<String>,
    granted: Vec<String>,
    advertised: Vec<String>,
}

impl Scopes {
    pub fn new(settings: &OAuthSettings) -> Result<Self, &'static str> {
        let scopes = Self {
            prefix: settings.mcp_oauth_scope_prefix.clone().unwrap_or_default(),
            claims: words(&settings.mcp_oauth_scope_claims),
            granted: words(&settings.mcp_oauth_granted_scopes),
            advertised: words(&settings.mcp_oauth_scopes),
        };
        if !scopes.advertised.iter().all(|scope| is_scope(scope)) {
            return Err("MCP_OAUTH_SCOPES must list scopes, separated by spaces");
        }
        if !scopes.prefix.is_empty() && !is_scope(&scopes.prefix) {
            return Err(
                "MCP_OAUTH_SCOPE_PREFIX must be the start of a scope, with no space or quote",
            );
        }
        if scopes.advertised.iter().any(|it| it == OFFLINE_ACCESS) {
            tracing::warn!(target: "toolrack", "offline_access in MCP_OAUTH_SCOPES is left out: a client that wants a refresh token asks for it by itself");
        }
        Ok(scopes)
    }

    /// The scopes that a token holds. `scope` and `scp` are what the user let this client do. `roles`
    /// is all that the user may do, so by default it counts only in a token that has neither of those,
    /// such as an application's.
    pub fn held(&self, claims: &Claims) -> Vec<String> {
        let mut default = SCOPE_CLAIMS.into_iter().chain(["roles"]);
        let default = default.find(|name| self.claims.is_empty() && claims.get(name).is_some());
        let names = self.claims.iter().map(String::as_str).chain(default);
        // Some providers want the prefix in a request, and leave it out of the token.
        let held = scopes_in(claims, names).map(|s| s.strip_prefix(&self.prefix).unwrap_or(s));
        held.map(str::to_owned)
            .chain(self.granted.iter().cloned())
            .collect()
    }

    /// The scopes that a client should ask for when it signs in. By default these are all that the
    /// endpoint uses: lists hide a tool from a caller without its scope, who would never ask for it.
    pub fn to_advertise(&self, endpoint: &Endpoint) -> Vec<String> {
        if self.advertised.is_empty() {
            let needed = endpoint.scopes().into_iter();
            return needed.filter_map(|scope| self.requestable(scope)).collect();
        }
        let advertised = self.advertised.iter().filter(|scope| may_be_named(scope));
        advertised.cloned().collect()
    }

    /// The missing scope together with those that the caller's token has, because a new token gets only
    /// the scopes that the client asks for.
    pub fn to_ask_for(&self, caller: &Caller, missing: &str) -> Option<String> {
        let missing = self.requestable(missing)?;
        let mut all = Vec::new();
        let claims = caller.claims().into_iter();
        let held = claims.flat_map(|claims| scopes_in(claims, SCOPE_CLAIMS));
        for scope in held.filter(|scope| may_be_named(scope)) {
            let is_complete = OPENID_SCOPES.contains(&scope)
                || scope.contains('/')
                || scope.starts_with(&self.prefix);
            let prefix = if is_complete { "" } else { &self.prefix };
            all.push(format!("{prefix}{scope}"));
        }
        all.push(missing);
        Some(all.join(" "))
    }

    /// A tool's scope as the provider knows it, unless asking would not get it. Providers refuse a
    /// sign-in that asks for a scope which they do not know.
    fn requestable(&self, scope: &str) -> Option<String> {
        let is_scope_claim = |name: &String| SCOPE_CLAIMS.contains(&name.as_str());
        let comes_from_a_request = self.claims.is_empty() || self.claims.iter().any(is_scope_claim);
        let granted_to_all = Caller::user("").with_scopes(&self.granted);
        let is_requestable =
            comes_from_a_request && may_be_named(scope) && !granted_to_all.has_scope(scope);
        is_requestable.then(|| format!("{}{scope}", self.prefix))
    }
}

pub(super) fn has_scopes(claims: &Claims) -> bool {
    SCOPE_CLAIMS.iter().any(|name| claims.get(name).is_some())
}

pub(super) fn scopes_in<'a>(
    claims: &'a Claims,
    names: impl IntoIterator<Item = &'a str>,
) -> impl Iterator<Item = &'a str> {
    let scopes = names.into_iter().flat_map(|name| {
        let is_split = is_space_separated(claims, name);
        let strings = claims.strings(name);
        strings.flat_map(move |text| text.split(move |c| is_split && c == ' '))
    });
    scopes.filter(|scope| !scope.is_empty())
}

/// The group `Former engineering` must not give the scope `engineering`. So an element of a list is
/// one scope, and so is a lone group or role, which some providers write without the list.
fn is_space_separated(claims: &Claims, name: &str) -> bool {
    let lower_case = name.to_ascii_lowercase();
    let holds_names = NAME_CLAIM_ENDINGS
        .iter()
        .any(|end| lower_case.ends_with(end));
    !holds_names && claims.get(name).is_some_and(Value::is_string)
}

/// Splits a list whose items hold neither spaces nor commas, so that either may separate them.
pub(super) fn words(list: &Option<String>) -> Vec<String> {
    let list = list.as_deref().unwrap_or_default().replace(',', " ");
    list.split_whitespace().map(str::to_owned).collect()
}

/// Whether a challenge or the endpoint's document may name this scope.
fn may_be_named(scope: &str) -> bool {
    is_scope(scope) && scope != OFFLINE_ACCESS
}
