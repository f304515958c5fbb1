//! What a request's credentials come to.

use toolrack_core::Caller;

/// A caller, and where its credentials hold.
pub(crate) struct Visitor {
    pub caller: Caller,
    /// The endpoints that a token names, by domain. Other credentials hold on all of them.
    pub(super) only: Option<Vec<Option<String>>>,
}

/// Why a request's credentials gave no caller.
pub(crate) enum Rejection {
    Missing,
    /// The reason goes to the client and the log, so it quotes nothing of the credentials.
    Invalid(&'static str),
    /// Whoever vouches for them cannot be reached, which is not the caller's fault.
    Unavailable,
}

pub(super) const OTHER_AUDIENCE: &str = "The token's audience is not this endpoint. If the provider cannot issue a token for each URL, set MCP_OAUTH_AUDIENCE.";

impl From<Caller> for Visitor {
    fn from(caller: Caller) -> Self {
        Self { caller, only: None }
    }
}

impl Visitor {
    pub(super) fn opens(&self, endpoint: Option<&str>) -> bool {
        self.only
            .as_ref()
            .is_none_or(|only| only.iter().any(|named| named.as_deref() == endpoint))
    }

    /// Who this is to a domain: anonymous, unless some route takes its credentials there.
    pub fn in_domain(&self, domain: &str) -> Caller {
        match self.opens(Some(domain)) || self.opens(None) {
            true => self.caller.clone(),
            false => Caller::anonymous(),
        }
    }
}

pub(super) fn describe(caller: &Caller) -> Vec<String> {
    // A group's name may hold spaces, and is still one scope.
    let quoted = |scope: &String| {
        if scope.contains(char::is_whitespace) {
            format!("{scope:?}")
        } else {
            scope.clone()
        }
    };
    let scopes = match caller.listed_scopes() {
        None => "all".to_owned(),
        Some([]) => "none".to_owned(),
        Some(held) => held.iter().map(quoted).collect::<Vec<_>>().join(" "),
    };
    let lines = [
        ("Caller", caller.id()),
        ("Tenant", caller.tenant()),
        ("Scopes", Some(&*scopes)),
    ];
    let lines = lines.into_iter();
    lines
        .filter_map(|(name, value)| Some(format!("{name}: {}", value?)))
        .collect()
}
