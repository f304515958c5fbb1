use jiff::civil::Date;
use toolrack::prelude::*;

use super::{
    distinct,
    hits::{Query, Searches, distinct_queries, query_list, ranked_list},
};
use crate::{
    Search,
    deadline::in_time,
    methods::ranking::Consensus,
    output::Report,
    services::{Reddit, Serper, serper::Found},
};

const CONSENSUS: Consensus = Consensus {
    queries: 2,
    pages: 3,
};
const POSTS_SHOWN: usize = 50;

/// Finds Reddit discussions through Google, for several queries at once, and ranks them by their
/// positions and by how many of the queries found them. Returns titles, snippets and URLs, not the
/// comments.
#[mcp_tool(
    domain = "search",
    read_only,
    open_world,
    requires = "SERPER_API_KEY",
    timeout = Search::timeout,
    example(
        "What do owners say of heat pumps lately?",
        queries = ["heat pump regrets", "heat pump running costs"],
        date_after = "2026-01-01"
    )
)]
async fn search_reddit(
    serper: &Serper,
    reddit: Option<&Reddit>,
    ctx: &Ctx,
    /// The queries. Ten or more in different words give the best ranking. Each is limited to
    /// reddit.com for you.
    #[arg(min_len = 1, max_len = 50)]
    queries: Vec<Query>,
    /// Only posts after this day, as YYYY-MM-DD.
    date_after: Option<String>,
) -> Result<String, ToolError> {
    let after = date_after
        .as_deref()
        .map(str::trim)
        .filter(|date| !date.is_empty());
    let after = after.map(str::parse::<Date>).transpose().map_err(|_| {
        ToolError::bad_input("date_after must be a day of the calendar, written as YYYY-MM-DD.")
    })?;
    let queries = distinct(distinct_queries(&queries), |query| {
        google_query(query, after).to_lowercase()
    });

    let steps = ctx.steps(queries.len());
    let jobs = queries.iter().map(|query| {
        in_time(ctx, async move {
            serper.search(&google_query(query, after)).await.map(tidy)
        })
    });
    let jobs = jobs.collect();
    let outcomes = steps.all("Searching", jobs).await;
    let searches = Searches { queries, outcomes };

    let mut report = Report::new("Reddit search");
    let ranking = searches.rank(CONSENSUS, &mut report)?;
    if ranking.pages.is_empty() {
        let error = ToolError::new("NO_RESULTS", "No query found anything on Reddit.");
        return Err(error.with_hint("Use broader words, or leave out date_after."));
    }
    let agreed = ranking
        .pages
        .iter()
        .filter(|page| page.queries.len() >= CONSENSUS.queries);
    report.summary(format!("Consensus posts: {}", agreed.count()));
    if let Some(after) = after {
        report.summary(format!("Posted after: {after}"));
    }
    report.section("Top posts", ranked_list(&ranking, CONSENSUS, POSTS_SHOWN));
    let lists = searches
        .found()
        .map(|(query, found)| query_list(query, found, 10));
    report.section("Results by query", lists.collect());
    report.next_step(match reddit {
        Some(_) => "The answers are in the comments: give the top ten URLs to `get_reddit_post`.",
        None => "The answers are in the comments: open the top posts before relying on them.",
    });
    report.next_step("Check what people claim against other sources, with `web_search`.");
    Ok(report.finish(ctx.elapsed()))
}

fn google_query(query: &str, after: Option<Date>) -> String {
    let mut full = query.to_owned();
    // An open quotation would swallow the operators.
    if query.matches('"').count() % 2 == 1 {
        full.push('"');
    }
    let limits_site = |word: &str| {
        let site = word
            .strip_prefix("site:")
            .and_then(|site| site.split('/').next());
        site.is_some_and(|host| host == "reddit.com" || host.ends_with(".reddit.com"))
    };
    if !query.to_lowercase().split([' ', '(', ')']).any(limits_site) {
        full.push_str(" site:reddit.com");
    }
    if let Some(after) = after {
        full.push_str(&format!(" after:{after}"));
    }
    full
}

/// Takes " : r/name" and " - Reddit" off the titles, and counts positions down the list.
fn tidy(mut found: Found) -> Found {
    for (hit, position) in found.hits.iter_mut().zip(1..) {
        let title = hit.title.strip_suffix(" - Reddit").unwrap_or(&hit.title);
        let title = match title.rsplit_once(" : r/") {
            Some((title, subreddit)) if !subreddit.contains(' ') => title,
            _ => title,
        };
        hit.title = title.to_owned();
        hit.position = position;
    }
    found
}
