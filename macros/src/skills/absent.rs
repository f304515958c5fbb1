//! Stands in for `skills` without its feature, which brings a YAML parser.

use proc_macro2::TokenStream;
use syn::{LitStr, Result};

use crate::errors::fail;

pub fn embed(folder: &LitStr) -> Result<TokenStream> {
    fail(
        folder,
        "skills need a feature; run `cargo add toolrack --features skills`",
    )
}
