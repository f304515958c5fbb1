//! Our own paths.

/// What a path under the base path names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route<'a> {
    /// One domain, or with `None` all of them.
    Mcp(Option<&'a str>),
    Catalog,
    Console,
    Health,
    Ready,
    Metrics,
}

/// The paths that do not depend on the domains.
pub(super) const FIXED: [(&str, Route<'_>); 6] = [
    ("/mcp", Route::Mcp(None)),
    ("", Route::Catalog),
    ("/console", Route::Console),
    ("/health", Route::Health),
    ("/health/ready", Route::Ready),
    ("/metrics", Route::Metrics),
];

impl<'a> Route<'a> {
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

pub(super) fn route_of(base_path: &str, domain: Option<&str>) -> String {
    match domain {
        Some(domain) => format!("{base_path}/{domain}/mcp"),
        None => format!("{base_path}/mcp"),
    }
}

/// Whether a path means the same in a URL, a header and an axum route.
pub(super) fn is_plain_path(path: &str) -> bool {
    path.chars()
        .all(|c| c.is_ascii_alphanumeric() || "/-_.~".contains(c))
}

/// Empty, or `/` and segments with no trailing slash.
pub(super) fn normalise_base_path(path: &str) -> Result<String, String> {
    if !is_plain_path(path) {
        return Err(format!(
            "the base path {path:?} may hold only letters, digits and / - _ . ~"
        ));
    }
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    Ok(segments.flat_map(|segment| ["/", segment]).collect())
}
