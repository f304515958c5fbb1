//! Has rustc decide the `cfg` and `cfg_attr` of parameters, which a macro cannot evaluate.
//!
//! The function is written twice under our attribute, once for each value of one predicate. rustc
//! removes one copy and expands the other, which goes on to the next predicate.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{format_ident, quote};

use super::{attributes, primitive::Primitive};
use crate::runtime::TOOLRACK;

/// The predicate that replaces a `cfg` which is false. rustc then removes that parameter from the
/// function.
pub const REMOVED: &str = "false";

/// Writes the two copies for the first undecided predicate, or returns `None` if there is none.
pub fn branch(kind: Primitive, options: &TokenStream, item: &[TokenTree]) -> Option<TokenStream> {
    let mut first = None;
    attributes::replace(item, &mut |attribute| {
        if first.is_none() {
            first = CfgAttribute::parse(attribute).map(|condition| condition.predicate);
        }
        None
    });
    let predicate = first?;
    let text = predicate.to_string();
    let [if_true, if_false] = [true, false].map(|holds| {
        attributes::replace(item, &mut |attribute| {
            let condition = CfgAttribute::parse(attribute)?;
            (condition.predicate.to_string() == text).then(|| condition.decided(holds))
        })
    });
    let name = format_ident!("mcp_{}", kind.noun());
    Some(quote! {
        #[cfg(#predicate)]
        #[#TOOLRACK::#name(#options)]
        #if_true

        #[cfg(not(#predicate))]
        #[#TOOLRACK::#name(#options)]
        #if_false
    })
}

/// A `#[cfg]` or `#[cfg_attr]` on a parameter.
struct CfgAttribute {
    predicate: TokenStream,
    /// The attributes that a `cfg_attr` applies, or `None` for a `cfg`.
    attributes: Option<Vec<TokenStream>>,
}

impl CfgAttribute {
    fn parse(attribute: &[TokenTree]) -> Option<Self> {
        let [TokenTree::Ident(name), TokenTree::Group(list)] = attribute else {
            return None;
        };
        let is_cfg = name == "cfg";
        if !(is_cfg || name == "cfg_attr") || list.delimiter() != Delimiter::Parenthesis {
            return None;
        }
        if is_cfg {
            return (list.stream().to_string() != REMOVED).then(|| Self {
                predicate: list.stream(),
                attributes: None,
            });
        }
        let tokens: Vec<_> = list.stream().into_iter().collect();
        let mut parts = tokens
            .split(|token| matches!(token, TokenTree::Punct(comma) if comma.as_char() == ','))
            .filter(|part| !part.is_empty())
            .map(|part| part.iter().cloned().collect());
        Some(Self {
            predicate: parts.next()?,
            attributes: Some(parts.collect()),
        })
    }

    /// The attributes that replace this one, given whether its predicate holds.
    fn decided(self, holds: bool) -> TokenStream {
        match (self.attributes, holds) {
            (Some(attributes), true) => quote!(#(#[#attributes])*),
            (None, false) => quote!(#[cfg(false)]),
            (Some(_), false) | (None, true) => TokenStream::new(),
        }
    }
}
