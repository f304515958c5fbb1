//! Our routes and the user's own, as one axum router.

use std::{collections::BTreeSet, convert::Infallible, sync::Arc};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    middleware::{Next, from_fn_with_state},
    response::Response,
};
use toolrack_core::extension::AuthError;
use tower::service_fn;

use super::{
    app::App,
    body,
    paths::{ANY_DOMAIN, FIXED},
    response::yield_before_sending,
    unread_body::UnreadBodyPolicy,
};

impl App {
    /// Claims no path but those that it serves, so that it merges with any other router.
    ///
    /// It is inline so that it is compiled only in a program that uses it.
    #[inline]
    pub fn router(self: Arc<Self>, private: Option<Router>, public: Option<Router>) -> Router {
        let private = private
            .map(|routes| routes.layer(from_fn_with_state(self.clone(), require_credentials)));
        let theirs = private.into_iter().chain(public).reduce(Router::merge);
        let theirs = theirs.map(|routes| routes.layer(from_fn_with_state(self.clone(), guard)));
        let router = match (theirs, self.config.base_path.as_str()) {
            (None, _) => Router::new(),
            (Some(routes), "") => routes,
            (Some(routes), base_path) => Router::new().nest(base_path, routes),
        };
        let paths = self.paths();
        let service = service_fn(move |request: Request| {
            let app = self.clone();
            let (head, body) = request.into_parts();
            let remote = app.remote_in(&head.extensions);
            let unread = UnreadBodyPolicy::of(&head, &body, &app);
            let head = Arc::new(head);
            async move {
                let mut response = app.handle(head, unread.wrap(body), remote).await;
                unread.announce_close(&mut response);
                yield_before_sending(&response).await;
                Ok::<_, Infallible>(response)
            }
        });
        let paths = paths
            .into_iter()
            .flat_map(|path| [format!("{path}/"), path]);
        let ours = (paths.filter(|path| !path.is_empty())).fold(Router::new(), |ours, path| {
            ours.route_service(&path, service.clone())
        });
        // Merged in this order, the fallback is ours, so an unknown path meets none of the layers above.
        router.merge(ours)
    }

    /// If a refresh can add domains, `{domain}` stays in the paths, where axum takes it as a wildcard.
    fn paths(&self) -> BTreeSet<String> {
        let catalog = self.driver.pipeline.registry.catalog();
        let mut domains: Vec<_> = catalog.domains.iter().map(|domain| domain.name()).collect();
        domains.extend(catalog.everything.changes.then_some(ANY_DOMAIN));
        let own = FIXED.iter().map(|&(path, _)| path).chain(["/{domain}/mcp"]);
        let own = own.map(|path| format!("{}{path}", self.config.base_path));
        let mut paths = BTreeSet::new();
        for path in own.chain(self.config.routes.paths().map(str::to_owned)) {
            if path.contains(ANY_DOMAIN) {
                paths.extend(domains.iter().map(|it| path.replace(ANY_DOMAIN, it)));
            } else {
                paths.insert(path);
            }
        }
        paths
    }
}

/// Gives each of the user's routes the `Host` and `Origin` checks, and the timeout for its body.
async fn guard(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let unread = UnreadBodyPolicy::of(&head, &body, &app);
    let body = Body::new(unread.wrap(body));
    let mut response = match app.check_host_and_origin(&head, true) {
        Some(refusal) => refusal,
        None => {
            let body = body::timed(body, app.config.body_timeout);
            next.run(Request::from_parts(head, body)).await
        }
    };
    unread.announce_close(&mut response);
    response
}

async fn require_credentials(
    State(app): State<Arc<App>>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    let remote = app.remote_in(&head.extensions);
    let everything = app.driver.pipeline.registry.everything();
    let caller = match app.config.auth.admit(&head, remote, &everything).await {
        Ok(caller) if caller.is_anonymous() => {
            return app.refuse_credentials(AuthError::Missing, &everything);
        }
        Ok(caller) => caller,
        Err(error) => return app.refuse_credentials(error, &everything),
    };
    if let Err(error) = app.limit_rate(&caller, &head, remote) {
        return app.refuse(&caller, error);
    }
    head.extensions.insert(caller);
    next.run(Request::from_parts(head, body)).await
}
