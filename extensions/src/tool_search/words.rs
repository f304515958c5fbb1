//! Turns names, descriptions and queries into the terms that are compared.

use std::{collections::HashSet, sync::LazyLock};

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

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
