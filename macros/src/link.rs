//! `link!` and `main!`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Result, Token, ext::IdentExt, parse::Parser, punctuated::Punctuated};

use crate::{
    claims,
    errors::{Errors, fail},
    register,
};

pub fn expand_main(crates: TokenStream) -> TokenStream {
    let link = expand(crates);
    quote! {
        #link

        fn main() -> ::std::process::ExitCode {
            ::toolrack::Server::builder().run_main()
        }
    }
}

pub fn expand(crates: TokenStream) -> TokenStream {
    let crates = match parse(crates) {
        Ok(crates) => crates,
        Err(error) => return error.into_compile_error(),
    };
    let names = crates.iter().map(|name| name.unraw().to_string());
    let source = register::source(Span::call_site());
    let entry = register::entry(
        "LINKS",
        quote!(::toolrack::__private::LinkEntry),
        quote! {
            ::toolrack::__private::LinkEntry {
                package: ::core::env!("CARGO_PKG_NAME"),
                version: ::core::env!("CARGO_PKG_VERSION"),
                description: ::core::env!("CARGO_PKG_DESCRIPTION"),
                authors: ::core::env!("CARGO_PKG_AUTHORS"),
                repository: ::core::env!("CARGO_PKG_REPOSITORY"),
                license: ::core::env!("CARGO_PKG_LICENSE"),
                crates: &[#(#names),*],
                source: #source,
            }
        },
    );
    let mut errors = Errors::default();
    claims::between(&crates, &mut errors);
    // Importing the claims is what makes rustc refuse a duplicate. It need not say so twice.
    let imports_claims = errors.is_empty();
    let externs = crates.iter().map(|name| {
        let span = Span::call_site().located_at(name.span());
        let import = imports_claims.then(|| quote_spanned!(span=> #[macro_use]));
        quote_spanned!(span=> #import extern crate #name as _;)
    });
    quote! {
        #(#externs)*
        #errors

        const _: () = { #entry };
    }
}

fn parse(tokens: TokenStream) -> Result<Vec<Ident>> {
    let list = Punctuated::<Ident, Token![,]>::parse_terminated
        .parse2(tokens)
        .map_err(|error| {
            let message = "expected the names of crates as Rust spells them, as in `main!(order_book, billing)`";
            syn::Error::new(error.span(), message)
        })?;
    let mut crates = Vec::new();
    for name in list {
        if crates.contains(&name) {
            return fail(&name, format!("`{name}` is named twice; remove one"));
        }
        crates.push(name);
    }
    Ok(crates)
}
