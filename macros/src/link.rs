//! `link!` and `main!`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Attribute, Meta, Result, Token,
    ext::IdentExt,
    parse::{ParseStream, Parser},
    punctuated::Punctuated,
};

use crate::{
    claims,
    errors::{Errors, fail},
    register,
    runtime::TOOLRACK,
    rustc::INVOCATION,
};

/// What to do with one crate of the list.
#[derive(Clone, Copy, PartialEq)]
enum LinkMode {
    Serve,
    ServeWithoutMacros,
    Exclude,
}

pub fn expand_main(crates: TokenStream) -> TokenStream {
    let link = expand(crates);
    quote! {
        #link

        fn main() -> ::std::process::ExitCode {
            #TOOLRACK::Server::builder().run_main()
        }
    }
}

pub fn expand(crates: TokenStream) -> TokenStream {
    let crates = match parse(crates) {
        Ok(crates) => crates,
        Err(error) => return error.into_compile_error(),
    };
    let (excluded, served): (Vec<_>, Vec<_>) = crates
        .into_iter()
        .partition(|(_, mode)| *mode == LinkMode::Exclude);
    let served_names = original_names(&served);
    let excluded_names = original_names(&excluded);
    let unchecked = excluded.iter().map(|(name, _)| name.unraw().to_string());
    let unchecked = unchecked.filter(|name| INVOCATION.path_of(name).is_none());
    let is_cdylib = INVOCATION.is_cdylib;
    let source = register::source(Span::call_site());
    let entry = register::entry(
        "LINKS",
        quote!(#TOOLRACK::__private::LinkEntry),
        quote! {
            #TOOLRACK::__private::LinkEntry {
                package: ::core::env!("CARGO_PKG_NAME"),
                version: ::core::env!("CARGO_PKG_VERSION"),
                description: ::core::env!("CARGO_PKG_DESCRIPTION"),
                authors: ::core::env!("CARGO_PKG_AUTHORS"),
                repository: ::core::env!("CARGO_PKG_REPOSITORY"),
                license: ::core::env!("CARGO_PKG_LICENSE"),
                crates: &[#(#served_names),*],
                excluded: &[#(#excluded_names),*],
                unchecked: &[#(#unchecked),*],
                is_cdylib: #is_cdylib,
                source: #source,
            }
        },
    );
    let mut errors = Errors::default();
    let names: Vec<_> = served.iter().map(|(name, _)| name.clone()).collect();
    claims::report_duplicates(&names, &mut errors);
    // An excluded crate may be the dependency of a dependency, which this crate cannot refer to.
    let externs = served.iter().map(|(name, mode)| {
        let span = Span::call_site().located_at(name.span());
        // Importing a crate's macros brings in its claims, which makes rustc refuse a duplicate
        // name. That is skipped if the duplicate has been reported above.
        let imports_claims = errors.is_empty() && *mode == LinkMode::Serve;
        let import = imports_claims.then(|| quote_spanned!(span=> #[macro_use]));
        quote_spanned!(span=> #import extern crate #name as _;)
    });
    quote! {
        #(#externs)*
        #errors

        const _: () = { #entry };
    }
}

/// The names that these crates give themselves. Entries carry those, even if `Cargo.toml` renames a
/// crate.
fn original_names(crates: &[(Ident, LinkMode)]) -> Vec<String> {
    let names = crates.iter().map(|(name, _)| name.unraw().to_string());
    names
        .map(|name| INVOCATION.original_name(&name).to_owned())
        .collect()
}

fn parse(tokens: TokenStream) -> Result<Vec<(Ident, LinkMode)>> {
    let item = |input: ParseStream| Ok((input.call(Attribute::parse_outer)?, input.parse()?));
    let list = |input: ParseStream| {
        Punctuated::<(Vec<Attribute>, Ident), Token![,]>::parse_terminated_with(input, item)
    };
    let list = list.parse2(tokens).map_err(|error| {
        let message =
            "expected the names of crates as Rust spells them, as in `main!(order_book, billing)`";
        syn::Error::new(error.span(), message)
    })?;
    let mut crates = Vec::new();
    for (attrs, name) in list {
        if crates.iter().any(|(other, _)| *other == name) {
            return fail(&name, format!("`{name}` is named twice; remove one"));
        }
        crates.push((name, mode(&attrs)?));
    }
    Ok(crates)
}

fn mode(attrs: &[Attribute]) -> Result<LinkMode> {
    let is = |attr: &Attribute, name| matches!(&attr.meta, Meta::Path(path) if path.is_ident(name));
    match attrs {
        [] => Ok(LinkMode::Serve),
        [attr] if is(attr, "no_macros") => Ok(LinkMode::ServeWithoutMacros),
        [attr] if is(attr, "exclude") => Ok(LinkMode::Exclude),
        [.., last] => fail(
            last,
            "a crate takes either `#[exclude]`, to leave its tools out, or `#[no_macros]`, to serve them without importing its macros",
        ),
    }
}
