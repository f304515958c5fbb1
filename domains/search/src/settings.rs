//! The domain's environment variables.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolrack::{Secret, StartError};
use url::Url;

/// The search domain's settings, one field for each variable. None is required.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// A key from serper.dev. Turns on `web_search` and `search_reddit`.
    pub(crate) serper_api_key: Option<Secret>,
    /// The id of a Reddit app. With its secret, turns on `get_reddit_post`. Reddit is reported to
    /// be closing its API to new apps; `search_reddit` works without one.
    pub(crate) reddit_client_id: Option<Secret>,
    /// The secret of that Reddit app.
    pub(crate) reddit_client_secret: Option<Secret>,
    /// A token from scrape.do. Turns on `scrape_links`.
    pub(crate) scrapedo_api_key: Option<Secret>,
    /// A key from openrouter.ai. Turns on `deep_research` and the `use_llm` argument.
    pub(crate) openrouter_api_key: Option<Secret>,

    /// The model that `deep_research` asks first.
    pub(crate) research_model: String,
    /// The model that `deep_research` asks when the first one fails.
    pub(crate) research_fallback_model: String,
    /// How hard the research models think.
    pub(crate) default_reasoning_effort: Effort,
    /// The most search results that one research question may use, 10 to 200.
    pub(crate) default_max_urls: i64,
    /// Milliseconds for one research request, 1000 to 3600000. A call may take twice this.
    pub(crate) api_timeout_ms: i64,
    /// The folder whose files `deep_research` may attach. Unset, attachments are refused.
    pub(crate) research_files_root: Option<String>,
    /// The model behind `use_llm`.
    pub(crate) llm_extraction_model: String,
    /// Whether that model reasons before it answers.
    pub(crate) llm_enable_reasoning: bool,

    /// Milliseconds after which a tool other than `deep_research` returns what it has, 1000 to
    /// 3600000.
    pub(crate) search_deadline_ms: i64,
    /// Milliseconds before the first retry of a request, 1 to 30000. Later waits double.
    pub(crate) search_retry_delay_ms: i64,
    /// Serper requests in flight, and started in one second, 1 to 100. A free account allows 5.
    pub(crate) serper_concurrency: i64,
    /// Scrape.do requests in flight, 1 to 100. Set it to what your plan allows.
    pub(crate) scrapedo_concurrency: i64,
    /// The User-Agent for Reddit, which asks for `platform:app:version (by /u/you)`.
    pub(crate) reddit_user_agent: String,

    /// Where Serper is.
    #[schemars(url, pattern("^https?://"))]
    pub(crate) serper_base_url: String,
    /// The Reddit site that issues tokens and resolves share links.
    #[schemars(url, pattern("^https?://"))]
    pub(crate) reddit_auth_url: String,
    /// Where Reddit's data API is.
    #[schemars(url, pattern("^https?://"))]
    pub(crate) reddit_api_url: String,
    /// Where Scrape.do is.
    #[schemars(url, pattern("^https?://"))]
    pub(crate) scrapedo_base_url: String,
    /// Where OpenRouter is.
    #[schemars(url, pattern("^https?://"))]
    pub(crate) openrouter_base_url: String,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            serper_api_key: None,
            reddit_client_id: None,
            reddit_client_secret: None,
            scrapedo_api_key: None,
            openrouter_api_key: None,
            research_model: "~google/gemini-flash-latest".into(),
            research_fallback_model: "~openai/gpt-mini-latest".into(),
            default_reasoning_effort: Effort::High,
            default_max_urls: 100,
            api_timeout_ms: 1_800_000,
            research_files_root: None,
            llm_extraction_model: "openai/gpt-oss-120b:nitro".into(),
            llm_enable_reasoning: true,
            search_deadline_ms: 300_000,
            search_retry_delay_ms: 1_000,
            serper_concurrency: 5,
            scrapedo_concurrency: 10,
            reddit_user_agent: concat!("server:toolrack-search:", env!("CARGO_PKG_VERSION")).into(),
            serper_base_url: "https://google.serper.dev".into(),
            reddit_auth_url: "https://www.reddit.com".into(),
            reddit_api_url: "https://oauth.reddit.com".into(),
            scrapedo_base_url: "https://api.scrape.do".into(),
            openrouter_base_url: "https://openrouter.ai/api/v1".into(),
        }
    }
}

impl Settings {
    /// Brings each tuning value into its range. Schema bounds would stop the server instead, on
    /// a configuration that mcp-researchpowerpack runs with.
    pub(crate) fn clamp(&mut self) {
        clamp("DEFAULT_MAX_URLS", &mut self.default_max_urls, 10, 200);
        clamp("API_TIMEOUT_MS", &mut self.api_timeout_ms, 1_000, 3_600_000);
        clamp(
            "SEARCH_DEADLINE_MS",
            &mut self.search_deadline_ms,
            1_000,
            3_600_000,
        );
        clamp(
            "SEARCH_RETRY_DELAY_MS",
            &mut self.search_retry_delay_ms,
            1,
            30_000,
        );
        clamp("SERPER_CONCURRENCY", &mut self.serper_concurrency, 1, 100);
        clamp(
            "SCRAPEDO_CONCURRENCY",
            &mut self.scrapedo_concurrency,
            1,
            100,
        );
    }
}

fn clamp(variable: &str, value: &mut i64, min: i64, max: i64) {
    let clamped = (*value).clamp(min, max);
    if clamped != *value {
        tracing::warn!("{variable}={value} is outside {min} to {max}; using {clamped}");
        *value = clamped;
    }
}

pub(crate) fn millis(clamped: i64) -> Duration {
    Duration::from_millis(clamped.unsigned_abs())
}

/// The address of a service, checked at startup.
#[derive(Clone)]
pub(crate) struct BaseUrl(Url);

impl BaseUrl {
    pub fn parse(variable: &str, value: &str) -> Result<Self, StartError> {
        match Url::parse(value) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            // The value stays out of the message: a proxy's address may hold a password.
            _ => Err(StartError::new(format!(
                "{variable} must be a URL that starts with http:// or https://"
            ))),
        }
    }

    /// Appends path segments, each percent-encoded.
    pub fn join<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.0.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(segments);
        url
    }
}
