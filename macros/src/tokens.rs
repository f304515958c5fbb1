//! Edits tokens, and keeps their places in the user's source.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};

/// The group with other contents.
pub fn map_group(group: &Group, map: impl FnOnce(TokenStream) -> TokenStream) -> TokenTree {
    let mut mapped = Group::new(group.delimiter(), map(group.stream()));
    mapped.set_span(group.span());
    mapped.into()
}

/// Replaces an identifier wherever it occurs.
pub fn rename(tokens: impl IntoIterator<Item = TokenTree>, from: &str, to: &str) -> TokenStream {
    let renamed = tokens.into_iter().map(|token| match &token {
        TokenTree::Ident(ident) if ident == from => Ident::new(to, ident.span()).into(),
        TokenTree::Group(group) => map_group(group, |inner| rename(inner, from, to)),
        _ => token,
    });
    renamed.collect()
}
