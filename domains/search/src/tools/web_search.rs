use toolrack::prelude::*;

use super::hits::{Query, Searches, distinct_queries, query_list, ranked_list};
use crate::{
    Search,
    deadline::in_time,
    methods::ranking::Consensus,
    output::Report,
    services::{ScrapeDo, Serper, serper::BATCH_SIZE},
};

const CONSENSUS: Consensus = Consensus {
    queries: 3,
    pages: 5,
};
const PAGES_SHOWN: usize = 20;
const QUERIES_SHOWN: usize = 15;

/// Searches Google for several queries at once, and ranks the pages by their positions and by how
/// many of the queries found them. Returns titles, snippets and URLs, not the pages themselves.
#[mcp_tool(
    domain = "search",
    read_only,
    open_world,
    requires = "SERPER_API_KEY",
    timeout = Search::timeout,
    allow = ["verb"],
    example(
        "Which Rust web framework should I use?",
        keywords = ["axum vs actix-web", "rust web framework benchmarks", "site:docs.rs axum"]
    )
)]
async fn web_search(
    serper: &Serper,
    scraper: Option<&ScrapeDo>,
    ctx: &Ctx,
    /// The queries. Three or more that come at the topic from different sides give the best
    /// ranking. Operators such as site: and "exact words" work.
    #[arg(min_len = 1, max_len = 100)]
    keywords: Vec<Query>,
) -> Result<String, ToolError> {
    let queries = distinct_queries(&keywords);
    let chunks = queries.chunks(BATCH_SIZE);
    let steps = ctx.steps(chunks.len());
    let jobs = chunks
        .clone()
        .map(|chunk| in_time(ctx, serper.search_batch(chunk)))
        .collect();
    let mut outcomes = Vec::new();
    for (answer, chunk) in steps.all("Searching", jobs).await.into_iter().zip(chunks) {
        outcomes.extend(
            answer.unwrap_or_else(|failure| chunk.iter().map(|_| Err(failure.clone())).collect()),
        );
    }
    let searches = Searches { queries, outcomes };

    let mut report = Report::new("Web search");
    let ranking = searches.rank(CONSENSUS, &mut report)?;
    if ranking.pages.is_empty() {
        report.section("Top pages", "No results.".into());
    } else {
        report.section("Top pages", ranked_list(&ranking, CONSENSUS, PAGES_SHOWN));
        report.next_step(match scraper {
            Some(_) => "Snippets are not the pages: read the best ones with `scrape_links`.",
            None => "Snippets are not the pages: open the best ones before relying on them.",
        });
    }
    if searches.found().count() > QUERIES_SHOWN {
        report.summary(format!(
            "The ranking uses every query; only the first {QUERIES_SHOWN} are listed."
        ));
    }
    let hits_shown = if searches.queries.len() > 10 { 5 } else { 10 };
    let lists = searches
        .found()
        .take(QUERIES_SHOWN)
        .map(|(query, found)| query_list(query, found, hits_shown));
    report.section("Results by query", lists.collect());
    report.next_step("Search again in other words for what is missing, or try `search_reddit` for first-hand accounts.");
    Ok(report.finish(ctx.elapsed()))
}
