//! The option `domain`.

use std::{collections::BTreeSet, sync::Mutex};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{LitStr, Path, Result};

use crate::{names, options::GivenOption, runtime::TOOLRACK};

/// The type of a function's domain.
pub enum DomainType {
    /// The struct at the crate root that a name in quotes stands for.
    AtRoot(Ident),
    Path(TokenStream),
}

impl DomainType {
    pub fn parse(given: &GivenOption) -> Result<Self> {
        let Some(name) = given.parse_value::<LitStr>() else {
            return match given.parse_value::<Path>() {
                Some(path) => Ok(Self::Path(path.into_token_stream())),
                None => given.expected("the domain's name, or the path of its struct"),
            };
        };
        if names::check("domain", &name).is_err() {
            return given.expected("the domain's name, or the path of its struct without quotes");
        }
        let ty = Ident::new(&names::pascal_case(&name.value()), name.span());
        Ok(Self::AtRoot(ty))
    }

    /// An item that says what to do if the crate root lacks the struct, as rustc's own error does not.
    ///
    /// The name resolves through the glob if the root has it, and otherwise to the stand-in. A glob
    /// for each tool would make the build quadratic, so only the first use of a name gets one.
    pub fn existence_check(&self) -> Option<TokenStream> {
        static CHECKED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let Self::AtRoot(ty) = self else {
            return None;
        };
        if !proc_macro::is_available() || !CHECKED.lock().ok()?.insert(ty.to_string()) {
            return None;
        }
        let at = Span::call_site().located_at(ty.span());
        let ty = Ident::new(&ty.to_string(), at);
        let check = Ident::new("check", at);
        Some(quote! {
            fn __check_domain() {
                enum #ty {}
                impl #TOOLRACK::__private::MissingStruct for #ty {}
                {
                    use crate::*;
                    #TOOLRACK::__private::DomainNameCheck::<#ty>::TYPE.#check();
                }
            }
        })
    }
}

impl ToTokens for DomainType {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::AtRoot(ty) => {
                // As the user's own token, `crate` would trip `unused_qualifications` where the
                // struct is in scope.
                let root = Span::call_site().located_at(ty.span());
                tokens.extend(quote_spanned!(root=> crate::#ty));
            }
            Self::Path(path) => path.to_tokens(tokens),
        }
    }
}
