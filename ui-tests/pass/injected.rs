use std::{marker::PhantomData, rc::Rc};

use serde_json::json;
use toolrack::prelude::*;

use super::text;

struct Named<T>(PhantomData<T>);

impl<T: Send + Sync + 'static> FromCall for Named<T> {
    async fn from_call(_: &Ctx) -> Result<Self, ToolError> {
        Ok(Self(PhantomData))
    }
}

type Byte = Named<u8>;
type Perhaps<'a> = Option<&'a Named<u16>>;

/// Takes built values through generics, aliases and `cfg`, and holds what is not `Send`.
#[mcp_tool(domain = "odd")]
fn built(
    _: &Byte,
    #[cfg(not(test))] _: &NoSuchType,
    aliased: Perhaps<'_>,
    spelled: std::option::Option<&Named<u32>>,
    _: &crate::Odd,
) -> String {
    let both = Rc::new(aliased.is_some() && spelled.is_some());
    both.to_string()
}

/// Can run at compile time.
#[mcp_tool(domain = "odd")]
const fn constant() -> &'static str {
    "constant"
}

#[tokio::test]
async fn a_plain_function_takes_what_the_server_builds() {
    assert_eq!(text("built", json!({})).await, "true");
    assert_eq!(text("constant", json!({})).await, "constant");
}
