//! Ranks tools by meaning too, with the vectors of an embeddings API.
//!
//! Background work embeds each tool at startup, and again when a refresh changes its text. The vector is
//! kept with the tool, and goes when the tool does. A search embeds its queries in one request. It ranks
//! by words alone if any tool that its caller may use has no vector yet, or if the API does not answer well
//! and in time.

#[cfg(target_family = "wasm")]
compile_error!(
    "toolrack's feature `embeddings` does not work in a Worker, which has no background work to embed the tools. Turn on `tool-search` in its place."
);

mod client;
mod health;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::anyhow;
use heck::ToTitleCase;
use tokio::sync::{Semaphore, watch};
use toolrack_core::{
    Example, Extension, Spec, StartError,
    extension::{Endpoint, Function, ServerHandle},
    platform::{Instant, sleep, spawn, timeout, timeout_at},
    util::lock,
};

pub(super) use self::client::Settings;
use self::{
    client::{Client, MAX_BATCH_TEXTS, MAX_TEXT_BYTES, TextsRefused, Vector, cut, dot},
    health::{Backoff, Health},
};
use super::{index::is_searched, ranking::Candidates};

/// How long a search waits for the vectors of its queries.
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
/// For this long after a change, a search waits for the vectors of the tools. Otherwise the first search
/// of a process, which for the command `call` is the only one, would never have them.
const TOOLS_TIMEOUT: Duration = Duration::from_secs(2);
/// The most requests for queries at once. Further searches rank by words alone.
const MAX_QUERY_REQUESTS: usize = 32;

pub(super) struct Embeddings {
    client: Client,
    health: Mutex<Health>,
    query_requests: Arc<Semaphore>,
    /// Until when a search waits for the vectors of the tools.
    wait_until: watch::Sender<Instant>,
}

/// A tool's vector, and the text that it stands for.
#[derive(Default)]
struct ToolVector(Mutex<Option<(String, Vector)>>);

/// Starts the background work with the server, if the settings name an API.
pub(super) fn add_to(
    extension: Extension,
    settings: Settings,
) -> Result<(Extension, Option<Arc<Embeddings>>), StartError> {
    let client = Client::new(settings).map_err(|error| StartError::new(format!("{error:#}")))?;
    let Some(client) = client else {
        return Ok((extension, None));
    };
    let embeddings = Arc::new(Embeddings {
        client,
        health: Mutex::default(),
        query_requests: Arc::new(Semaphore::new(MAX_QUERY_REQUESTS)),
        wait_until: watch::Sender::new(Instant::now()),
    });
    let checked = embeddings.clone();
    let extension = extension.check_service("embeddings API", move || {
        let embeddings = checked.clone();
        async move {
            let vectors = embeddings.client.embed(&["A check."]).await;
            vectors.map(drop).map_err(|error| format!("{error:#}"))
        }
    });
    let shared = embeddings.clone();
    let extension = extension.background(move |server| {
        // A search may come before the work is first polled.
        shared.wait_for_tools(TOOLS_TIMEOUT);
        shared.clone().follow_tools(server)
    });
    Ok((extension, Some(embeddings)))
}

impl Embeddings {
    fn wait_for_tools(&self, at_most: Duration) {
        self.wait_until.send_replace(Instant::now() + at_most);
    }

    /// Keeps a vector for each tool, for as long as the server runs.
    async fn follow_tools(self: Arc<Self>, server: ServerHandle) {
        let mut backoff = Backoff::new();
        while let Some(endpoint) = server.endpoint(None) {
            let embedded = self.embed_tools(&endpoint).await;
            self.wait_for_tools(Duration::ZERO);
            match embedded {
                Ok(()) => {
                    backoff = Backoff::new();
                    endpoint.replaced().await;
                    self.wait_for_tools(TOOLS_TIMEOUT);
                }
                Err(error) => {
                    lock(&self.health).warn(&error);
                    sleep(backoff.next_delay()).await;
                }
            }
        }
    }

    /// Embeds the tools that are new or have changed.
    async fn embed_tools(&self, endpoint: &Endpoint) -> anyhow::Result<()> {
        let mut missing = Vec::new();
        for tool in endpoint.functions.iter().filter(|tool| is_searched(tool)) {
            let text = text_of(tool);
            let mut known = lock(&tool.data::<ToolVector>().0);
            known.take_if(|(embedded, _)| *embedded != text);
            if known.is_none() {
                missing.push((tool, text));
            }
        }
        for batch in missing.chunks(MAX_BATCH_TEXTS) {
            let texts: Vec<_> = batch.iter().map(|(_, text)| text.as_str()).collect();
            let vectors = self.client.embed(&texts).await?;
            for ((tool, text), vector) in batch.iter().zip(vectors) {
                *lock(&tool.data::<ToolVector>().0) = Some((text.clone(), vector));
            }
        }
        Ok(())
    }

    /// The vectors for one search. There are none if it must rank by words alone.
    pub async fn for_search(
        self: &Arc<Self>,
        queries: &[String],
        candidates: &Candidates<'_>,
    ) -> Similarities {
        // A tool's name needs no meaning, and the API refuses an empty text.
        let has_meaning =
            |query: &&String| !query.trim().is_empty() && candidates.named(query).is_none();
        let queries: Vec<_> = queries.iter().filter(has_meaning).cloned().collect();
        if !queries.is_empty()
            && let Some(tools) = self.tool_vectors(candidates).await
            && !tools.is_empty()
            && let Some(queries) = self.query_vectors(queries).await
        {
            return Similarities { tools, queries };
        }
        Similarities::default()
    }

    async fn tool_vectors(&self, candidates: &Candidates<'_>) -> Option<Vec<(usize, Vector)>> {
        let all = || -> Option<Vec<_>> {
            (candidates.tools())
                .map(|(place, tool)| Some((place, vector_of(tool)?)))
                .collect()
        };
        if let Some(vectors) = all() {
            return Some(vectors);
        }
        let mut wait_until = self.wait_until.subscribe();
        let deadline = *wait_until.borrow();
        let _ = timeout_at(deadline, wait_until.wait_for(|at| *at <= Instant::now())).await;
        all()
    }

    async fn query_vectors(
        self: &Arc<Self>,
        queries: Vec<String>,
    ) -> Option<HashMap<String, Vector>> {
        let permit = self.query_requests.clone().try_acquire_owned().ok()?;
        if !lock(&self.health).admit_query(QUERY_TIMEOUT) {
            return None;
        }
        // The request outlives a search that gives up. Ollama unloads an idle model, and stops loading
        // it again when the request is cancelled.
        let this = self.clone();
        let request = spawn(async move {
            let _permit = permit;
            let texts: Vec<_> = queries.iter().map(|query| query.trim()).collect();
            let vectors = this.client.embed(&texts).await?;
            anyhow::Ok(queries.into_iter().zip(vectors).collect())
        });
        let vectors = match timeout(QUERY_TIMEOUT, request).await {
            Ok(ended) => ended.ok()?,
            Err(_) => Err(anyhow!("no answer within {QUERY_TIMEOUT:?}")),
        };
        let mut health = lock(&self.health);
        match &vectors {
            Ok(_) => health.query_succeeded(),
            // One caller's odd query must not take the embeddings from the others.
            Err(error) if error.is::<TextsRefused>() => health.warn(error),
            Err(error) => health.query_failed(error),
        }
        vectors.ok()
    }
}

/// What is embedded of a tool. A long description leaves room for the examples.
fn text_of(tool: &Spec) -> String {
    let description = cut(tool.description(), MAX_TEXT_BYTES / 2);
    let about = format!("{}: {description}", tool.name().to_title_case());
    let requests = tool.examples().iter().map(Example::request);
    let lines: Vec<_> = [about.as_str()].into_iter().chain(requests).collect();
    cut(&lines.join("\n"), MAX_TEXT_BYTES).to_owned()
}

fn vector_of(tool: &Function) -> Option<Vector> {
    let known = lock(&tool.data::<ToolVector>().0);
    known.as_ref().map(|(_, vector)| vector.clone())
}

/// The vectors of one search: of the tools that its caller may use, by their places, and of its queries.
#[derive(Default)]
pub(super) struct Similarities {
    tools: Vec<(usize, Vector)>,
    queries: HashMap<String, Vector>,
}

impl Similarities {
    /// Adds how near each tool is to the query to its score for the query's words.
    ///
    /// Each model has its own range of cosines, so they are scaled to run from 0 for the farthest tool to 1
    /// for the nearest. A tool that has all of the query's words scores about 1 for those, so the two count
    /// equally, and one word in common with a long query counts for little. Joining ranks instead of scores
    /// would treat that one word as it treats a full match.
    pub fn add_to(&self, mut scores: Vec<f32>, query: &str) -> Vec<f32> {
        let Some(query) = self.queries.get(query) else {
            return scores;
        };
        let cosines: Vec<_> = self
            .tools
            .iter()
            .map(|(_, tool)| dot(tool, query))
            .collect();
        let least = cosines.iter().copied().fold(f32::INFINITY, f32::min);
        let most = cosines.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        if most > least {
            for ((place, _), cosine) in self.tools.iter().zip(cosines) {
                scores[*place] += (cosine - least) / (most - least);
            }
        }
        scores
    }
}
