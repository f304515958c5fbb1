//! Reads a function's signature. The body stays opaque: that is faster, and unfinished code in it
//! cannot break the macro.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use syn::{
    Abi, Attribute, Error, Generics, Meta, Result, ReturnType, Token, Type, Visibility,
    WhereClause, parenthesized,
    parse::{ParseStream, Parser},
};

use super::{attributes::is_fn, cfg, primitive::Primitive};
use crate::errors::Errors;

pub struct Signature {
    pub attrs: Vec<Attribute>,
    pub is_async: bool,
    pub ident: Ident,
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
        let noun = kind.noun();
        let attrs = input.call(Attribute::parse_outer)?;
        input.parse::<Visibility>()?;
        input.parse::<Option<Token![const]>>()?;
        let asyncness: Option<Token![async]> = input.parse()?;
        if let Some(token) = input.parse::<Option<Token![unsafe]>>()? {
            errors.add(token, format!("a {noun} cannot be `unsafe`, since any client may call it; use an `unsafe` block inside"));
        }
        input.parse::<Option<Abi>>()?;
        input.parse::<Token![fn]>()?;
        let ident = input.parse()?;
        let generics: Generics = input.parse()?;
        if generics.type_params().count() + generics.const_params().count() > 0 {
            errors.add(
                &generics,
                format!("a {noun} cannot be generic, since it has one schema; name the types"),
            );
        } else if !generics.params.is_empty() {
            errors.add(
                &generics,
                format!("a {noun} takes no lifetime parameters; remove them, and write plain `&`"),
            );
        }

        let list;
        parenthesized!(list in input);
        let mut inputs = Vec::new();
        while !list.is_empty() {
            inputs.extend(RawParam::parse(noun, &list, errors)?);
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
            inputs,
            output,
            end,
        })
    }
}

impl RawParam {
    /// `None` is a parameter that `cfg` removes, or a receiver, which has been reported.
    fn parse(noun: &str, input: ParseStream, errors: &mut Errors) -> Result<Option<Self>> {
        let attrs = input.call(Attribute::parse_outer)?;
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
        if is_receiver {
            errors.add(
                &pattern,
                format!("a {noun} is a free function, not a method; move it out of the `impl`, and take the domain by reference, as in `orders: &Orders`"),
            );
            if !input.peek(Token![:]) {
                return Ok(None);
            }
        }
        input.parse::<Token![:]>()?;
        let ty = input.parse()?;
        let is_removed = attrs.iter().any(|attr| {
            matches!(&attr.meta, Meta::List(list) if list.path.is_ident("cfg") && list.tokens.to_string() == cfg::REMOVED)
        });
        Ok((!is_receiver && !is_removed).then_some(Self { attrs, pattern, ty }))
    }
}
