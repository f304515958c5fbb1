//! A model on OpenRouter: the setting that names it, and the room that its reasoning needs.

use serde_json::Value;

use super::service::items;
use crate::{
    failure::{Code, Failure},
    settings::Effort,
};

/// OpenRouter leaves out providers that cannot write as much as a request allows. The current
/// models of Google, OpenAI and Anthropic can all write this much.
const MAX_COMPLETION_TOKENS: usize = 64_000;
/// These choose among a model's providers, so the list of models does not have them.
const ROUTING_SUFFIXES: [&str; 4] = ["exacto", "floor", "nitro", "online"];

#[derive(Clone)]
pub struct Model {
    pub name: String,
    pub variable: &'static str,
}

impl Model {
    pub fn new(variable: &'static str, name: &str) -> Self {
        let name = name.trim().to_owned();
        Self { name, variable }
    }

    /// Whether the answer to `GET /models` has it. A preset belongs to an account, and passes.
    pub fn is_in(&self, list: &Value) -> bool {
        let name = self.name.split("@preset/").next().unwrap_or_default();
        let parts = name.split(':');
        let parts: Vec<_> = parts
            .filter(|part| !ROUTING_SUFFIXES.contains(part))
            .collect();
        let name = parts.join(":");
        let is_named = |model: &Value| model["id"] == name || model["canonical_slug"] == name;
        name.is_empty() || items(&list["data"]).iter().any(is_named)
    }

    /// Names the setting in a failure that may mean there is no such model. OpenRouter answers 404
    /// for a retired one, and 400 for one that it never had.
    pub fn blame(&self, mut failure: Failure) -> Failure {
        let is_unknown = failure.message.contains("not a valid model");
        if failure.code == Code::NotFound || is_unknown {
            let advice = format!(" Set {} to a model that it offers.", self.variable);
            failure.message.push_str(&advice);
        }
        failure
    }
}

/// A request has one limit for reasoning and answer together.
#[derive(Clone, Copy)]
pub struct Tokens {
    pub limit: usize,
    /// What is left for the answer if reasoning takes its whole share.
    pub answer: usize,
}

impl Tokens {
    pub fn for_answer(wanted: usize, effort: Effort) -> Self {
        // OpenRouter's figures. A model that must reason gets its lowest effort in place of none.
        let answer_percent = match effort {
            Effort::None | Effort::Minimal | Effort::Low => 80,
            Effort::Medium => 50,
            Effort::High => 20,
            Effort::Xhigh | Effort::Max => 5,
        };
        let answer = wanted.min(MAX_COMPLETION_TOKENS * answer_percent / 100);
        let limit = (answer * 100).div_ceil(answer_percent);
        Self { limit, answer }
    }
}
