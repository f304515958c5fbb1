//! Our routes and the user's own, as one axum router.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    middleware::{Next, from_fn_with_state},
    response::Response,
};
use tower::service_fn;

use super::{
    app::App, auth::Rejection, body, paths::FIXED, response::yield_before_sending,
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
            let (app, (head, body)) = (self.clone(), request.into_parts());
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
        // In this order, a path that nobody claims meets none of the layers above.
        router.merge(ours)
    }

    fn paths(&self) -> Vec<String> {
        let (base, catalog) = (
            &self.config.base_path,
            self.driver.pipeline.registry.catalog(),
        );
        let mut domains: Vec<_> = catalog.domains.iter().map(|domain| domain.name()).collect();
        domains.extend(catalog.everything.changes.then_some("{domain}"));
        let fixed = FIXED.iter().filter(|(_, route)| self.config.serves(*route));
        let fixed = fixed.map(|(path, _)| format!("{base}{path}"));
        let domains = || domains.iter().copied().map(Some);
        let routes = domains().map(|domain| self.route_of(domain));
        let documents =
            (domains().chain([None])).filter_map(|domain| self.config.auth.document_path(domain));
        fixed.chain(routes).chain(documents).collect()
    }
}

/// What holds for every route of the user's.
async fn guard(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let unread = UnreadBodyPolicy::of(&head, &body, &app);
    let body = Body::new(unread.wrap(body));
    let mut response = match app.check_site(&head, true) {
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
        Ok(caller) if caller.is_anonymous() => return app.reject(&Rejection::Missing, &everything),
        Ok(caller) => caller,
        Err(rejection) => return app.reject(&rejection, &everything),
    };
    if let Some(refusal) = app.limit_rate(&caller, &head, remote) {
        return refusal;
    }
    head.extensions.insert(caller);
    next.run(Request::from_parts(head, body)).await
}
