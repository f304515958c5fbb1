//! What `#[distributed_slice]` means on WebAssembly, where linkme does not work.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{
    Attribute, Result, Token, Type, Visibility, bracketed,
    parse::{ParseStream, Parser},
};

pub fn expand(slice: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = if slice.is_empty() {
        declaration.parse2(item)
    } else {
        (|input: ParseStream| entry(&slice, input)).parse2(item)
    };
    expanded.unwrap_or_else(syn::Error::into_compile_error)
}

/// Expands the declaration of a slice: `pub static NAME: [Type];`.
fn declaration(input: ParseStream) -> Result<TokenStream> {
    let attrs = input.call(Attribute::parse_outer)?;
    let visibility = input.parse::<Visibility>()?;
    let name = static_name(input)?;
    let element;
    bracketed!(element in input);
    let ty: Type = element.parse()?;
    input.parse::<Token![;]>()?;
    let slice = quote!(crate::platform::linkme::Slice);
    Ok(quote!(#(#attrs)* #visibility static #name: #slice<#ty> = #slice::new();))
}

/// Expands an element of a slice: `#[linkme(...)] static NAME: Type = value;`.
fn entry(slice: &TokenStream, input: ParseStream) -> Result<TokenStream> {
    input.call(Attribute::parse_outer)?;
    let name = static_name(input)?;
    let rest = input.parse::<TokenStream>()?;
    let mut hasher = DefaultHasher::new();
    rest.to_string().hash(&mut hasher);
    let hash = format!("{:x}", hasher.finish());
    Ok(quote! {
        static #name: #rest

        #[used]
        #[unsafe(link_section = ".init_array")]
        static __CONSTRUCTOR: extern "C" fn() = {
            extern "C" fn add() {
                static ONCE: ::std::sync::Once = ::std::sync::Once::new();
                #slice.add(&#name, &ONCE);
            }
            add
        };

        // The linker includes only those parts of a library that something needs. A constructor
        // does not count, but an export does. Its name must be unique, or one entry would be lost
        // silently.
        #[unsafe(export_name = ::core::concat!(
            "toolrack ", ::core::module_path!(), " ", ::core::env!("CARGO_PKG_VERSION"), " ",
            ::core::line!(), " ", ::core::column!(), " ", #hash,
        ))]
        static __ANCHOR: u8 = 0;
    })
}

fn static_name(input: ParseStream) -> Result<Ident> {
    input.parse::<Token![static]>()?;
    let name = input.parse()?;
    input.parse::<Token![:]>()?;
    Ok(name)
}
