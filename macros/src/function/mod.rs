//! `#[mcp_tool]`, `#[mcp_prompt]` and `#[mcp_resource]`: read the [`signature`], the [`options`]
//! and each [`param`], [`check`] them against each other, then [`emit`].

mod app;
mod arg;
mod check;
mod durability;
mod emit;
mod options;
mod param;
mod pattern;
mod signature;
mod uri;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{LitStr, ext::IdentExt};

use self::{options::FunctionOptions, param::Param, signature::Signature};
use crate::{docs::Docs, errors::Errors};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Tool,
    Prompt,
    Resource,
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
        }
    }
}

/// All that the user said about one function.
struct Function {
    kind: Kind,
    name: LitStr,
    docs: Docs,
    signature: Signature,
    options: FunctionOptions,
    params: Vec<Param>,
}

pub fn expand(kind: Kind, options: TokenStream, item: TokenStream) -> TokenStream {
    let item: Vec<_> = item.into_iter().collect();
    let mut errors = Errors::default();
    // The function stays even after a mistake, so that its callers and the editor keep working.
    let mut output = signature::without_helper_attributes(&item);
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

impl Function {
    fn new(kind: Kind, signature: Signature, options: TokenStream, errors: &mut Errors) -> Self {
        let options = FunctionOptions::parse(kind, options, errors);
        let ident = &signature.ident;
        let own_name = || LitStr::new(&ident.unraw().to_string(), ident.span());
        let params = signature
            .inputs
            .iter()
            .map(|input| Param::new(input, errors));
        Self {
            kind,
            name: options.name.clone().unwrap_or_else(own_name),
            docs: Docs::of(&signature.attrs),
            params: params.collect(),
            signature,
            options,
        }
    }
}
