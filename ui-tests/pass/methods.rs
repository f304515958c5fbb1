use serde_json::json;
use toolrack::prelude::*;

use super::{properties, text};
use crate::Odd;

trait Measured {
    type Length;
}

impl Measured for Odd {
    type Length = u8;
}

#[mcp_tools]
impl Odd {
    const MAX_LENGTH: u8 = 9;

    /// Names `Self` in its types and its options.
    #[toolrack::mcp_tool]
    async fn method_with_self(
        #[arg(max = Self::MAX_LENGTH)] length: <Self as Measured>::Length,
        _odd: &Self,
    ) -> Json<<Self as Measured>::Length> {
        Json(length)
    }

    /// Spells its receiver out.
    #[mcp_tool(name = "method_typed")]
    #[expect(clippy::needless_arbitrary_self_type)]
    pub(crate) async fn r#type(self: &Self) -> &str {
        "typed"
    }

    /// Is removed.
    #[cfg(not(test))]
    #[mcp_tool]
    async fn method_under_cfg(&self, _missing: Missing) {}

    /// Is kept, with one of its parameters.
    #[cfg_attr(test, cfg_attr(all(), inline, mcp_tool))]
    async fn method_under_cfg(&self, #[cfg(test)] _kept: u8, #[cfg(not(test))] _removed: u8) {}

    /// Is served under two names.
    #[mcp_tool(name = "method_old", unlisted)]
    #[mcp_tool]
    fn method_new(&self) -> &'static str {
        "both"
    }
}

macro_rules! block {
    ($ty:ty; #[$attribute:meta] $name:ident; $item:item) => {
        #[mcp_tools]
        impl $ty {
            /// Is written by a macro.
            #[$attribute]
            async fn $name(&self) -> &'static str {
                "written"
            }

            $item
        }
    };
}

block! {
    crate::Odd;
    #[mcp_tool(read_only)] method_by_macro;
    /// Is passed as one item.
    #[mcp_tool]
    async fn method_as_item(&self, words: String) -> String {
        words
    }
}

/// Its indentation suggests an `impl` that has ended.
#[rustfmt::skip]
mod after_an_impl {
struct Plain;
impl Plain {
    const WORD: &str = "free"; }
    /// Is a free function.
    #[toolrack::mcp_tool(domain = "odd")]
    async fn function_after_impl() -> &'static str { Plain::WORD }
}

#[tokio::test]
async fn self_names_the_domain_in_types_and_options() {
    assert_eq!(properties("method_with_self").await["length"]["maximum"], 9);
    assert_eq!(text("method_typed", json!({})).await, "typed");
}

#[tokio::test]
async fn cfg_decides_on_methods_and_their_parameters() {
    let properties = properties("method_under_cfg").await;
    let names: Vec<_> = properties.as_object().unwrap().keys().collect();
    assert_eq!(names, ["kept"]);
}

#[tokio::test]
async fn one_method_can_be_two_tools() {
    assert_eq!(text("method_old", json!({})).await, "both");
    assert_eq!(text("method_new", json!({})).await, "both");
}

#[tokio::test]
async fn macro_rules_can_write_methods() {
    assert_eq!(text("method_by_macro", json!({})).await, "written");
    assert_eq!(text("method_as_item", json!({"words": "hi"})).await, "hi");
}

#[tokio::test]
async fn a_function_after_an_impl_is_free() {
    assert_eq!(text("function_after_impl", json!({})).await, "free");
}
