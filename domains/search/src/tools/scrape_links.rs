use std::time::Duration;

use toolrack::prelude::*;
use url::Url;

use super::distinct;
use crate::{
    Search,
    failure::Failure,
    methods::{extraction::Extraction, scraping::Scraping},
    output::{
        Report, all_failed, describe,
        markdown::{inline, link, quote},
    },
    services::{
        OpenRouter, ScrapeDo,
        scrapedo::{Bill, Mode},
    },
};

/// Reads web pages as Markdown, rendering those that need JavaScript. The pages of a call share a
/// budget of 32,000 tokens: for many or long pages, set `use_llm` and say what to extract.
#[mcp_tool(
    domain = "search",
    read_only,
    open_world,
    requires = "SCRAPEDO_API_KEY",
    timeout = Search::timeout,
    example(
        "What does this product cost?",
        urls = ["https://example.com/pricing"],
        use_llm = true,
        what_to_extract = "Each plan and its price"
    )
)]
async fn scrape_links(
    search: &Search,
    scrapedo: &ScrapeDo,
    openrouter: Option<&OpenRouter>,
    ctx: &Ctx,
    /// The pages, as http or https URLs.
    #[arg(min_len = 1, max_len = 50)]
    urls: Vec<String>,
    /// Seconds allowed for each attempt at a page.
    #[arg(min = 5, max = 120, default = 30)]
    timeout: u32,
    /// Has a model boil each page down to `what_to_extract`.
    #[arg(default = false)]
    use_llm: bool,
    /// What the model should pull out, with `use_llm`.
    #[arg(max_len = 1000)]
    what_to_extract: Option<String>,
) -> Result<String, ToolError> {
    let urls = distinct(urls, |url| Url::parse(url).map_err(|_| url.clone()));
    let mut report = Report::new("Scraped pages");
    let extraction = Extraction::new(
        openrouter,
        use_llm,
        what_to_extract.as_deref(),
        urls.len(),
        &mut report,
    );
    let steps = ctx.steps(urls.len());
    let scraping = Scraping {
        client: scrapedo,
        cleaner: &search.cleaner,
        ctx,
        timeout: Duration::from_secs(timeout.into()),
        bill: Bill::default(),
    };

    let jobs = urls
        .iter()
        .map(|url| section(&scraping, extraction.as_ref(), url))
        .collect();
    let pages = steps.all("Scraping", jobs).await;
    let labels: Vec<String> = urls.iter().map(|url| link(url)).collect();
    let credits = credits(&scraping.bill);
    all_failed(&labels, &pages).map_err(|error| error.with_details(credits.clone()))?;

    report.count("Pages", &pages);
    report.summary(credits);
    let mut sections: Vec<_> = (1..).zip(labels).zip(pages).collect();
    sections.sort_by_key(|(_, page)| page.is_ok());
    for ((number, label), page) in sections {
        let body = page.unwrap_or_else(|failure| format!("Failed. {}", describe(&failure)));
        report.section(format!("{number}. {label}"), body);
    }
    report.next_step("Follow the links that matter with another call, and check key claims against a second source.");
    Ok(report.finish(ctx.elapsed()))
}

async fn section(
    scraping: &Scraping<'_>,
    extraction: Option<&Extraction<'_>>,
    url: &str,
) -> Result<String, Failure> {
    let page = scraping.scrape(url).await?;
    let mut body = String::from(match page.mode {
        Mode::Plain => "",
        Mode::Rendered => "Rendered in a browser.\n\n",
        Mode::RenderedInUs => "Rendered in a browser in the US.\n\n",
    });
    body.extend(page.notes.iter().map(|note| inline(note, 500) + "\n\n"));
    if page.markdown.is_empty() {
        return Ok(body + "The page has no text.");
    }
    if let Some(extraction) = extraction {
        match extraction.run(scraping.ctx, &page.markdown).await {
            Ok(extract) => return Ok(body + &extract),
            Err(note) => body.push_str(&note),
        }
    }
    Ok(body + &quote(&page.markdown, 0))
}

fn credits(bill: &Bill) -> String {
    match bill.unpriced() {
        0 => format!("Credits used: {}", bill.credits()),
        unpriced => format!(
            "Credits used: at least {} (requests with no reported cost: {unpriced})",
            bill.credits()
        ),
    }
}
