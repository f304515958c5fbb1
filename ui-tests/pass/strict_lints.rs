//! A shim's tokens count as the user's own, so lints see them.

#![deny(
    clippy::pedantic,
    clippy::nursery,
    clippy::absolute_paths,
    clippy::arithmetic_side_effects,
    clippy::as_conversions,
    clippy::min_ident_chars,
    clippy::missing_docs_in_private_items,
    clippy::single_char_lifetime_names,
    elided_lifetimes_in_paths,
    let_underscore_drop,
    single_use_lifetimes,
    trivial_casts,
    unreachable_pub,
    unused_lifetimes,
    unused_qualifications,
    unused_results
)]

use std::future::ready;

use toolrack::prelude::*;

/// Takes each kind of parameter.
#[mcp_tool(domain = "odd")]
async fn pass_lints(
    _ctx: &Ctx,
    _odd: &crate::Odd,
    text: String,
    #[cfg(test)] _flag: Option<bool>,
    #[arg(max = 5, default = 1)] _count: u8,
) -> Result<String, ToolError> {
    ready(Ok(text)).await
}

/// Takes none, and is no `async fn`.
#[mcp_tool(domain = "odd")]
const fn pass_lints_plainly() {}

/// Repeats a type that a lint is excused for.
#[mcp_tool(domain = "odd")]
#[expect(unused_qualifications, clippy::absolute_paths)]
async fn pass_lints_excused(text: std::string::String) -> String {
    ready(text).await
}

#[mcp_tools]
#[expect(clippy::unused_self)]
impl crate::Odd {
    /// Is a method.
    #[mcp_tool]
    async fn pass_lints_as_method(&self, _ctx: &Ctx, text: String) -> String {
        ready(text).await
    }

    /// Is a method, and no `async fn`.
    #[mcp_tool]
    const fn pass_lints_as_plain_method(&self) {}
}
