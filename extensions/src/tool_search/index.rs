//! Ranks tools for a query, with BM25 at its usual parameters.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, LazyLock},
};

use bm25::{EmbedderBuilder, TokenEmbedder, Tokenizer};
use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};
use toolrack_core::{Primitive, Spec, extension::Function};
use unicode_segmentation::UnicodeSegmentation;

/// A stop word counts only in a name, and just enough to tell `turn_on` from `turn_off`.
const STOP_WORD_WEIGHT: f32 = 0.1;

/// `bm25` weighs the terms. Its own scorer reads every matching text again for each word of a
/// query, so the weights are kept by term here.
pub(super) struct Index {
    /// For each term, the functions that have it, by their place in the endpoint, with its weight.
    postings: HashMap<String, Vec<(usize, f32)>>,
    places: usize,
    tools: usize,
}

/// Hands `bm25` the terms that [`document`] has joined, as they are.
struct Terms;

impl Tokenizer for Terms {
    fn tokenize(&self, document: &str) -> Vec<String> {
        document.split_whitespace().map(str::to_owned).collect()
    }
}

impl TokenEmbedder for Terms {
    type EmbeddingSpace = String;

    fn embed(term: &str) -> String {
        term.to_owned()
    }
}

impl Index {
    pub fn new(functions: &[Arc<Function>]) -> Self {
        let tools = (functions.iter().enumerate()).filter(|(_, function)| is_searched(function));
        let (places, documents): (Vec<_>, Vec<_>) =
            tools.map(|(place, tool)| (place, document(tool))).unzip();
        let documents: Vec<_> = documents.iter().map(String::as_str).collect();
        let embedder =
            EmbedderBuilder::<Terms, _>::with_tokenizer_and_fit_to_corpus(Terms, &documents)
                .build();
        let mut postings: HashMap<_, Vec<(usize, f32)>> = HashMap::new();
        for (&place, document) in places.iter().zip(documents) {
            for term in embedder.embed(document).0 {
                let having = postings.entry(term.index).or_default();
                if having.last().is_none_or(|(last, _)| *last != place) {
                    having.push((place, term.value));
                }
            }
        }
        Self {
            postings,
            places: functions.len(),
            tools: places.len(),
        }
    }

    /// The places of the tools that match: the best first, and equals in name order.
    pub fn rank(&self, query: &str) -> impl Iterator<Item = usize> + use<> {
        let weight = |is_stop_word| if is_stop_word { STOP_WORD_WEIGHT } else { 1.0 };
        let wanted: BTreeMap<_, _> = (terms(query).into_iter())
            .map(|term| (term.stem, weight(term.is_stop_word)))
            .collect();
        let mut scores: Vec<_> = (0..self.places).map(|place| (place, 0.0_f32)).collect();
        for (stem, weight) in wanted {
            let having = self.postings.get(&stem).map_or(&[][..], Vec::as_slice);
            let rarity = ((self.tools as f32 + 1.0) / (having.len() as f32 + 0.5)).ln();
            for &(place, in_tool) in having {
                scores[place].1 += weight * rarity * in_tool;
            }
        }
        scores.retain(|(_, score)| *score > 0.0);
        scores.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        scores.into_iter().map(|(place, _)| place)
    }
}

/// Whether a search can find it. The built-in tools are listed already, and an app's own are not
/// for the model.
pub(super) fn is_searched(function: &Function) -> bool {
    function.primitive() == Primitive::Tool
        && function.is_offered()
        && !(function.is_built_in() || is_app_only(function))
}

/// Whether hosts are told to keep it from the model.
pub(super) fn is_app_only(tool: &Spec) -> bool {
    let visibility = tool
        .meta()
        .and_then(|meta| meta["ui"]["visibility"].as_array());
    visibility.is_some_and(|shown_to| shown_to.iter().all(|who| who != "model"))
}

fn document(tool: &Spec) -> String {
    let mut texts = vec![tool.domain(), tool.title(), tool.description()];
    for (name, schema) in (tool.input_schema()["properties"].as_object().into_iter()).flatten() {
        texts.push(name);
        texts.extend(schema["description"].as_str());
    }
    let others = (texts.into_iter().flat_map(terms)).filter(|term| !term.is_stop_word);
    let all = terms(tool.name()).into_iter().chain(others);
    all.map(|term| term.stem).collect::<Vec<_>>().join(" ")
}

static STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| stop_words::get("en").iter().copied().collect());

pub(super) struct Term {
    pub stem: String,
    pub is_stop_word: bool,
}

/// `listGitHubRepos` gives `list`, `git`, `hub` and `repo`. Neighbours in such a word also count
/// together, so that `GitHub` and `github` meet.
pub(super) fn terms(text: &str) -> Vec<Term> {
    let stemmer = Stemmer::create(Algorithm::English);
    let term = |word: &str| Term {
        stem: stemmer.stem(word).into_owned(),
        is_stop_word: STOP_WORDS.contains(word),
    };
    let mut terms = Vec::new();
    let words = text.unicode_words();
    for word in words.flat_map(|word| word.split(['_', '.', ':', '\'', '’'])) {
        let snake = word.to_snake_case();
        let parts: Vec<_> = snake.split_terminator('_').collect();
        terms.extend(parts.iter().map(|part| term(part)));
        terms.extend(parts.windows(2).map(|pair| term(&pair.concat())));
    }
    terms
}
