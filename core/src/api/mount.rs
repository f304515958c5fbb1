//! A further instance of a domain, under a name of its own.

use std::{borrow::Cow, sync::Arc};

use super::{domain::Domain, states::DomainState};

/// What `Builder::mount` adds. Each of its functions holds it, so a call finds it without a search.
pub struct Mount {
    pub(crate) name: String,
    /// The name that the domain has in its own code.
    pub(crate) domain: &'static str,
    pub(crate) state: Arc<DomainState>,
    /// Whether the domain has resources whose scheme is its name. If not, such a URI is somebody
    /// else's, and stays as it is.
    pub(crate) has_own_scheme: bool,
}

impl Mount {
    /// The mount's state, if it is a `D`.
    pub(crate) fn state<D: Domain>(&self) -> Option<Arc<D>> {
        self.state.clone().downcast().ok()
    }

    /// Turns `wiki:write` into `staging:write`, and leaves any other scope as it is.
    pub(crate) fn scope<'a>(&self, scope: &'a str) -> Cow<'a, str> {
        match strip_domain(scope, self.domain) {
            Some(rest) => format!("{}:{rest}", self.name).into(),
            None => scope.into(),
        }
    }

    /// Turns `wiki://home` into `staging://home`, and leaves any other URI as it is.
    pub(crate) fn uri<'a>(&self, uri: &'a str) -> Cow<'a, str> {
        match strip_domain(uri, self.domain).filter(|_| self.has_own_scheme) {
            Some(rest) => format!("{}:{rest}", self.scheme()).into(),
            None => uri.into(),
        }
    }

    /// A scheme cannot hold a `_`, and clients may put it in lower case.
    fn scheme(&self) -> String {
        self.name.replace('_', "-").to_ascii_lowercase()
    }
}

/// What follows `domain:` in a scope or a URI. Case is ignored and `-` counts as `_`, since that is
/// how a scheme spells the name.
pub(crate) fn strip_domain<'a>(text: &'a str, domain: &str) -> Option<&'a str> {
    let (first, rest) = text.split_once(':')?;
    let fold = |byte: u8| match byte {
        b'-' => b'_',
        byte => byte.to_ascii_lowercase(),
    };
    let is_domain = first.bytes().map(fold).eq(domain.bytes().map(fold));
    is_domain.then_some(rest)
}
