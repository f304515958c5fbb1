//! Asks an upstream what it has.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use futures_util::future::join_all;
use rmcp::{ServiceError, model::ErrorCode};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::client::UpstreamClient;
use crate::text::{shortened, with_causes};

/// Polling finds the changes that a server does not announce, and a server that has silently gone
/// away.
pub(super) const POLL_INTERVAL: Duration = Duration::from_secs(60);
pub(super) const MIN_LIST_INTERVAL: Duration = Duration::from_millis(500);
pub(super) const LIST_RESOURCES: &str = "resources/list";

const MAX_ITEMS: usize = 10_000;
const MAX_PAGES: usize = 1_000;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Lists {
    pub instructions: String,
    pub completes: bool,
    pub has_resources: bool,
    pub has_subscriptions: bool,
    pub tools: Vec<Value>,
    pub prompts: Vec<Value>,
    pub resources: Vec<Value>,
    pub templates: Vec<Value>,
}

impl Lists {
    /// Reads each list again. One that fails stays as it was, and its method is returned with the
    /// reason. An error means that the connection is of no more use.
    pub async fn update(
        &mut self,
        client: &UpstreamClient,
        call_timeout: Duration,
    ) -> Result<Vec<(&'static str, String)>, String> {
        let info = client
            .peer
            .peer_info()
            .ok_or("it did not introduce itself")?;
        let has = &info.capabilities;
        self.instructions = (client.secrets).redact(info.instructions.clone().unwrap_or_default());
        self.completes = has.completions.is_some();
        self.has_resources = has.resources.is_some();
        self.has_subscriptions =
            (has.resources.as_ref()).is_some_and(|it| it.subscribe == Some(true));
        let lists = [
            (has.tools.is_some(), "tools/list", "tools", &mut self.tools),
            (
                has.prompts.is_some(),
                "prompts/list",
                "prompts",
                &mut self.prompts,
            ),
            (
                self.has_resources,
                LIST_RESOURCES,
                "resources",
                &mut self.resources,
            ),
            (
                self.has_resources,
                "resources/templates/list",
                "resourceTemplates",
                &mut self.templates,
            ),
        ];
        // A server with one thread answers nothing while it runs a call.
        let limit = call_timeout + Duration::from_secs(30);
        let mut reads = Vec::new();
        for (is_offered, method, key, items) in lists {
            if !is_offered {
                items.clear();
                continue;
            }
            reads.push(async move {
                let read = timeout(limit, all(client, method, key)).await;
                let read = read.unwrap_or(Err(ServiceError::Timeout { timeout: limit }));
                read.map(|read| *items = read)
                    .map_err(|error| (method, error))
            });
        }
        let results = join_all(reads).await;
        let works = results.iter().any(|result| match result {
            Ok(()) => true,
            // Over HTTP, another code may mean that the server no longer knows our session.
            Err((_, ServiceError::McpError(error))) => {
                client.is_child || error.code == ErrorCode::INTERNAL_ERROR
            }
            Err(_) => false,
        });
        let failed: Vec<_> = (results.into_iter().filter_map(Result::err))
            .map(|(method, error)| (method, with_causes(&error)))
            .map(|(method, why)| (method, shortened(&client.secrets.redact(why), 1000)))
            .collect();
        match failed.first() {
            Some((method, why)) if !works => Err(format!("{method} failed: {why}")),
            _ if client.peer.is_transport_closed() => Err("the connection was closed".to_owned()),
            _ => Ok(failed),
        }
    }
}

/// The items under `key`, from every page.
pub(super) async fn all(
    client: &UpstreamClient,
    method: &str,
    key: &str,
) -> Result<Vec<Value>, ServiceError> {
    let mut items = Vec::new();
    let mut params = json!({});
    let hasher = RandomState::new();
    let mut seen = HashSet::new();
    for _ in 0..MAX_PAGES {
        // An empty string is a valid cursor, but some servers use it to mean the end. Such a server
        // then refuses it or starts again, and both are handled below.
        let may_be_the_end = params["cursor"] == "";
        let mut page = match client.request(method, params).await {
            Ok(page) => page,
            Err(ServiceError::McpError(error))
                if error.code == ErrorCode::METHOD_NOT_FOUND
                    || (may_be_the_end && error.code == ErrorCode::INVALID_PARAMS) =>
            {
                return Ok(items);
            }
            Err(error) => return Err(error),
        };
        let cursor = page.remove("nextCursor").filter(Value::is_string);
        if let Some(Value::Array(more)) = page.remove(key) {
            if !seen.insert(hasher.hash_one((&more, &cursor))) {
                return Ok(items);
            }
            items.extend(more);
        }
        match cursor {
            _ if items.len() > MAX_ITEMS => break,
            Some(cursor) => params = json!({ "cursor": cursor }),
            None => return Ok(items),
        }
    }
    tracing::warn!(
        method,
        "an upstream's list is cut at 10,000 items or 1,000 pages"
    );
    items.truncate(MAX_ITEMS);
    Ok(items)
}
