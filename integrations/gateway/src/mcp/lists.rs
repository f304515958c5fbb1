//! Asks an upstream what it has.

use rmcp::{ServiceError, model::ErrorCode};
use serde_json::{Value, json};

use super::link::Link;
use crate::text::with_causes;

const MOST_ITEMS: usize = 10_000;
const MOST_PAGES: usize = 1_000;

#[derive(PartialEq)]
pub(super) struct Lists {
    pub instructions: String,
    pub completes: bool,
    pub tools: Vec<Value>,
    pub prompts: Vec<Value>,
    /// Templates too.
    pub resources: Vec<Value>,
}

impl Lists {
    pub async fn of(link: &Link) -> Result<Self, String> {
        let info = link.peer.peer_info().ok_or("it did not introduce itself")?;
        let has = &info.capabilities;
        let has_resources = has.resources.is_some();
        let (tools, prompts, resources, templates) = tokio::try_join!(
            all(link, has.tools.is_some(), "tools/list", "tools"),
            all(link, has.prompts.is_some(), "prompts/list", "prompts"),
            all(link, has_resources, "resources/list", "resources"),
            all(
                link,
                has_resources,
                "resources/templates/list",
                "resourceTemplates"
            ),
        )?;
        Ok(Self {
            instructions: (link.secrets).redact(info.instructions.clone().unwrap_or_default()),
            completes: has.completions.is_some(),
            tools,
            prompts,
            resources: [resources, templates].concat(),
        })
    }
}

async fn all(link: &Link, is_offered: bool, method: &str, key: &str) -> Result<Vec<Value>, String> {
    let (mut items, mut params) = (Vec::new(), json!({}));
    if !is_offered {
        return Ok(items);
    }
    for _ in 0..MOST_PAGES {
        let mut page = match link.request(method, params, None).await {
            Ok(page) => page,
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                return Ok(items);
            }
            Err(error) => return Err(format!("{method} failed: {}", with_causes(&error))),
        };
        if let Some(Value::Array(more)) = page.remove(key) {
            items.extend(more);
        }
        let cursor = page
            .remove("nextCursor")
            .filter(|it| it.is_string() && it != "");
        match cursor {
            _ if items.len() > MOST_ITEMS => break,
            Some(cursor) => params = json!({ "cursor": cursor }),
            None => return Ok(items),
        }
    }
    tracing::warn!(
        method,
        "an upstream's list is cut at 10,000 items or 1,000 pages"
    );
    items.truncate(MOST_ITEMS);
    Ok(items)
}
