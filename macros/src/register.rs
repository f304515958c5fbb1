//! What every macro emits: an entry in a linkme slice, and its source.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

/// Adds `value`, of type `ty`, to one of the runtime's slices.
pub fn entry(slice: &str, ty: TokenStream, value: TokenStream) -> TokenStream {
    let slice = Ident::new(slice, Span::call_site());
    quote! {
        #[::toolrack::__private::linkme::distributed_slice(::toolrack::__private::#slice)]
        #[linkme(crate = ::toolrack::__private::linkme)]
        static __ENTRY: #ty = #value;
    }
}

pub fn source(at: Span) -> TokenStream {
    let line = quote_spanned!(at=> ::core::line!());
    quote! {
        ::toolrack::__private::Source {
            file: ::core::file!(),
            line: #line,
            module: ::core::module_path!(),
        }
    }
}
