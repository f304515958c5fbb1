//! `#[mcp_tool]`, `#[mcp_prompt]` and `#[mcp_resource]`: read the [`signature`], the [`options`]
//! and each [`param`], [`check`] them against each other, then [`emit`].

mod app;
mod arg;
mod attributes;
mod cfg;
mod check;
mod emit;
mod options;
mod param;
mod parsed;
mod pattern;
mod primitive;
mod shim;
mod signature;
mod tasks;
mod uri;

use proc_macro2::TokenStream;
use quote::ToTokens;

pub use self::primitive::Primitive;
use self::{parsed::Function, signature::Signature};
use crate::errors::Errors;

pub fn expand(kind: Primitive, options: TokenStream, item: TokenStream) -> TokenStream {
    let item: Vec<_> = item.into_iter().collect();
    if let Some(branches) = cfg::branch(kind, &options, &item) {
        return branches;
    }
    let mut errors = Errors::default();
    // The function stays even after a mistake, so that its callers and the editor keep working.
    let mut output = attributes::without_helpers(&item);
    if let Some(signature) = Signature::parse(kind, &item, &mut errors) {
        let function = Function::new(kind, signature, options, &mut errors);
        check::function(&function, &mut errors);
        if function.params.len() > 7 {
            // Clippy's advice, to group them in a struct, would change the tool's schema.
            output = quote::quote!(#[allow(clippy::too_many_arguments)] #output);
        }
        if errors.is_empty() {
            output.extend(emit::registration(&function));
        }
    }
    errors.to_tokens(&mut output);
    output
}
