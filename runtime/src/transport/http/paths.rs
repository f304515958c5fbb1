//! Finds the route that a path names: one of the transport's own, or one that an extension or an
//! authenticator has added. Startup checks that no two of them share a path.

use toolrack_core::{
    StartupError,
    internal::{HttpHooks, RouteAccess, RouteParts},
};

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

/// The segment of a path that stands for any domain.
pub(super) const ANY_DOMAIN: &str = "{domain}";

/// Each route with its owner. The paths are whole, and have no trailing slash.
pub(crate) struct ExtensionRoutes(Vec<(String, RouteParts)>);

impl ExtensionRoutes {
    pub(super) fn new(hooks: &HttpHooks, base_path: &str, problems: &mut StartupError) -> Self {
        let mut routes = Self(Vec::new());
        for (id, route) in &hooks.routes {
            let owner = format!("the extension `{id}`");
            problems.take(routes.add(owner, route.clone().into(), base_path));
        }
        for (authenticator, number) in hooks.authenticators.iter().zip(1..) {
            for route in authenticator.routes() {
                let owner = format!("authenticator {number}");
                problems.take(routes.add(owner, route.into(), base_path));
            }
        }
        routes
    }

    fn add(&mut self, owner: String, mut route: RouteParts, base_path: &str) -> Result<(), String> {
        let literal = format!("{}/", route.path).replacen("/{domain}/", "/domain/", 1);
        if !route.path.starts_with('/') || !is_plain_path(&literal) {
            return Err(format!(
                "{owner} has the path {:?}, which must start with / and may hold only letters, digits, / - _ . ~ and one {ANY_DOMAIN}",
                route.path
            ));
        }
        let base = if route.is_under_base_path {
            base_path
        } else {
            ""
        };
        route.path = format!("{base}{}", route.path.trim_end_matches('/'));
        let path = &route.path;
        // One owner may have several methods on one path.
        let clash = self.0.iter().find(|(other_owner, other)| {
            let is_other_method =
                *other_owner == owner && other.path == *path && other.method != route.method;
            overlap(path, &other.path) && !is_other_method
        });
        let taken_by = match (BuiltInRoute::of(path, base_path), clash) {
            (Some(BuiltInRoute::Mcp(Some(_))), _) => "a domain",
            (Some(_), _) => "the server itself",
            (None, Some((other_owner, _))) => other_owner,
            (None, None) => {
                self.0.push((owner, route));
                return Ok(());
            }
        };
        Err(format!(
            "{owner} cannot have the path `{path}`, which belongs to {taken_by}"
        ))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, route)| route.path.as_str())
    }

    /// The routes on a request's path, one for each method.
    pub(super) fn at<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a RouteParts> {
        let routes = self.0.iter().map(|(_, route)| route);
        routes.filter(move |route| !path.contains('{') && overlap(path, &route.path))
    }

    pub(super) fn scopes(&self) -> Vec<&'static str> {
        let scopes = self.0.iter().filter_map(|(_, route)| match route.access {
            RouteAccess::Operator(scope) => Some(scope),
            _ => None,
        });
        scopes.collect()
    }
}

/// Whether some request would match both paths.
fn overlap(one: &str, other: &str) -> bool {
    let mut pairs = one.split('/').zip(other.split('/'));
    one.split('/').count() == other.split('/').count()
        && pairs.all(|(one, other)| one == other || one == ANY_DOMAIN || other == ANY_DOMAIN)
}
