//! `max_size` and `accept` in `#[arg(...)]`. They are published as keywords of the argument's schema,
//! where the extension for files reads and checks them.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Type, spanned::Spanned};

use crate::{
    errors::Errors,
    options::{GivenOption, Options},
    runtime::TOOLRACK,
};

/// Each keyword with its value, which is a string or a constant.
#[derive(Default)]
pub struct FileLimits(Vec<(&'static str, TokenStream)>);

impl FileLimits {
    pub fn parse(given: &Options, errors: &mut Errors) -> Self {
        let keywords = [("max_size", "x-max-size"), ("accept", "x-accept")].into_iter();
        let keywords = keywords.filter_map(|(option, keyword)| {
            Some((keyword, given.read(option, errors, GivenOption::text)?))
        });
        Self(keywords.collect())
    }

    /// The value of `ParamOptions::keywords`, which compiles only if `ty` holds uploads.
    pub fn keywords(&self, ty: &Type) -> Option<TokenStream> {
        if self.0.is_empty() {
            return None;
        }
        let keywords = self.0.iter().map(|(name, value)| quote!((#name, #value)));
        let span = Span::call_site().located_at(ty.span());
        let toolrack = TOOLRACK.at(span);
        Some(quote_spanned!(span=> #toolrack::files::__limits_of::<#ty>(&[#(#keywords),*])))
    }
}
