//! Scores tools by the words of a query, with BM25 at its usual parameters.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, LazyLock},
};

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};
use toolrack_core::{Example, Primitive, Spec, extension::Function};
use unicode_segmentation::UnicodeSegmentation;

/// BM25's `k1`: how soon the repeats of a term stop counting.
const K1: f32 = 1.2;
/// BM25's `b`: how much the length of a text counts against it.
const B: f32 = 0.75;
/// A stop word counts only in a name, and just enough to tell `turn_on` from `turn_off`.
const STOP_WORD_WEIGHT: f32 = 0.1;

/// The terms of an endpoint's tools. A tool is known by its place among the endpoint's functions.
///
/// It holds counts and no weights. Those depend on the other tools, so each search works them out from
/// the tools that its caller may use, and the order of its matches tells nothing of the hidden ones.
pub(super) struct Index {
    /// For each term, the places of the tools that have it, and how often they do.
    postings: HashMap<String, Vec<(usize, f32)>>,
    /// The number of terms at each place.
    lengths: Vec<usize>,
}

impl Index {
    pub fn new(functions: &[Arc<Function>]) -> Self {
        let mut postings: HashMap<_, Vec<(usize, f32)>> = HashMap::new();
        let mut lengths = vec![0; functions.len()];
        let tools = (functions.iter().enumerate()).filter(|(_, function)| is_searched(function));
        for (place, tool) in tools {
            for stem in stems_of(tool) {
                lengths[place] += 1;
                let having = postings.entry(stem).or_default();
                match having.last_mut() {
                    Some((last, count)) if *last == place => *count += 1.0,
                    _ => having.push((place, 1.0)),
                }
            }
        }
        Self { postings, lengths }
    }

    /// The score at each place, which is 0 where `is_usable` is false or no term matches. A tool of
    /// average length that has each term of the query once scores 1.
    pub fn scores(&self, query: &str, is_usable: &[bool]) -> Vec<f32> {
        let weight = |is_stop_word| if is_stop_word { STOP_WORD_WEIGHT } else { 1.0 };
        let wanted: BTreeMap<_, _> = (terms(query).into_iter())
            .map(|term| (term.stem, weight(term.is_stop_word)))
            .collect();
        let lengths = (self.lengths.iter().zip(is_usable)).filter(|(_, is_usable)| **is_usable);
        let tools = lengths.clone().count() as f32;
        let mean_length = lengths.map(|(length, _)| length).sum::<usize>() as f32 / tools;

        let mut scores = vec![0.0; self.lengths.len()];
        let mut full_score = 0.0;
        for (stem, weight) in wanted {
            let having = self.postings.get(&stem).into_iter().flatten();
            let having = having.filter(|(place, _)| is_usable[*place]);
            let rarity = ((tools + 1.0) / (having.clone().count() as f32 + 0.5)).ln();
            full_score += weight * rarity;
            for &(place, count) in having {
                let length = self.lengths[place] as f32 / mean_length;
                let frequency = count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * length));
                scores[place] += weight * rarity * frequency;
            }
        }
        for score in scores.iter_mut().filter(|score| **score > 0.0) {
            *score /= full_score;
        }
        scores
    }
}

/// Whether a search can find it. The built-in tools are listed already, and an app's own are not
/// for the model.
pub(super) fn is_searched(function: &Function) -> bool {
    function.primitive() == Primitive::Tool && function.is_offered() && is_for_search(function)
}

/// The part of [`is_searched`] that is left to ask of an offered tool.
pub(super) fn is_for_search(tool: &Spec) -> bool {
    !(tool.is_built_in() || is_app_only(tool))
}

/// Whether hosts are told to keep it from the model.
pub(super) fn is_app_only(tool: &Spec) -> bool {
    let visibility = tool
        .meta()
        .and_then(|meta| meta["ui"]["visibility"].as_array());
    visibility.is_some_and(|shown_to| shown_to.iter().all(|who| who != "model"))
}

fn stems_of(tool: &Spec) -> Vec<String> {
    let mut texts = vec![tool.domain(), tool.title(), tool.description()];
    texts.extend(tool.examples().iter().map(Example::request));
    for (name, schema) in (tool.input_schema()["properties"].as_object().into_iter()).flatten() {
        // These say the same of every tool that has them.
        if tool.added_arguments().contains(&name.as_str()) {
            continue;
        }
        texts.push(name);
        texts.extend(schema["description"].as_str());
    }
    let others = (texts.into_iter().flat_map(terms)).filter(|term| !term.is_stop_word);
    let all = terms(tool.name()).into_iter().chain(others);
    all.map(|term| term.stem).collect()
}

static STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| stop_words::get("en").iter().copied().collect());

struct Term {
    stem: String,
    is_stop_word: bool,
}

/// `listGitHubRepos` gives `list`, `git`, `hub` and `repo`. Neighbours in such a word also count
/// together, so that `GitHub` and `github` meet.
fn terms(text: &str) -> Vec<Term> {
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
