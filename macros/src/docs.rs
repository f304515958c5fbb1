//! Turns doc comments into a description.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, ExprLit, Lit, Meta};

use crate::runtime::TOOLRACK;

/// The description of an item.
pub enum Docs {
    Comments(Vec<DocPart>),
    /// The value of an option, which leaves the doc comments to readers of the Rust.
    Given(TokenStream),
}

/// One `#[doc]` attribute.
pub enum DocPart {
    Text(String),
    /// A macro call such as `include_str!(..)`, which only rustc can evaluate.
    Macro(TokenStream),
}

impl Docs {
    pub fn given_or(given: Option<&TokenStream>, attrs: &[Attribute]) -> Self {
        given.map_or_else(|| Self::of(attrs), |text| Self::Given(text.clone()))
    }

    fn of(attrs: &[Attribute]) -> Self {
        let mut parts: Vec<_> = attrs.iter().filter_map(DocPart::of).collect();
        let lines = || parts.iter().filter_map(DocPart::line);
        let indent = common_indent(lines());
        for part in &mut parts {
            if let DocPart::Text(text) = part {
                *text = if text.contains('\n') {
                    block(text)
                } else {
                    dedent(text, indent).to_owned()
                };
            }
        }
        Self::Comments(parts)
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Comments(parts) if text(parts).is_some_and(|text| text.is_empty()))
    }
}

/// The parts as one text, unless one of them is a macro call.
fn text(parts: &[DocPart]) -> Option<String> {
    let texts = parts.iter().map(|part| match part {
        DocPart::Text(text) => Some(text.as_str()),
        DocPart::Macro(_) => None,
    });
    let texts = texts.collect::<Option<Vec<_>>>()?;
    Some(texts.join("\n").trim().to_owned())
}

/// A constant `&'static str`.
impl ToTokens for Docs {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let parts = match self {
            Self::Comments(parts) => parts,
            Self::Given(text) => return text.to_tokens(tokens),
        };
        if let Some(text) = text(parts) {
            return text.to_tokens(tokens);
        }
        let parts = parts.iter().map(|part| match part {
            DocPart::Text(text) => text.to_token_stream(),
            DocPart::Macro(call) => call.clone(),
        });
        tokens.extend(quote! {{
            const RAW: &::core::primitive::str = ::core::concat!(#(#parts, "\n"),*);
            const TIDY: &#TOOLRACK::__private::CleanedDoc<{ RAW.len() }> = &#TOOLRACK::__private::CleanedDoc::new(RAW);
            TIDY.text()
        }});
    }
}

impl DocPart {
    fn of(attr: &Attribute) -> Option<Self> {
        let Meta::NameValue(doc) = &attr.meta else {
            return None;
        };
        let mut value = doc.path.is_ident("doc").then_some(&doc.value)?;
        while let Expr::Group(group) = value {
            value = &group.expr;
        }
        Some(match value {
            Expr::Lit(ExprLit {
                lit: Lit::Str(text),
                ..
            }) => Self::Text(text.value()),
            call => Self::Macro(call.to_token_stream()),
        })
    }

    fn line(&self) -> Option<&str> {
        match self {
            Self::Text(text) if !text.contains('\n') => Some(text),
            _ => None,
        }
    }
}

/// The text of a `/** */` comment, without its indent and its column of stars.
fn block(text: &str) -> String {
    let mut lines = text.lines();
    let first = lines.next().unwrap_or_default().trim();
    let mut rest: Vec<_> = lines.collect();
    if rest
        .iter()
        .all(|line| line.trim().is_empty() || line.trim_start().starts_with('*'))
    {
        for line in &mut rest {
            *line = line.trim_start().strip_prefix('*').unwrap_or_default();
        }
    }
    let indent = common_indent(rest.iter().copied());
    let rest: Vec<_> = rest.iter().map(|line| dedent(line, indent)).collect();
    format!("{first}\n{}", rest.join("\n")).trim().to_owned()
}

fn common_indent<'a>(lines: impl Iterator<Item = &'a str>) -> usize {
    lines
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches([' ', '\t']).len())
        .min()
        .unwrap_or(0)
}

fn dedent(line: &str, indent: usize) -> &str {
    line.get(indent..).unwrap_or_default().trim_end()
}
