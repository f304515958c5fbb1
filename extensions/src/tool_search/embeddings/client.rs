//! The client of an embeddings API that is compatible with OpenAI's.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::{
    StatusCode, Url,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
    redirect::Policy,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolrack_core::{
    Secret,
    util::{decode, is_loopback_host},
};

/// OpenAI takes 8,192 tokens in a text and 300,000 in a request, and no token is shorter than a byte.
pub(super) const MAX_TEXT_BYTES: usize = 2000;
pub(super) const MAX_BATCH_TEXTS: usize = 32;
/// Long enough for a local server to load its model and embed a batch on a CPU.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_DIMENSIONS: usize = 4096;
/// Room for a vector of [`MAX_DIMENSIONS`] in indented JSON.
const MAX_REPLY_BYTES_PER_TEXT: usize = MAX_DIMENSIONS * 48;

/// An embedding, scaled to a length of 1.
pub(super) type Vector = Arc<[f32]>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(in crate::tool_search) struct Settings {
    /// An embeddings API like OpenAI's, such as `http://localhost:11434/v1` for Ollama. With it, tool
    /// search ranks by meaning too.
    mcp_embeddings_url: Option<String>,
    /// The name of the embedding model at that API.
    mcp_embeddings_model: Option<String>,
    /// That API's key, if it needs one.
    mcp_embeddings_key: Option<Secret>,
}

pub(super) struct Client {
    http: reqwest::Client,
    url: Url,
    model: String,
    /// The size of the first vectors. Those of another size are from another model.
    dimensions: OnceLock<usize>,
}

/// The API has refused these texts, and may well take others.
#[derive(Debug)]
pub(super) struct TextsRefused(StatusCode);

impl std::fmt::Display for TextsRefused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "it answered {}", self.0)
    }
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    /// The place of its text in the request. The order of the items is not promised.
    index: usize,
    embedding: Vec<f32>,
}

impl Client {
    /// There is none if no setting asks for one.
    pub fn new(settings: Settings) -> anyhow::Result<Option<Self>> {
        let Some(url) = settings.mcp_embeddings_url else {
            ensure!(
                settings.mcp_embeddings_model.is_none() && settings.mcp_embeddings_key.is_none(),
                "MCP_EMBEDDINGS_MODEL and MCP_EMBEDDINGS_KEY need MCP_EMBEDDINGS_URL"
            );
            return Ok(None);
        };
        let url = Url::parse(&url).ok();
        let mut url = url.filter(|url| matches!(url.scheme(), "http" | "https")).context(
            "MCP_EMBEDDINGS_URL must be an http:// or https:// address, such as http://localhost:11434/v1",
        )?;
        let base = url.path().trim_end_matches('/');
        let path = format!("{}/embeddings", base.trim_end_matches("/embeddings"));
        url.set_path(&path);
        let model = settings.mcp_embeddings_model.context(
            "MCP_EMBEDDINGS_URL needs MCP_EMBEDDINGS_MODEL, the name of an embedding model at that API",
        )?;

        let mut headers = HeaderMap::new();
        if let Some(key) = settings.mcp_embeddings_key {
            let mut value = HeaderValue::try_from(format!("Bearer {}", key.expose()))
                .context("MCP_EMBEDDINGS_KEY has a character that a header cannot hold")?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        // A redirect would take the users' queries to an address that the operator has not named.
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("toolrack/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(Policy::none())
            // Other crates may turn on HTTP/2, where one dead connection would fail every request.
            .http1_only()
            .timeout(REQUEST_TIMEOUT);
        if url.host_str().is_some_and(is_loopback_host) {
            http = http.no_proxy();
        }
        Ok(Some(Self {
            http: (http.build()).context("cannot set up TLS for MCP_EMBEDDINGS_URL")?,
            url,
            model,
            dimensions: OnceLock::new(),
        }))
    }

    /// The vector of each text, in their order. An error quotes neither the address nor the reply, which
    /// may hold a key or a query.
    pub async fn embed(&self, texts: &[&str]) -> anyhow::Result<Vec<Vector>> {
        let body = self.post(texts).await?;
        let reply =
            decode::<Reply>(&body).map_err(|_| anyhow!("its reply is not a list of embeddings"));
        let mut items = reply?.data;
        items.sort_by_key(|item| item.index);
        ensure!(
            items.iter().map(|item| item.index).eq(0..texts.len()),
            "its reply does not have one embedding for each text"
        );
        let vectors = items.iter().map(|item| normalise(&item.embedding));
        let vectors = vectors.collect::<anyhow::Result<Vec<_>>>()?;
        let size = vectors.first().map_or(0, |vector| vector.len());
        ensure!(
            vectors.iter().all(|vector| vector.len() == size),
            "its embeddings differ in size"
        );
        let known = *self.dimensions.get_or_init(|| size);
        ensure!(
            size == known,
            "its embeddings had {known} dimensions and now have {size}; restart this server if the model has changed"
        );
        Ok(vectors)
    }

    async fn post(&self, texts: &[&str]) -> anyhow::Result<Vec<u8>> {
        let input: Vec<_> = texts.iter().map(|text| cut(text, MAX_TEXT_BYTES)).collect();
        let request = json!({ "model": self.model, "input": input });
        let response = self.http.post(self.url.clone()).json(&request).send().await;
        let mut response = response.map_err(reqwest::Error::without_url)?;
        let status = response.status();
        match status.as_u16() {
            200 => {}
            400 | 413 | 422 => bail!(TextsRefused(status)),
            401 | 403 => bail!("it answered {status}; check MCP_EMBEDDINGS_KEY"),
            404 => bail!("it answered {status}; check MCP_EMBEDDINGS_URL and MCP_EMBEDDINGS_MODEL"),
            _ => bail!("it answered {status}"),
        }
        let mut body = Vec::new();
        while let Some(chunk) = (response.chunk().await).map_err(reqwest::Error::without_url)? {
            body.extend_from_slice(&chunk);
            ensure!(
                body.len() <= texts.len() * MAX_REPLY_BYTES_PER_TEXT,
                "its reply is too large"
            );
        }
        Ok(body)
    }
}

/// The start of `text`, of at most this many bytes.
pub(super) fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn normalise(embedding: &[f32]) -> anyhow::Result<Vector> {
    ensure!(
        embedding.len() <= MAX_DIMENSIONS,
        "its embeddings have more than {MAX_DIMENSIONS} dimensions"
    );
    let length = dot(embedding, embedding).sqrt();
    ensure!(
        length.is_normal(),
        "an embedding is empty, zero or infinite"
    );
    Ok(embedding.iter().map(|number| number / length).collect())
}

/// For two [`Vector`]s, this is the cosine of their angle.
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
