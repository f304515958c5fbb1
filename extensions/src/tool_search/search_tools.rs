//! What `search_tools` does.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toolrack_core::{
    Ctx, Definition, Primitive, Tool, ToolError,
    extension::{Endpoint, Function, ServerHandle},
    platform::spawn_blocking,
    util::lock,
};

use super::index::{Index, is_searched};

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
    #[serde(default = "default_limit")]
    #[schemars(range(min = 1, max = 25))]
    limit: u8,
}

fn default_limit() -> u8 {
    5
}

/// The index of each endpoint that has been searched. A refresh makes new endpoints.
#[derive(Default)]
struct Indexes(Mutex<Vec<(Weak<Endpoint>, LazyIndex)>>);

type LazyIndex = Arc<OnceLock<Index>>;

pub(super) fn tool(server: &ServerHandle) -> Definition {
    let server = server.clone();
    let indexes = Arc::new(Indexes::default());
    let tool = Tool::new("", "search_tools", ABOUT).arguments::<Search>();
    let tool = tool.read_only().idempotent(true).open_world(false);
    tool.handler(move |ctx: Ctx, search: Search| search.run(server.clone(), ctx, indexes.clone()))
}

/// The endpoint that the client called, as it is now.
pub(super) fn endpoint_of(server: &ServerHandle, ctx: &Ctx) -> Result<Arc<Endpoint>, ToolError> {
    let endpoint = server.endpoint(ctx.endpoint_domain());
    endpoint.ok_or_else(|| ToolError::not_found("This domain is no longer served."))
}

impl Search {
    async fn run(
        self,
        server: ServerHandle,
        ctx: Ctx,
        indexes: Arc<Indexes>,
    ) -> Result<String, ToolError> {
        let endpoint = endpoint_of(&server, &ctx)?;
        let index = indexes.of(&endpoint);
        if index.get().is_none() {
            let index = index.clone();
            let endpoint = endpoint.clone();
            let build = move || _ = index.get_or_init(|| Index::new(&endpoint.functions));
            spawn_blocking(build).await?;
        }
        let ranked = index.wait().rank(&self.query);

        let is_usable =
            |tool: &&Arc<Function>| is_searched(tool) && endpoint.is_visible_to(tool, ctx.caller());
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
        // Each definition has a line of its own, so that truncation cuts between them.
        Ok(if definitions.is_empty() {
            NO_MATCH.to_owned()
        } else {
            format!("[{}]", definitions.join(",\n"))
        })
    }
}

fn definition(tool: &Function) -> String {
    let mut item = tool.list_item();
    // Icons are for people, and may be whole images.
    item.shift_remove("icons");
    Value::from(item).to_string()
}

impl Indexes {
    fn of(&self, endpoint: &Arc<Endpoint>) -> LazyIndex {
        let endpoint = Arc::downgrade(endpoint);
        let mut known = lock(&self.0);
        known.retain(|(indexed, _)| indexed.strong_count() > 0);
        if let Some((_, index)) = known.iter().find(|(indexed, _)| indexed.ptr_eq(&endpoint)) {
            return index.clone();
        }
        let index = LazyIndex::default();
        known.push((endpoint, index.clone()));
        index
    }
}
