use toolrack::prelude::*;

use crate::{
    Lens,
    model::{
        Visibility,
        lens::LensDetails,
        template::{Declaration, Template},
    },
    store::lens_edits::NewLens,
};

/// Saves a prompt template as a new lens.
#[mcp_tool(
    domain = "lens",
    scope = "lens:write",
    destructive = false,
    open_world = false,
    example(
        "Save a prompt for summaries",
        title = "Summary",
        template_body = "Summarise [[Text]] in five short bullets, for [[Audience!]]."
    )
)]
async fn create_lens(
    lens: &Lens,
    caller: &Caller,
    /// A name to find it by.
    #[arg(min_len = 1, max_len = 200)]
    title: String,
    /// The prompt, of at least 50 characters. `[[Label]]` is a required parameter and `[[Label!]]`
    /// an optional one. `[[\Label]]` gives the text `[[Label]]`.
    #[arg(max_len = 100_000)]
    template_body: String,
    /// What it is for.
    #[arg(max_len = 2_000)]
    description: Option<String>,
    /// Who can read it: you (private), your organisation (community) or anyone (public).
    #[arg(default = Visibility::Private)]
    visibility: Visibility,
    /// Overrides which parameters are optional. Usually not needed.
    #[arg(max_len = 100)]
    params: Option<Vec<Declaration>>,
) -> Result<Json<LensDetails>, ToolError> {
    let template = Template::new(template_body, &params.unwrap_or_default())?;
    let new = NewLens {
        title,
        description,
        visibility,
        template,
    };
    lens.store.create_lens(caller, new).await.map(Json)
}
