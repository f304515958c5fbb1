//! Lenses and their versions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolrack::ToolError;

use super::{
    Id, Time, Visibility, keys_and_types,
    template::{Param, Template, Values},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LensStatus {
    Draft,
    Published,
    Archived,
}

/// A lens without its template.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
pub(crate) struct LensSummary {
    #[serde(alias = "id")]
    pub lens_id: Id,
    /// The owner.
    pub lenser_id: Id,
    pub title: String,
    pub description: Option<String>,
    pub visibility: Visibility,
    pub status: LensStatus,
    pub head_version_id: Id,
    pub created_at: Time,
    pub updated_at: Time,
}

/// A lens with its latest template.
#[derive(Serialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
pub(crate) struct LensDetails {
    #[serde(flatten)]
    pub lens: LensSummary,
    /// The lens that this one was forked from, if you can read it.
    pub parent_lens_id: Option<Id>,
    pub semver: String,
    #[serde(flatten)]
    pub template: Template,
}

/// A version without its template's body.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
pub(crate) struct VersionSummary {
    pub version_id: Id,
    pub semver: String,
    pub created_at: Time,
    pub params: Vec<Param>,
}

/// A template as it was saved. It never changes.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
pub(crate) struct Version {
    pub version_id: Id,
    pub lens_id: Id,
    pub semver: String,
    pub created_at: Time,
    #[serde(flatten)]
    pub template: Template,
}

#[derive(Clone, Copy)]
pub(crate) enum WhichVersion {
    Head,
    Id(Id),
    Number(u32),
}

impl WhichVersion {
    /// Reads `2.0.0`, `2.0`, `2` and `v2` alike. Anything else names no version.
    pub fn semver(text: &str) -> Self {
        let major = text
            .trim()
            .trim_start_matches(['v', 'V'])
            .trim_end_matches(".0");
        Self::Number(major.parse().unwrap_or(0))
    }
}

impl From<Option<Id>> for WhichVersion {
    fn from(id: Option<Id>) -> Self {
        id.map_or(Self::Head, Self::Id)
    }
}

/// A lens at one of its versions.
pub(crate) struct LensAt {
    pub lens: LensSummary,
    pub version: Version,
}

/// A filled template.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Prompt {
    /// The prompt to carry out.
    pub resolved_prompt: String,
    pub lens_id: Id,
    pub version_id: Id,
    pub lens_title: String,
    pub lens_description: Option<String>,
    /// The labels that were given a value.
    pub params_used: Vec<String>,
    /// The prompt's characters divided by four.
    pub estimated_input_tokens: usize,
}

impl LensAt {
    pub fn fill(self, values: &Values) -> Result<Prompt, ToolError> {
        let Self { lens, version } = self;
        let template = &version.template;
        let missing = template.missing(values);
        if !missing.is_empty() {
            let message = format!("No value for: {}.", missing.join(", "));
            return Err(
                ToolError::new("MISSING_PARAMS", message).with_details(json!({
                    "missing": missing,
                    "all_parameters": template.params,
                    "lens_title": lens.title,
                    "lens_description": lens.description,
                })),
            );
        }
        let resolved_prompt = template.fill(values)?;
        Ok(Prompt {
            estimated_input_tokens: resolved_prompt.chars().count().div_ceil(4),
            resolved_prompt,
            lens_id: lens.lens_id,
            version_id: version.version_id,
            lens_title: lens.title,
            lens_description: lens.description,
            params_used: template.labels(|param| values.get(&param.label).is_some()),
        })
    }
}
