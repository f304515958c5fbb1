//! The paths that the transport serves itself.

/// What a path under the base path names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BuiltInRoute<'a> {
    /// One domain's endpoint, or with `None` the one for all domains.
    Mcp(Option<&'a str>),
    Catalog,
    Health,
    Ready,
}

/// The paths that do not depend on the domains.
pub(super) const FIXED: [(&str, BuiltInRoute<'_>); 4] = [
    ("/mcp", BuiltInRoute::Mcp(None)),
    ("", BuiltInRoute::Catalog),
    ("/health", BuiltInRoute::Health),
    ("/health/ready", BuiltInRoute::Ready),
];

impl<'a> BuiltInRoute<'a> {
    pub fn of(path: &'a str, base_path: &str) -> Option<Self> {
        let path = path.strip_prefix(base_path)?;
        let path = path.strip_suffix('/').unwrap_or(path);
        let fixed = FIXED.iter().find(|(own, _)| *own == path);
        fixed.map(|&(_, route)| route).or_else(|| {
            let domain = path.strip_prefix('/')?.strip_suffix("/mcp")?;
            (!domain.contains('/')).then_some(Self::Mcp(Some(domain)))
        })
    }
}

/// Whether a path means the same in a URL, a header and an axum route.
pub(super) fn is_plain_path(path: &str) -> bool {
    path.chars()
        .all(|c| c.is_ascii_alphanumeric() || "/-_.~".contains(c))
}
