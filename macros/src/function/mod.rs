//! `#[mcp_tool]`, `#[mcp_prompt]`, `#[mcp_resource]` and `#[mcp_event]`: read the [`signature`], the
//! [`options`] and each [`param`], [`check`] them against each other, then [`emit`].

mod app;
mod arg;
mod attributes;
mod cfg;
mod check;
mod domain;
mod emit;
mod event;
mod example;
mod file_limits;
mod options;
mod param;
mod parsed;
mod pattern;
mod placement;
mod primitive;
mod shim;
mod signature;
mod tasks;
mod uri;

use proc_macro2::TokenStream;
use quote::ToTokens;

use self::{parsed::Function, placement::DOMAIN_ALIAS, signature::Signature};
pub use self::{placement::Placement, primitive::Primitive};
use crate::{errors::Errors, tokens::rename};

pub fn expand(kind: Primitive, options: TokenStream, item: TokenStream) -> TokenStream {
    let mut item: Vec<_> = item.into_iter().collect();
    if let Some(branches) = cfg::branch(kind, &options, &item) {
        return branches;
    }
    let mut errors = Errors::default();
    // The function stays even after a mistake, so that its callers and the editor keep working.
    let mut output = attributes::without_helpers(&item);
    let (placement, mut options) = Placement::split(options);
    match placement {
        Placement::Free => {}
        Placement::Method(_) => {
            let body = item.pop();
            item = Vec::from_iter(rename(item, "Self", DOMAIN_ALIAS).into_iter().chain(body));
            options = rename(options, "Self", DOMAIN_ALIAS);
        }
        Placement::InvalidImpl => return output,
    }
    if let Some(signature) = Signature::parse(kind, &item, &mut errors)
        && errors
            .record(check::placement(kind, &placement, &signature))
            .is_some()
    {
        let function = Function::new(kind, placement, signature, options, &mut errors);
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
