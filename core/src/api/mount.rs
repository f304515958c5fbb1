//! A further instance of a domain, under a name of its own.

use std::{any::Any, borrow::Cow, sync::Arc};

use super::domain::Domain;

/// What `Builder::mount` adds. Each of its functions holds it, so a call finds it without a search.
pub struct Mount {
    pub(crate) name: Arc<MountName>,
    pub(crate) state: Arc<dyn Any + Send + Sync>,
    /// Whether the domain has resources whose scheme is its name. If not, such a URI is somebody
    /// else's, and stays as it is.
    pub(crate) has_own_scheme: bool,
}

/// A mount's name, and the name that it replaces. A caller holds only this part of a mount, since
/// the mount's state may keep the caller.
pub(crate) struct MountName {
    pub served: String,
    /// The name that the domain has in its own code.
    pub domain: &'static str,
}

impl MountName {
    /// Turns `wiki:write` into `staging:write`, and leaves any other scope as it is.
    pub fn scope<'a>(&self, scope: &'a str) -> Cow<'a, str> {
        match strip_domain(scope, self.domain) {
            Some(rest) => format!("{}:{rest}", self.served).into(),
            None => scope.into(),
        }
    }
}

impl Mount {
    /// The mount's state, if it is a `D`.
    pub(crate) fn state<D: Domain>(&self) -> Option<Arc<D>> {
        self.state.clone().downcast().ok()
    }

    /// Turns `wiki://home` into `staging://home`, and leaves any other URI as it is.
    pub(crate) fn uri<'a>(&self, uri: &'a str) -> Cow<'a, str> {
        match strip_domain(uri, self.name.domain).filter(|_| self.has_own_scheme) {
            Some(rest) => format!("{}:{rest}", self.scheme()).into(),
            None => uri.into(),
        }
    }

    /// A scheme cannot hold a `_`, and clients may put it in lower case.
    fn scheme(&self) -> String {
        self.name.served.replace('_', "-").to_ascii_lowercase()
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
