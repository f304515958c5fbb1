//! What `search_tools` does.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use schemars::JsonSchema;
use serde::Deserialize;
use toolrack_core::{
    Ctx, Definition, Tool, ToolError,
    extension::{Endpoint, ServerHandle},
    platform::spawn_blocking,
    util::lock,
};

#[cfg(feature = "embeddings")]
use super::embeddings::{Embeddings, Similarities};
use super::{
    index::{Index, is_searched},
    ranking::Candidates,
    reply::{DESCRIPTION, describe, reply},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// A few words for what you want to do, or a tool's name.
    #[schemars(length(min = 1, max = 2000))]
    query: Option<String>,
    /// Several queries at once, one for each thing that you need.
    #[schemars(length(max = 10), inner(length(min = 1, max = 2000)))]
    queries: Option<Vec<String>>,
    /// The most tools to return for each query.
    #[serde(default = "default_limit")]
    #[schemars(range(min = 1, max = 25))]
    limit: u8,
}

fn default_limit() -> u8 {
    5
}

/// What the searches of one server share.
pub(super) struct Searcher {
    pub server: ServerHandle,
    pub indexes: Indexes,
    #[cfg(feature = "embeddings")]
    pub embeddings: Option<Arc<Embeddings>>,
}

/// The index of each endpoint that has been searched. A refresh makes new endpoints.
#[derive(Default)]
pub(super) struct Indexes(Mutex<Vec<(Weak<Endpoint>, LazyIndex)>>);

type LazyIndex = Arc<OnceLock<Index>>;

/// The endpoint that the client called, as it is now.
pub(super) fn endpoint_of(server: &ServerHandle, ctx: &Ctx) -> Result<Arc<Endpoint>, ToolError> {
    let endpoint = server.endpoint(ctx.endpoint_domain());
    endpoint.ok_or_else(|| ToolError::not_found("This domain is no longer served."))
}

impl Searcher {
    pub fn into_tool(self) -> Definition {
        let searcher = Arc::new(self);
        let tool = Tool::new("", "search_tools", DESCRIPTION).arguments::<Search>();
        let tool = tool.read_only().idempotent(true).open_world(false);
        tool.handler(move |ctx: Ctx, search: Search| searcher.clone().search(ctx, search))
            .describe_for_caller(describe)
    }

    async fn search(self: Arc<Self>, ctx: Ctx, search: Search) -> Result<String, ToolError> {
        let more = search.queries.into_iter().flatten();
        let queries: Vec<_> = search.query.into_iter().chain(more).collect();
        if queries.is_empty() {
            return Err(ToolError::bad_input(
                "Give a `query`, or several `queries`.",
            ));
        }
        let endpoint = endpoint_of(&self.server, &ctx)?;
        let is_usable: Vec<_> = (endpoint.functions.iter())
            .map(|tool| is_searched(tool) && endpoint.is_visible_to(tool, ctx.caller()))
            .collect();

        #[cfg(feature = "embeddings")]
        let similarities = match &self.embeddings {
            Some(embeddings) => {
                let candidates = Candidates {
                    functions: &endpoint.functions,
                    is_usable: &is_usable,
                };
                embeddings.for_search(&queries, &candidates).await
            }
            None => Similarities::default(),
        };

        // Among thousands of tools, building the index or comparing vectors takes milliseconds.
        let rank = move || {
            let index = self.indexes.of(&endpoint);
            let index = index.get_or_init(|| Index::new(&endpoint.functions));
            let candidates = Candidates {
                functions: &endpoint.functions,
                is_usable: &is_usable,
            };
            let results: Vec<_> = (queries.iter().map(String::as_str))
                .map(|query| {
                    let scores = index.scores(query, &is_usable);
                    #[cfg(feature = "embeddings")]
                    let scores = similarities.add_to(scores, query);
                    (query, candidates.rank(query, &scores, search.limit.into()))
                })
                .collect();
            reply(&results, candidates.tools().map(|(_, tool)| &**tool))
        };
        Ok(spawn_blocking(rank).await?)
    }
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
