//! OpenRouter: the models behind research and extraction.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolrack::{Secret, StartError};

use super::{
    Http,
    model::{Model, Tokens},
    service::{Profile, Service, items, text},
};
use crate::{
    failure::{Code, Failure},
    settings::{BaseUrl, Effort, Settings, millis},
};

const CONCURRENCY: usize = 3;
const EXTRACTION_TIMEOUT: Duration = Duration::from_secs(120);
const LIST_TIMEOUT: Duration = Duration::from_secs(8);
const RESULTS_PER_SEARCH: i64 = 20;
const PROFILE: Profile = Profile {
    name: "OpenRouter",
    variables: "OPENROUTER_API_KEY",
    billed: true,
};

#[derive(Clone)]
pub struct OpenRouter {
    // Two limits, so that research, which takes minutes, cannot hold up extraction.
    research: Service,
    extraction: Service,
    base: BaseUrl,
    key: Secret,
    pub research_model: Model,
    pub fallback_model: Model,
    research_timeout: Duration,
    effort: Effort,
    max_urls: i64,
    extraction_model: Model,
    extraction_reasons: bool,
}

pub struct Prompt<'a> {
    pub system: &'a str,
    pub user: &'a str,
    /// For the answer alone. Reasoning comes on top.
    pub max_tokens: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Completion {
    pub model: String,
    pub text: String,
    pub citations: Vec<Citation>,
    pub tokens: Option<u64>,
    pub searches: Option<u64>,
    /// How the text was cut off, if it was.
    pub cut: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Citation {
    pub url: String,
    pub title: String,
}

impl OpenRouter {
    pub fn new(http: &Arc<Http>, settings: &Settings) -> Result<Option<Self>, StartError> {
        let Some(key) = settings.openrouter_api_key.clone() else {
            return Ok(None);
        };
        let base = BaseUrl::parse("OPENROUTER_BASE_URL", &settings.openrouter_base_url)?;
        Ok(Some(Self {
            research: Service::new(PROFILE, http, CONCURRENCY),
            extraction: Service::new(PROFILE, http, CONCURRENCY),
            base,
            key,
            research_model: Model::new("RESEARCH_MODEL", &settings.research_model),
            fallback_model: Model::new(
                "RESEARCH_FALLBACK_MODEL",
                &settings.research_fallback_model,
            ),
            research_timeout: millis(settings.api_timeout_ms),
            effort: settings.default_reasoning_effort,
            max_urls: settings.default_max_urls,
            extraction_model: Model::new("LLM_EXTRACTION_MODEL", &settings.llm_extraction_model),
            extraction_reasons: settings.llm_enable_reasoning,
        }))
    }

    /// Fails unless OpenRouter offers every configured model.
    pub async fn check_models(&self) -> Result<(), Failure> {
        let attempt = || async {
            let request = |client: &reqwest::Client| {
                client
                    .get(self.base.join(["models"]))
                    .bearer_auth(self.key.expose())
                    .timeout(LIST_TIMEOUT)
            };
            self.research.json(&self.research.call(request).await?)
        };
        let list = self.research.with_retries(attempt).await?;
        if !list["data"].is_array() {
            return Err(self.research.unreadable("is not a list of models"));
        }
        let missing: Vec<_> = [
            &self.research_model,
            &self.fallback_model,
            &self.extraction_model,
        ]
        .into_iter()
        .filter(|model| !model.is_in(&list))
        .map(|model| format!("{}={}", model.variable, model.name))
        .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let message = format!("OpenRouter does not offer {}.", missing.join(" or "));
        Err(Failure::new(Code::NotFound, message))
    }

    /// How much of `wanted` a research answer can count on, beside the reasoning.
    pub fn answer_tokens(&self, wanted: usize) -> usize {
        Tokens::for_answer(wanted, self.effort).answer
    }

    /// Asks `model`, which may search the web.
    pub async fn research(
        &self,
        model: &Model,
        prompt: &Prompt<'_>,
    ) -> Result<Completion, Failure> {
        let mut body = body(model, prompt, self.effort);
        body["temperature"] = json!(0.3);
        body["reasoning"] = json!({ "effort": self.effort });
        body["tools"] = json!([{
            "type": "openrouter:web_search",
            "parameters": {
                // A model's own search engine ignores the two limits.
                "engine": "exa",
                "max_results": self.max_urls.min(RESULTS_PER_SEARCH),
                "max_total_results": self.max_urls,
            },
        }]);
        self.complete(&self.research, model, &body, self.research_timeout)
            .await
    }

    /// Asks the extraction model, which has only the prompt to go on.
    pub async fn extract(&self, prompt: &Prompt<'_>) -> Result<Completion, Failure> {
        let model = &self.extraction_model;
        // What `enabled` stands for. Some models reason that much unasked.
        let mut body = body(model, prompt, Effort::Medium);
        if self.extraction_reasons {
            body["reasoning"] = json!({ "enabled": true });
        }
        self.complete(&self.extraction, model, &body, EXTRACTION_TIMEOUT)
            .await
    }

    async fn complete(
        &self,
        service: &Service,
        model: &Model,
        body: &Value,
        timeout: Duration,
    ) -> Result<Completion, Failure> {
        let attempt = || async {
            let request = |client: &reqwest::Client| {
                client
                    .post(self.base.join(["chat", "completions"]))
                    .bearer_auth(self.key.expose())
                    .json(body)
                    .timeout(timeout)
            };
            let reply = service.call(request).await?;
            read(service, &service.json(&reply)?, model)
        };
        let completion = service.with_retries(attempt).await;
        completion.map_err(|failure| model.blame(failure))
    }
}

fn body(model: &Model, prompt: &Prompt<'_>, effort: Effort) -> Value {
    let Tokens { limit, answer } = Tokens::for_answer(prompt.max_tokens, effort);
    let system = format!("{} Keep your answer under {answer} tokens.", prompt.system);
    json!({
        "model": model.name,
        "messages": [
            { "role": "system", "content": system },
            { "role": "user", "content": prompt.user },
        ],
        "max_completion_tokens": limit,
    })
}

/// A 200 can hold a failure. A provider has worked on it by then, so it is never retried.
fn read(service: &Service, answer: &Value, model: &Model) -> Result<Completion, Failure> {
    let choice = &answer["choices"][0];
    if let Some(error) = [&answer["error"], &choice["error"]]
        .into_iter()
        .find(|error| !error.is_null())
    {
        let code = error["code"]
            .as_u64()
            .map_or(Code::Unavailable, Code::of_status);
        let message = error["message"]
            .as_str()
            .or(error.as_str())
            .unwrap_or_default();
        return Err(service.failure(code, "reported an error", message));
    }
    let content = text(&choice["message"]["content"]);
    let finish = choice["finish_reason"].as_str().unwrap_or_default();
    let problem = match (finish, content.trim()) {
        ("error", _) => Some("the model failed partway"),
        ("length", "") => Some("the model spent all its tokens on reasoning"),
        ("content_filter", "") => Some("a content filter withheld it"),
        (_, "") => Some("the model wrote nothing"),
        _ => None,
    };
    if let Some(problem) = problem {
        return Err(service.failure(Code::Unavailable, "gave no answer", problem));
    }
    let citations = items(&choice["message"]["annotations"])
        .iter()
        .filter_map(|annotation| {
            let citation = &annotation["url_citation"];
            Some(Citation {
                url: citation["url"].as_str()?.to_owned(),
                title: text(&citation["title"]),
            })
        });
    Ok(Completion {
        // The release that an alias stood for.
        model: answer["model"].as_str().unwrap_or(&model.name).to_owned(),
        text: content,
        citations: citations.collect(),
        tokens: answer["usage"]["total_tokens"].as_u64(),
        // The first name is the guide's; clients report the second.
        searches: ["server_tool_use", "server_tool_use_details"]
            .iter()
            .find_map(|name| answer["usage"][name]["web_search_requests"].as_u64()),
        cut: match finish {
            "length" => Some("cut off at its token limit".into()),
            "content_filter" => Some("cut off by a content filter".into()),
            _ => None,
        },
    })
}
