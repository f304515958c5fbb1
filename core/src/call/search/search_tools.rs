//! What `search_tools` does.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::index::{Index, is_searched};
use crate::{
    api::{Ctx, ToolError},
    call::context::CallState,
    catalog::{BuiltIn, Endpoint, Function, Primitive, Tool},
    platform::spawn_blocking,
    util::lock,
};

const ABOUT: &str = "Finds tools. This server has more than it lists, so search before you conclude that it cannot do something. Gives the definitions of the best matches, with their input schemas.";

const NO_MATCH: &str =
    "No tool matches. Try other words for the action, or for the thing that it acts on.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// A few words for what you want to do, or a tool's name.
    #[schemars(length(min = 1, max = 2000))]
    query: String,
    /// The most tools to return.
    #[serde(default = "usual_limit")]
    #[schemars(range(min = 1, max = 25))]
    limit: u8,
}

fn usual_limit() -> u8 {
    5
}

/// The index of each endpoint that has been searched. A refresh makes new endpoints.
#[derive(Default)]
struct Indexes(Mutex<Vec<(Weak<Endpoint>, LazyIndex)>>);

type LazyIndex = Arc<OnceLock<Index>>;

pub fn search_tools() -> BuiltIn {
    BuiltIn::new(
        "search_tools",
        "MCP_TOOL_SEARCH",
        |_| true,
        |name| {
            let indexes = Arc::new(Indexes::default());
            let tool = Tool::new("", name, ABOUT).arguments::<Search>();
            let tool = tool.read_only().idempotent(true).open_world(false);
            tool.handler(move |ctx: Ctx, search: Search| search.run(ctx, indexes.clone()))
        },
    )
}

impl Search {
    async fn run(self, ctx: Ctx, indexes: Arc<Indexes>) -> Result<String, ToolError> {
        let endpoint = CallState::of(&ctx).endpoint()?;
        let index = indexes.of(&endpoint);
        if index.get().is_none() {
            let (index, endpoint) = (index.clone(), endpoint.clone());
            let build = move || _ = index.get_or_init(|| Index::new(&endpoint.functions));
            spawn_blocking(build).await?;
        }
        let ranked = index.wait().rank(&self.query);

        let is_usable =
            |tool: &&Arc<Function>| is_searched(tool) && endpoint.shows(tool, ctx.caller());
        let name = self.query.trim().trim_matches(['`', '"', '\'']);
        let in_any_case =
            (endpoint.functions.iter()).filter(|tool| tool.name().eq_ignore_ascii_case(name));
        let exact = endpoint.find(Primitive::Tool, name);
        let named = exact.into_iter().chain(in_any_case).find(is_usable);
        let others = (ranked.map(|place| &endpoint.functions[place]))
            .filter(|tool| named.is_none_or(|named| !Arc::ptr_eq(named, tool)))
            .filter(is_usable);
        let found = named.into_iter().chain(others).take(self.limit.into());
        let definitions: Vec<_> = found.map(|tool| definition(tool)).collect();
        // One a line, so that a budget cuts between them.
        Ok(match definitions.is_empty() {
            true => NO_MATCH.to_owned(),
            false => format!("[{}]", definitions.join(",\n")),
        })
    }
}

fn definition(tool: &Function) -> String {
    let mut item = tool.listing();
    // They are for people, and may be whole images.
    item.shift_remove("icons");
    Value::from(item).to_string()
}

impl Indexes {
    fn of(&self, endpoint: &Arc<Endpoint>) -> LazyIndex {
        let (mut known, endpoint) = (lock(&self.0), Arc::downgrade(endpoint));
        known.retain(|(indexed, _)| indexed.strong_count() > 0);
        if let Some((_, index)) = known.iter().find(|(indexed, _)| indexed.ptr_eq(&endpoint)) {
            return index.clone();
        }
        let index = LazyIndex::default();
        known.push((endpoint, index.clone()));
        index
    }
}
