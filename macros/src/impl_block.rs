//! `#[mcp_tools]`.
//!
//! An attribute on a method cannot see the `impl` around it. So this macro only writes the type of
//! the `impl` into each method's `#[mcp_tool]`, `#[mcp_prompt]` or `#[mcp_resource]`. rustc then
//! expands those one by one, as it does for free functions, after it has applied their `cfg`.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Error, Generics, Result, Token, Type, WhereClause,
    parse::{ParseStream, Parser},
};

use crate::{
    errors::{Errors, fail},
    function::Placement,
    tokens::map_group,
};

const ATTRIBUTES: [&str; 4] = ["mcp_tool", "mcp_prompt", "mcp_resource", "mcp_event"];

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    if !options.is_empty() {
        errors.add(
            options,
            "`#[mcp_tools]` takes no options; the domain is the type of this `impl`",
        );
    }
    let mut head: Vec<_> = item.clone().into_iter().collect();
    let Some(TokenTree::Group(body)) = head.pop() else {
        errors.record::<()>(Err(not_an_impl()));
        return quote!(#item #errors);
    };
    let head: TokenStream = head.into_iter().collect();
    let placement = match errors.record(self_type.parse2(head.clone())) {
        Some(ty) => Placement::Method(ty.into_token_stream()),
        None => Placement::InvalidImpl,
    };
    let prefix = placement.into_token_stream();
    let body = map_group(&body, |items| mark_items(items, &prefix));
    quote!(#head #body #errors)
}

fn not_an_impl() -> Error {
    let message = "`#[mcp_tools]` goes on the `impl` block of a domain, such as `impl Orders`";
    Error::new(Span::call_site(), message)
}

/// Reads what comes before the braces of the `impl`.
fn self_type(input: ParseStream) -> Result<Type> {
    input.call(Attribute::parse_outer)?;
    input.parse::<Token![impl]>().map_err(|_| not_an_impl())?;
    let generics: Generics = input.parse()?;
    if !generics.params.is_empty() {
        return fail(
            generics,
            "a domain cannot be generic, since the server builds it; name the types in its fields, or hold a `Box<dyn Trait>`",
        );
    }
    let ty = input.parse()?;
    if input.peek(Token![for]) {
        return fail(
            ty,
            "a trait's methods cannot be tools; put `#[mcp_tools]` on an `impl` without a trait, and call them from there",
        );
    }
    input.parse::<Option<WhereClause>>()?;
    Ok(ty)
}

/// Finds the attributes of the items, without entering any signature or body.
fn mark_items(items: TokenStream, prefix: &TokenStream) -> TokenStream {
    let mut follows_pound = false;
    let marked = items.into_iter().map(|token| {
        let is_attribute = follows_pound;
        follows_pound = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '#');
        match &token {
            TokenTree::Group(group) if is_attribute => {
                map_group(group, |attribute| mark_attribute(attribute, prefix))
            }
            // An `$item` of `macro_rules!`.
            TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                map_group(group, |item| mark_items(item, prefix))
            }
            _ => token,
        }
    });
    marked.collect()
}

/// Puts `prefix` before the options of an attribute, if it is one of ours or a `cfg_attr` with one.
fn mark_attribute(attribute: TokenStream, prefix: &TokenStream) -> TokenStream {
    let mut marked = Vec::new();
    let mut tokens = attribute.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let name = match &token {
            TokenTree::Ident(name) => name.to_string(),
            // A `$attribute:meta` of `macro_rules!`.
            TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                marked.push(map_group(group, |meta| mark_attribute(meta, prefix)));
                continue;
            }
            _ => String::new(),
        };
        marked.push(token);
        let is_ours = ATTRIBUTES.contains(&name.as_str());
        match tokens.peek() {
            Some(TokenTree::Group(list)) if is_ours => {
                marked.push(map_group(list, |options| quote!(#prefix #options)));
                tokens.next();
            }
            Some(TokenTree::Group(list)) if name == "cfg_attr" => {
                marked.push(mark_cfg_attr(list, prefix));
                tokens.next();
            }
            next if is_ours && next.is_none_or(is_comma) => {
                marked.push(Group::new(Delimiter::Parenthesis, prefix.clone()).into());
            }
            _ => {}
        }
    }
    marked.into_iter().collect()
}

fn mark_cfg_attr(list: &Group, prefix: &TokenStream) -> TokenTree {
    map_group(list, |tokens| {
        let mut tokens = tokens.into_iter();
        let predicate: TokenStream = tokens.by_ref().take_while(|it| !is_comma(it)).collect();
        let attributes = mark_attribute(tokens.collect(), prefix);
        quote!(#predicate, #attributes)
    })
}

fn is_comma(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',')
}
