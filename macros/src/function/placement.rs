//! Whether a function is free or in an `impl` block.

use std::fs;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};

/// The entry's name for the domain's type. It replaces `Self`, which an item that is nested in an
/// `impl` cannot use.
pub const DOMAIN_ALIAS: &str = "__Domain";

/// Where a function is written. `#[mcp_tools]` says so before its options, as `impl (Type)`.
pub enum Placement {
    Free,
    /// In an `impl` of this type.
    Method(TokenStream),
    /// In an `impl` whose error has been reported.
    InvalidImpl,
}

impl Placement {
    /// Takes the placement off the front of a function's options, and returns the rest of them too.
    pub fn split(options: TokenStream) -> (Self, TokenStream) {
        let mut rest = options.clone().into_iter();
        match (rest.next(), rest.next()) {
            (Some(TokenTree::Ident(word)), Some(TokenTree::Group(ty))) if word == "impl" => {
                let placement = match ty.stream() {
                    ty if ty.is_empty() => Self::InvalidImpl,
                    ty => Self::Method(ty),
                };
                (placement, rest.collect())
            }
            _ => (Self::Free, options),
        }
    }

    pub fn self_type(&self) -> Option<&TokenStream> {
        match self {
            Self::Method(ty) => Some(ty),
            Self::Free | Self::InvalidImpl => None,
        }
    }
}

impl ToTokens for Placement {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Free => {}
            Self::Method(ty) => tokens.extend(quote!(impl (#ty))),
            Self::InvalidImpl => tokens.extend(quote!(impl ())),
        }
    }
}

/// Whether the source file shows that the attribute is directly in an `impl` block.
///
/// The tokens of a function without `self` do not say so, and rustc's own error for an entry in an
/// `impl` gives no advice. Where the file cannot tell, as inside a macro, that error still stands.
pub fn is_written_in_impl() -> bool {
    enclosing_block().is_some_and(|block| {
        let Ok(tokens) = format!("{block}\n}}").parse::<TokenStream>() else {
            return false;
        };
        let is_braces = |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
        // With more than one pair of braces, the `impl` has ended before the attribute.
        tokens.into_iter().filter(is_braces).count() == 1
    })
}

/// The source from the last line that is indented less than the attribute, up to the attribute, if
/// that line begins an `impl`.
fn enclosing_block() -> Option<String> {
    let attribute = proc_macro::is_available().then(proc_macro::Span::call_site)?;
    let indent = attribute.column().checked_sub(1).filter(|it| *it > 0)?;
    let source = fs::read_to_string(attribute.local_file()?).ok()?;
    let text = attribute.source_text()?;
    let lines: Vec<_> = source.lines().take(attribute.line()).collect();
    let (own, above) = lines.split_last()?;
    // An editor's text may differ from the saved file.
    if !own.trim_start().starts_with(text.lines().next()?) {
        return None;
    }
    let is_outer = |line: &&str| {
        line.bytes()
            .take(indent)
            .any(|it| !it.is_ascii_whitespace())
    };
    let start = above.iter().rposition(is_outer)?;
    let is_impl = above[start].trim_start().starts_with("impl ");
    is_impl.then(|| above[start..].join("\n"))
}
