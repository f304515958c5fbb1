use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use toolrack::prelude::*;

use crate::{
    Lens,
    model::{
        Id, keys_and_types,
        template::{Param, Values},
    },
};

#[derive(Serialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
struct Validation {
    valid: bool,
    /// Required labels without a value.
    missing: Vec<String>,
    /// Keys that a run would ignore.
    unknown: Vec<String>,
    params: Vec<Param>,
}

/// Checks values against the parameters of a lens, without running it.
#[mcp_tool(domain = "lens", read_only, open_world = false)]
async fn validate_lens_params(
    lens: &Lens,
    caller: &Caller,
    /// The lens's id.
    lens_id: Id,
    /// The version to use. By default, the latest.
    version_id: Option<Id>,
    /// The values to check, by label.
    values: BTreeMap<String, String>,
) -> Result<Json<Validation>, ToolError> {
    let found = lens
        .store
        .lens_at(caller, lens_id, version_id.into())
        .await?;
    let template = found.version.template;
    let missing = template.missing(&Values::new(&values)?);
    Ok(Json(Validation {
        valid: missing.is_empty(),
        missing,
        unknown: template.unknown(values.into_keys()),
        params: template.params,
    }))
}
