//! Reads the `flag, key = value, key(list)` list of an attribute.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Attribute, Lit, LitBool, LitStr, Meta, Path, Result, Token, bracketed,
    parse::{Parse, ParseStream, Parser},
};

use crate::errors::{Errors, fail, nearest};

/// An option's name, and an example of it for error messages. If that has the form `name(...)`, the
/// option takes a list in parentheses, and can be repeated.
pub type KnownOption = (&'static str, &'static str);

/// The options in one attribute.
#[derive(Default)]
pub struct Options {
    given: Vec<GivenOption>,
    refused_any: bool,
}

/// One option as the user wrote it.
pub struct GivenOption {
    pub name: &'static str,
    example: &'static str,
    pub key: Ident,
    /// The tokens after `=`, or in the parentheses. A flag has none.
    pub value: TokenStream,
    is_list: bool,
}

impl Options {
    /// Keeps the options that are well formed and known, and reports the others.
    pub fn parse(tokens: TokenStream, known: &[KnownOption], errors: &mut Errors) -> Self {
        let mut options = Self::default();
        for tokens in split_at_commas(tokens) {
            let Some(given) = errors.record(GivenOption::parse(&tokens, known)) else {
                options.refused_any = true;
                continue;
            };
            if !given.is_list && options.get(given.name).is_some() {
                errors.add(
                    &given,
                    format!("`{}` is given twice; remove one", given.name),
                );
            } else {
                options.given.push(given);
            }
        }
        options
    }

    /// The options of every `#[name(...)]` among `attrs`, or `None` if there is no such attribute.
    pub fn of_attributes(
        attrs: &[Attribute],
        name: &str,
        known: &[KnownOption],
        errors: &mut Errors,
    ) -> Option<Self> {
        let mut all = None;
        for attr in attrs.iter().filter(|attr| attr.path().is_ident(name)) {
            let all = all.get_or_insert_with(TokenStream::new);
            match &attr.meta {
                Meta::Path(_) => {}
                Meta::List(list) => {
                    list.tokens.to_tokens(all);
                    <Token![,]>::default().to_tokens(all);
                }
                Meta::NameValue(_) => {
                    errors.add(attr, format!("write `#[{name}({})]`", known[0].1))
                }
            }
        }
        all.map(|tokens| Self::parse(tokens, known, errors))
    }

    /// Whether no option was refused. A refused one may be a misspelling of an option that seems to
    /// be missing.
    pub fn all_understood(&self) -> bool {
        !self.refused_any
    }

    pub fn get(&self, name: &str) -> Option<&GivenOption> {
        self.given.iter().find(|given| given.name == name)
    }

    /// Each use of an option that can be repeated.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &GivenOption> {
        self.given.iter().filter(move |given| given.name == name)
    }

    /// The option's value, if it is given and `read` accepts it.
    pub fn read<T>(
        &self,
        name: &str,
        errors: &mut Errors,
        read: impl FnOnce(&GivenOption) -> Result<T>,
    ) -> Option<T> {
        errors.record(read(self.get(name)?))
    }
}

impl GivenOption {
    fn parse(tokens: &[TokenTree], known: &[KnownOption]) -> Result<Self> {
        let whole = || tokens.iter().cloned().collect::<TokenStream>();
        let [TokenTree::Ident(key), rest @ ..] = tokens else {
            return fail(
                whole(),
                format!("expected an option, such as `{}`", known[0].1),
            );
        };
        let written = key.to_string();
        let Some(&(name, example)) = known.iter().find(|(name, _)| *name == written) else {
            let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
            let advice = match nearest(&written, &names) {
                Some(name) => format!("did you mean `{name}`?"),
                None => format!("the options here are `{}`", names.join("`, `")),
            };
            return fail(key, format!("unknown option `{written}`; {advice}"));
        };
        let is_list = example[name.len()..].starts_with('(');
        let value = match rest {
            [TokenTree::Group(list)] if is_list && list.delimiter() == Delimiter::Parenthesis => {
                list.stream()
            }
            [] if !is_list => TokenStream::new(),
            [TokenTree::Punct(equals), value @ ..]
                if !is_list && equals.as_char() == '=' && !value.is_empty() =>
            {
                value.iter().cloned().collect()
            }
            _ => return fail(whole(), format!("write this option like `{example}`")),
        };
        Ok(Self {
            name,
            example,
            key: key.clone(),
            value,
            is_list,
        })
    }

    /// Where errors about the value belong.
    pub fn span(&self) -> Span {
        let last = self.value.clone().into_iter().last();
        last.map_or(self.key.span(), |token| token.span())
    }

    /// The value, if it has this syntax.
    pub fn parse_value<T: Parse>(&self) -> Option<T> {
        syn::parse2(self.value.clone()).ok()
    }

    /// The error that this option takes `what` as its value.
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let Self { name, example, .. } = self;
        let message = format!("`{name}` takes {what}, as in `{example}`");
        if self.value.is_empty() {
            fail(&self.key, message)
        } else {
            fail(&self.value, message)
        }
    }

    pub fn flag(&self) -> Result<bool> {
        match self.parse_value::<LitBool>() {
            Some(flag) => Ok(flag.value),
            None if self.value.is_empty() => Ok(true),
            None => self.expected("`true`, `false` or no value"),
        }
    }

    /// A string that is not blank.
    pub fn string(&self) -> Result<LitStr> {
        match self.parse_value::<LitStr>() {
            Some(text) if text.value().trim().is_empty() => {
                self.expected("a string that is not empty")
            }
            Some(text) => Ok(text),
            None => self.expected("a string"),
        }
    }

    /// A string that is not blank, or a constant expression that gives one.
    pub fn text(&self) -> Result<TokenStream> {
        match self.parse_value::<Lit>() {
            Some(Lit::Str(_)) => Ok(self.string()?.into_token_stream()),
            None if !self.value.is_empty() => Ok(self.value.clone()),
            _ => self.expected("a string or a constant"),
        }
    }

    /// A string that `is_valid` accepts; `what` describes those.
    pub fn string_of(&self, what: &str, is_valid: fn(&str) -> bool) -> Result<LitStr> {
        match self.string()? {
            text if is_valid(&text.value()) => Ok(text),
            _ => self.expected(what),
        }
    }

    /// One string, or a list of them.
    pub fn strings(&self) -> Result<Vec<LitStr>> {
        let list = |input: ParseStream| {
            let items;
            bracketed!(items in input);
            items.parse_terminated(<LitStr as Parse>::parse, Token![,])
        };
        match (self.parse_value(), list.parse2(self.value.clone())) {
            (Some(one), _) => Ok(vec![one]),
            (_, Ok(list)) => Ok(list.into_iter().collect()),
            _ => self.expected("a string or a list of strings"),
        }
    }

    pub fn function(&self) -> Result<Path> {
        self.parse_value().map_or_else(
            || self.expected("the path of a function, without quotes"),
            Ok,
        )
    }
}

impl ToTokens for GivenOption {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.key.to_tokens(tokens);
        self.value.to_tokens(tokens);
    }
}

/// Splits the list at its commas, except those inside a turbofish. Doing this by hand keeps syn's
/// `full` feature off.
fn split_at_commas(tokens: TokenStream) -> Vec<Vec<TokenTree>> {
    let mut parts = Vec::new();
    let mut part = Vec::new();
    let mut depth = 0_usize;
    let mut previous = ' ';
    for token in tokens {
        let punct = match &token {
            TokenTree::Punct(punct) => punct.as_char(),
            _ => ' ',
        };
        match (punct, &token) {
            (',', _) if depth == 0 => parts.push(std::mem::take(&mut part)),
            // A whole option that `macro_rules!` passes on as a `$option:meta`.
            (_, TokenTree::Group(group))
                if part.is_empty() && group.delimiter() == Delimiter::None =>
            {
                part.extend(group.stream());
            }
            _ => part.push(token),
        }
        match punct {
            '<' if depth > 0 || previous == ':' => depth += 1,
            '>' if previous != '-' => depth = depth.saturating_sub(1),
            _ => {}
        }
        previous = punct;
    }
    parts.push(part);
    parts.retain(|part| !part.is_empty());
    parts
}
