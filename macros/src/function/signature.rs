//! Reads a function's signature. The body stays opaque: that is faster, and unfinished code in it
//! cannot break the macro.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use syn::{
    Abi, Attribute, Error, Generics, Meta, Result, ReturnType, Token, Type, Visibility,
    WhereClause, parenthesized,
    parse::{ParseStream, Parser},
};

use super::{attributes::is_fn, cfg, placement::DOMAIN_ALIAS, primitive::Primitive};
use crate::{errors::Errors, tokens::rename};

pub struct Signature {
    pub attrs: Vec<Attribute>,
    pub is_async: bool,
    pub ident: Ident,
    /// Whether it takes `self`, which is in `inputs` as a reference to the domain.
    pub has_receiver: bool,
    pub inputs: Vec<RawParam>,
    pub output: Option<Type>,
    /// Its last token before the body.
    pub end: Span,
}

/// A parameter as it is written.
pub struct RawParam {
    pub attrs: Vec<Attribute>,
    pub pattern: TokenStream,
    pub ty: Type,
}

impl Signature {
    pub fn parse(kind: Primitive, item: &[TokenTree], errors: &mut Errors) -> Option<Self> {
        let (body, head) = item.split_last()?;
        if !matches!(body, TokenTree::Group(_)) || !head.iter().any(is_fn) {
            let noun = kind.noun();
            let message = format!("`#[mcp_{noun}]` goes on a function with a body");
            return errors.record(Err(Error::new(Span::call_site(), message)));
        }
        let end = head.last()?.span();
        let parser = |input: ParseStream| Self::parse_head(kind, input, end, errors);
        let parsed = parser.parse2(head.iter().cloned().collect());
        errors.record(parsed)
    }

    fn parse_head(
        kind: Primitive,
        input: ParseStream,
        end: Span,
        errors: &mut Errors,
    ) -> Result<Self> {
        let a_noun = kind.a_noun();
        let attrs = input.call(Attribute::parse_outer)?;
        input.parse::<Visibility>()?;
        input.parse::<Option<Token![const]>>()?;
        let asyncness: Option<Token![async]> = input.parse()?;
        if let Some(token) = input.parse::<Option<Token![unsafe]>>()? {
            errors.add(token, format!("{a_noun} cannot be `unsafe`, since any client may call it; use an `unsafe` block inside"));
        }
        input.parse::<Option<Abi>>()?;
        input.parse::<Token![fn]>()?;
        let ident = input.parse()?;
        let generics: Generics = input.parse()?;
        if generics.type_params().count() + generics.const_params().count() > 0 {
            errors.add(
                &generics,
                format!("{a_noun} cannot be generic, since it has one schema; name the types"),
            );
        } else if !generics.params.is_empty() {
            errors.add(
                &generics,
                format!("{a_noun} takes no lifetime parameters; remove them, and write plain `&`"),
            );
        }

        let list;
        parenthesized!(list in input);
        let mut has_receiver = false;
        let mut inputs = Vec::new();
        while !list.is_empty() {
            let attrs = list.call(Attribute::parse_outer)?;
            let (pattern, is_receiver) = pattern(&list)?;
            has_receiver |= is_receiver;
            let ty = if is_receiver && !list.peek(Token![:]) {
                receiver_type(&pattern)?
            } else {
                list.parse::<Token![:]>()?;
                list.parse()?
            };
            if is_receiver && !matches!(ty, Type::Reference(_)) {
                errors.add(
                    &pattern,
                    "all calls share one value of the domain; take `&self`",
                );
            } else if !attrs.iter().any(is_false_cfg) {
                inputs.push(RawParam { attrs, pattern, ty });
            }
            list.parse::<Option<Token![,]>>()?;
        }
        let output = match input.parse()? {
            ReturnType::Default => None,
            ReturnType::Type(_, ty) => Some(*ty),
        };
        input.parse::<Option<WhereClause>>()?;
        Ok(Self {
            attrs,
            is_async: asyncness.is_some(),
            ident,
            has_receiver,
            inputs,
            output,
            end,
        })
    }
}

/// Reads a parameter up to its type, and says whether it is the receiver.
fn pattern(input: ParseStream) -> Result<(TokenStream, bool)> {
    let mut pattern = TokenStream::new();
    let mut is_receiver = false;
    while !input.is_empty() && !input.peek(Token![,]) {
        if input.peek(Token![::]) {
            quote::ToTokens::to_tokens(&input.parse::<Token![::]>()?, &mut pattern);
        } else if input.peek(Token![:]) {
            break;
        } else {
            is_receiver |= input.peek(Token![self]) && !input.peek2(Token![::]);
            pattern.extend([input.parse::<TokenTree>()?]);
        }
    }
    Ok((pattern, is_receiver))
}

/// The type that `&self`, `&mut self`, `self` or `mut self` stands for.
fn receiver_type(receiver: &TokenStream) -> Result<Type> {
    let ty = |input: ParseStream| {
        input.parse::<Option<Token![mut]>>()?;
        input.parse()
    };
    ty.parse2(rename(receiver.clone(), "self", DOMAIN_ALIAS))
}

fn is_false_cfg(attr: &Attribute) -> bool {
    matches!(&attr.meta, Meta::List(list) if list.path.is_ident("cfg") && list.tokens.to_string() == cfg::REMOVED)
}
