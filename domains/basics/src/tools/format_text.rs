use icu_casemap::TitlecaseMapper;
use icu_locale_core::LanguageIdentifier;
use schemars::JsonSchema;
use serde::Deserialize;
use toolrack::prelude::*;
use unicode_segmentation::UnicodeSegmentation;

// An enum becomes a list of choices in the schema. Toolrack checks arguments against the schema
// before the function runs, so the function never meets a style that does not exist.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Style {
    Uppercase,
    Lowercase,
    Titlecase,
}

// An example is a request in a user's words and the arguments that serve it. The model reads it
// below the description, and the server does not start if it does not fit the schema.

/// Changes the case of text in any script, by Unicode's language-neutral rules.
#[mcp_tool(
    domain = "basics",
    read_only,
    open_world = false,
    example("Put this in capitals", text = "sale", style = "uppercase")
)]
async fn format_text(
    /// The text to change.
    text: String,
    /// The case to use. `titlecase` capitalises every word and lowers the rest of it.
    style: Style,
) -> String {
    match style {
        Style::Uppercase => text.to_uppercase(),
        Style::Lowercase => text.to_lowercase(),
        Style::Titlecase => titlecase(&text),
    }
}

// Title case is not "upper-case the first letter": `ǆ` becomes `ǅ`, `ﬁ` becomes `Fi`, and
// Georgian stays as it is.
fn titlecase(text: &str) -> String {
    let mapper = TitlecaseMapper::new();
    let any_language = LanguageIdentifier::UNKNOWN;
    text.split_word_bounds()
        .map(|word| mapper.titlecase_segment_to_string(word, &any_language, Default::default()))
        .collect()
}
