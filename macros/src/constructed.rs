//! What `#[distributed_slice]` means on WebAssembly, where linkme does not work.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{
    Attribute, Result, Token, Type, Visibility, bracketed,
    parse::{ParseStream, Parser},
};

pub fn expand(slice: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = match slice.is_empty() {
        true => declaration.parse2(item),
        false => (|input: ParseStream| entry(&slice, input)).parse2(item),
    };
    expanded.unwrap_or_else(syn::Error::into_compile_error)
}

/// `pub static NAME: [Type];`, in the runtime.
fn declaration(input: ParseStream) -> Result<TokenStream> {
    let attrs = input.call(Attribute::parse_outer)?;
    let (visibility, name) = (input.parse::<Visibility>()?, static_name(input)?);
    let element;
    bracketed!(element in input);
    let ty: Type = element.parse()?;
    input.parse::<Token![;]>()?;
    let slice = quote!(crate::platform::linkme::Slice);
    Ok(quote!(#(#attrs)* #visibility static #name: #slice<#ty> = #slice::new();))
}

/// `#[linkme(...)] static NAME: Type = value;`
fn entry(slice: &TokenStream, input: ParseStream) -> Result<TokenStream> {
    input.call(Attribute::parse_outer)?;
    let (name, rest) = (static_name(input)?, input.parse::<TokenStream>()?);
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

        // The linker reads only those parts of a library that something needs, and constructors do
        // not count. An export does. Two of one name would lose an entry without a word.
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
