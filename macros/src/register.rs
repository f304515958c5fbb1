//! What every macro emits: an entry in a linkme slice, and its source.

use std::env;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::{
    runtime::TOOLRACK,
    rustc::{CrateType, INVOCATION},
};

/// Adds `value`, of type `ty`, to one of the runtime's slices.
pub fn entry(slice: &str, ty: TokenStream, value: TokenStream) -> TokenStream {
    let slice = Ident::new(slice, Span::call_site());
    quote! {
        #[#TOOLRACK::__private::linkme::distributed_slice(#TOOLRACK::__private::#slice)]
        #[linkme(crate = #TOOLRACK::__private::linkme)]
        static __ENTRY: #ty = #value;
    }
}

pub fn source(at: Span) -> TokenStream {
    let line = quote_spanned!(at=> ::core::line!());
    let target = match INVOCATION.target {
        CrateType::Library => quote!(Library),
        CrateType::Program => {
            let package = env::var("CARGO_PKG_NAME").unwrap_or_default();
            quote!(Program { package: #package })
        }
        CrateType::Test => quote!(Test),
    };
    quote! {
        #TOOLRACK::__private::SourceLocation {
            file: ::core::file!(),
            line: #line,
            module: ::core::module_path!(),
            target: #TOOLRACK::__private::CrateType::#target,
        }
    }
}
