//! The path of the `toolrack` crate, under the name that the user's `Cargo.toml` gives it.

use std::sync::LazyLock;

use proc_macro2::{Ident, Punct, Spacing, Span, TokenStream};
use quote::{ToTokens, TokenStreamExt, quote_spanned};

use crate::rustc::INVOCATION;

static NAME: LazyLock<&str> = LazyLock::new(|| INVOCATION.local_name("toolrack"));

/// The path `::toolrack`, with the macro's call site as its span.
pub const TOOLRACK: CratePath = CratePath;

/// Writes the path of the `toolrack` crate.
pub struct CratePath;

impl CratePath {
    /// The path as if it were written at `span`.
    pub fn at(self, span: Span) -> TokenStream {
        let name = Ident::new(&NAME, span);
        quote_spanned!(span=> ::#name)
    }
}

impl ToTokens for CratePath {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        // Each tool has dozens of these, and a stream of their own for each is slower.
        tokens.append(Punct::new(':', Spacing::Joint));
        tokens.append(Punct::new(':', Spacing::Alone));
        tokens.append(Ident::new(&NAME, Span::call_site()));
    }
}
