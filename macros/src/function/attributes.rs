//! Rewrites the attributes of a function's parameters, and leaves every other token as it is.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use crate::tokens::map_group;

/// A callback that is given the tokens inside an attribute's brackets. It returns what replaces the
/// whole attribute, or `None` to keep it.
type AttributeReplacer<'a> = dyn FnMut(&[TokenTree]) -> Option<TokenStream> + 'a;

/// The item as written, but for the doc comments and `#[arg]`s of its parameters, which rustc
/// would refuse.
pub fn without_helpers(item: &[TokenTree]) -> TokenStream {
    replace(item, &mut |attribute| {
        matches!(attribute, [TokenTree::Ident(name), ..] if name == "doc" || name == "arg")
            .then(TokenStream::new)
    })
}

pub fn replace(item: &[TokenTree], replacer: &mut AttributeReplacer<'_>) -> TokenStream {
    let mut after_fn = false;
    let tokens = item.iter().map(|token| match token {
        TokenTree::Group(list) if after_fn && list.delimiter() == Delimiter::Parenthesis => {
            map_group(list, |parameters| replace_in(parameters, replacer))
        }
        _ => {
            after_fn = after_fn || is_fn(token);
            token.clone()
        }
    });
    tokens.collect()
}

pub fn is_fn(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == "fn")
}

fn replace_in(parameters: TokenStream, replacer: &mut AttributeReplacer<'_>) -> TokenStream {
    let mut kept = Vec::new();
    for token in parameters {
        if let (Some(TokenTree::Punct(pound)), TokenTree::Group(attribute)) = (kept.last(), &token)
            && pound.as_char() == '#'
            && let Some(replacement) = replacer(&contents(attribute))
        {
            kept.pop();
            kept.extend(replacement);
        } else {
            kept.push(token);
        }
    }
    kept.into_iter().collect()
}

fn contents(attribute: &Group) -> Vec<TokenTree> {
    let tokens: Vec<_> = attribute.stream().into_iter().collect();
    match &tokens[..] {
        // A `$attribute:meta` of `macro_rules!`.
        [TokenTree::Group(inner)] => contents(inner),
        _ => tokens,
    }
}
