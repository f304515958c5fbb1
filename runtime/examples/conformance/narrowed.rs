//! Tools with `fields` and an example. The suite calls neither: they are for the checks with the
//! official clients and with the console.

use schemars::JsonSchema;
use serde::Serialize;
use toolrack::prelude::*;

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind")]
enum Tea {
    Loose { name: &'static str, grams: u32 },
    Bagged { name: &'static str, bags: u32 },
}

fn teas() -> Vec<Tea> {
    vec![
        Tea::Loose {
            name: "Sencha",
            grams: 50,
        },
        Tea::Bagged {
            name: "Assam",
            bags: 20,
        },
    ]
}

/// Gives a page of teas.
#[mcp_tool(
    domain = "conformance",
    read_only,
    fields,
    example("Name the first tea.", limit = 1, fields = ["name"])
)]
async fn test_narrowed_page(#[arg(flatten)] paging: Paging) -> Page<Tea> {
    paging.page_of(teas())
}

/// Gives all teas.
#[mcp_tool(domain = "conformance", read_only, fields)]
async fn test_narrowed_list() -> Json<Vec<Tea>> {
    Json(teas())
}
