use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use toolrack::prelude::*;

use crate::{
    Lens,
    model::{
        Visibility, keys_and_types,
        lens::{LensSummary, WhichVersion},
        template::{Param, Values},
    },
};

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum MatchStatus {
    #[default]
    NoMatch,
    NeedsParams,
    Ready,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
struct Match {
    status: MatchStatus,
    /// The prompt to carry out, when the status is `ready`.
    resolved_prompt: Option<String>,
    /// The best match.
    lens: Option<LensSummary>,
    /// Required labels without a value.
    missing: Vec<String>,
    all_parameters: Vec<Param>,
    other_matches: Vec<LensSummary>,
}

/// Searches as `search_lenses` does, and fills in the template of the best match.
#[mcp_tool(
    domain = "lens",
    read_only,
    open_world = false,
    example(
        "Use my summary prompt on this",
        query = "summary",
        param_values = {"Text": "Sales rose."}
    )
)]
async fn find_and_run_lens(
    lens: &Lens,
    caller: &Caller,
    /// Text to find in a title or a template, whatever its case.
    #[arg(min_len = 1, max_len = 200)]
    query: String,
    /// A value for each parameter, by label. Case is ignored, and so are other keys.
    #[arg(default = BTreeMap::new())]
    param_values: BTreeMap<String, String>,
    /// Only lenses with this visibility.
    visibility: Option<Visibility>,
) -> Result<Json<Match>, ToolError> {
    let values = Values::new(&param_values)?;
    let paging = Paging {
        limit: 5,
        offset: 0,
    };
    let hits = lens
        .store
        .search_lenses(caller, &query, visibility, paging)
        .await?;
    let mut outcome = Match::default();
    let mut hits = hits.items.into_iter();
    let Some(best) = hits.next() else {
        return Ok(Json(outcome));
    };
    outcome.other_matches = hits.collect();

    let found = lens
        .store
        .lens_at(caller, best.lens_id, WhichVersion::Head)
        .await?;
    outcome.lens = Some(best);
    outcome.missing = found.version.template.missing(&values);
    outcome.all_parameters = found.version.template.params.clone();
    if outcome.missing.is_empty() {
        outcome.status = MatchStatus::Ready;
        outcome.resolved_prompt = Some(found.fill(&values)?.resolved_prompt);
    } else {
        outcome.status = MatchStatus::NeedsParams;
    }
    Ok(Json(outcome))
}
