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

/// One crate of the list.
struct ListedCrate {
    name: Ident,
    mode: LinkMode,
    /// What follows `as`.
    prefix: Option<String>,
}

impl ListedCrate {
    /// The name that the crate gives itself. Entries carry that, even if `Cargo.toml` renames it.
    fn original_name(&self) -> String {
        let name = self.name.unraw().to_string();
        INVOCATION.original_name(&name).to_owned()
    }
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
        .partition(|it| it.mode == LinkMode::Exclude);
    let served_names = served.iter().map(ListedCrate::original_name);
    let excluded_names = excluded.iter().map(ListedCrate::original_name);
    let prefixes = served.iter().filter_map(|it| {
        let prefix = it.prefix.as_ref()?;
        let name = it.original_name();
        Some(quote!((#name, #prefix)))
    });
    let unchecked = excluded.iter().map(|it| it.name.unraw().to_string());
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
                prefixes: &[#(#prefixes),*],
                excluded: &[#(#excluded_names),*],
                unchecked: &[#(#unchecked),*],
                is_cdylib: #is_cdylib,
                source: #source,
            }
        },
    );
    let mut errors = Errors::default();
    // Startup checks the names of a crate that has a prefix.
    let unprefixed = served.iter().filter(|it| it.prefix.is_none());
    let unprefixed: Vec<_> = unprefixed
        .map(|it| (&it.name, it.mode == LinkMode::Serve))
        .collect();
    claims::report_duplicates(&unprefixed, &mut errors);
    // An excluded crate may be the dependency of a dependency, which this crate cannot refer to.
    let externs = served.iter().map(|ListedCrate { name, mode, .. }| {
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

fn parse(tokens: TokenStream) -> Result<Vec<ListedCrate>> {
    let item = |input: ParseStream| {
        let attrs = input.call(Attribute::parse_outer)?;
        let name: Ident = input.parse()?;
        let has_prefix = input.parse::<Option<Token![as]>>()?.is_some();
        let prefix = has_prefix
            .then(|| input.call(Ident::parse_any))
            .transpose()?;
        Ok((attrs, name, prefix))
    };
    let list = |input: ParseStream| Punctuated::<_, Token![,]>::parse_terminated_with(input, item);
    let list = list.parse2(tokens).map_err(|error| {
        let message =
            "expected the names of crates as Rust spells them, as in `main!(order_book, billing)` or `main!(tracker as jira)`";
        syn::Error::new(error.span(), message)
    })?;
    let mut crates: Vec<ListedCrate> = Vec::new();
    for (attrs, name, prefix) in list {
        if crates.iter().any(|other| other.name == name) {
            return fail(&name, format!("`{name}` is named twice; remove one"));
        }
        let mode = match (mode(&attrs)?, &prefix) {
            (mode, None) => mode,
            (LinkMode::Exclude, Some(prefix)) => {
                return fail(
                    prefix,
                    "a crate that is left out takes no prefix; remove `#[exclude]` or `as`",
                );
            }
            // Its claims are for the names without the prefix.
            (_, Some(_)) => LinkMode::ServeWithoutMacros,
        };
        let prefix = prefix.as_ref().map(check_prefix).transpose()?;
        crates.push(ListedCrate { name, mode, prefix });
    }
    Ok(crates)
}

fn check_prefix(prefix: &Ident) -> Result<String> {
    let text = prefix.unraw().to_string();
    if text == "_" {
        return fail(
            prefix,
            "`as` gives a prefix; to serve a crate without importing its macros, write `#[no_macros]` before its name",
        );
    }
    if text.starts_with('_') || !text.is_ascii() {
        return fail(
            prefix,
            "a prefix is an ASCII letter, then letters, digits or `_`",
        );
    }
    Ok(text)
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
