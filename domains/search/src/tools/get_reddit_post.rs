use toolrack::prelude::*;

use super::{distinct, thread};
use crate::{
    Search,
    deadline::in_time,
    failure::Failure,
    methods::{comments::Budget, extraction::Extraction},
    output::{Report, all_failed, describe, fair_shares, markdown::link},
    services::{
        OpenRouter, Reddit,
        reddit::{Link, Post},
    },
};

/// Reads Reddit posts with their best comments and replies. The posts of a call share a budget of
/// 1,000 comments, at most 200 each, so fewer posts means more depth.
#[mcp_tool(
    domain = "search",
    read_only,
    open_world,
    enabled = has_app,
    timeout = Search::timeout,
    example(
        "What do people say in this thread?",
        urls = ["https://redd.it/1abc23"],
        max_comments = 50
    )
)]
async fn get_reddit_post(
    reddit: &Reddit,
    openrouter: Option<&OpenRouter>,
    ctx: &Ctx,
    /// The posts: permalinks, redd.it links or share links.
    #[arg(min_len = 1, max_len = 50)]
    urls: Vec<String>,
    /// False gives the posts without comments.
    #[arg(default = true)]
    fetch_comments: bool,
    /// Comments for each post, up to 500, instead of the shared budget. Leave it out, or give 0, to
    /// share the budget.
    max_comments: Option<u32>,
    /// Has a model boil each post down to `what_to_extract`.
    #[arg(default = false)]
    use_llm: bool,
    /// What the model should pull out, with `use_llm`.
    #[arg(max_len = 5000)]
    what_to_extract: Option<String>,
) -> Result<String, ToolError> {
    let urls = distinct(urls, |url| {
        Link::parse(url)
            .map(|link| link.identity())
            .map_err(|_| url.clone())
    });
    let budget = match max_comments {
        _ if !fetch_comments => Budget::PerPost(0),
        None | Some(0) => Budget::Shared,
        Some(count) => Budget::PerPost(count as usize),
    };
    let mut report = Report::new("Reddit posts");
    let extraction = Extraction::new(
        openrouter,
        use_llm,
        what_to_extract.as_deref(),
        urls.len(),
        &mut report,
    );

    let steps = ctx.steps(urls.len() * if extraction.is_some() { 2 } else { 1 });
    let jobs = urls.iter().map(|url| {
        in_time(ctx, async move {
            reddit.post(&Link::parse(url)?, budget.ceiling()).await
        })
    });
    let jobs = jobs.collect();
    let posts = steps.all("Reading posts", jobs).await;
    let labels: Vec<String> = urls.iter().map(|url| link(url)).collect();
    all_failed(&labels, &posts)?;

    let available = |post: &Result<Post, Failure>| {
        post.iter()
            .flat_map(|post| &post.threads)
            .map(Vec::len)
            .sum()
    };
    let allowances = budget.allocate(&posts.iter().map(available).collect::<Vec<_>>());
    let mut drafts: Vec<Draft<'_>> = posts.iter().zip(allowances).map(Draft::new).collect();
    if let Some(extraction) = &extraction {
        let jobs = drafts
            .iter_mut()
            .map(|draft| draft.extract(extraction, ctx))
            .collect();
        steps.all("Extracting", jobs).await;
    }

    report.count("Posts", &posts);
    report.summary(match budget {
        Budget::Shared => "Comment budget: 1,000 shared, at most 200 for each post".to_owned(),
        Budget::PerPost(_) => format!("Comment budget: {} for each post", budget.ceiling()),
    });
    let wants: Vec<usize> = drafts
        .iter()
        .map(|draft| draft.note.len() + draft.text.len())
        .collect();
    let rooms = fair_shares(&wants, Report::room(drafts.len()));
    if rooms != wants {
        report.mark_cut();
    }
    for (number, ((draft, room), label)) in (1..).zip(drafts.into_iter().zip(rooms).zip(labels)) {
        report.section(format!("{number}. {label}"), draft.fitted(room));
    }
    report.next_step("Votes show what is popular, not what is true: check the claims that matter.");
    report.next_step(
        "For more of one discussion, call again with that post alone and a higher `max_comments`.",
    );
    Ok(report.finish(ctx.elapsed()))
}

/// In place of `requires`, which would send people after credentials that they may not get.
fn has_app(search: &Search) -> Result<(), &'static str> {
    search.reddit.as_ref().map(drop).ok_or(
        "Set REDDIT_CLIENT_ID and REDDIT_CLIENT_SECRET on the server to enable it. Reddit is \
         reported to be closing its API to new apps; search_reddit works without one.",
    )
}

/// One post's section, before it is fitted to the token budget.
struct Draft<'a> {
    note: String,
    text: String,
    /// The post and its allowance of comments, while `text` is that post's own.
    source: Option<(&'a Post, usize)>,
}

impl<'a> Draft<'a> {
    fn new((post, allowance): (&'a Result<Post, Failure>, usize)) -> Self {
        let text = match post {
            Ok(post) => thread::whole(post, allowance),
            Err(failure) => format!("Failed. {}", describe(failure)),
        };
        Self {
            note: String::new(),
            text,
            source: post.as_ref().ok().map(|post| (post, allowance)),
        }
    }

    async fn extract(&mut self, extraction: &Extraction<'_>, ctx: &Ctx) {
        let Some((post, _)) = self.source else {
            return;
        };
        match extraction.run(ctx, &self.text).await {
            Ok(extract) => {
                self.text = thread::header(post) + &extract;
                self.source = None;
            }
            Err(note) => self.note = note,
        }
    }

    fn fitted(self, room: usize) -> String {
        let room = room.saturating_sub(self.note.len());
        let text = match self.source {
            _ if self.text.len() <= room => self.text,
            Some((post, allowance)) => thread::fitted(post, allowance, room),
            None => thread::cut(self.text, room),
        };
        self.note + &text
    }
}
