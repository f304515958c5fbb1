//! Sorts a function's parameters into those that the server supplies and the model's arguments.
//!
//! A borrowed parameter is supplied by the server, and an owned one is an argument. The macro looks
//! only at that syntax, and leaves it to the trait `InjectedParam` to check what is borrowed.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    GenericArgument, LitStr, PathArguments, Result, Token, Type, TypeReference,
    ext::IdentExt,
    parse::{ParseStream, Parser},
    spanned::Spanned,
};

use super::{arg::ArgOptions, signature::RawParam};
use crate::{
    docs::Docs,
    errors::{Errors, fail},
};

pub struct Param {
    pub ty: Type,
    pub role: ParamRole,
}

/// Who supplies a parameter: the server or the model.
pub enum ParamRole {
    Injected,
    Argument(Box<Argument>),
    /// The parameter has an error, which has been reported.
    Invalid,
}

pub struct Argument {
    /// The name on the wire.
    pub name: LitStr,
    pub docs: Docs,
    pub options: ArgOptions,
}

impl Param {
    pub fn new(input: &RawParam, errors: &mut Errors) -> Self {
        let role = role(input, errors);
        Self {
            ty: input.ty.clone(),
            role: errors.record(role).unwrap_or(ParamRole::Invalid),
        }
    }

    pub fn argument(&self) -> Option<&Argument> {
        match &self.role {
            ParamRole::Argument(argument) => Some(argument),
            ParamRole::Injected | ParamRole::Invalid => None,
        }
    }
}

fn role(input: &RawParam, errors: &mut Errors) -> Result<ParamRole> {
    let ty = &input.ty;
    let tokens = ty.to_token_stream();
    if mentions_impl(tokens.clone()) {
        return fail(
            ty,
            "`impl Trait` has no schema; name the type, such as `String`",
        );
    }
    if is_borrow(ty)? {
        if let Some(attr) = input.attrs.iter().find(|attr| attr.path().is_ident("arg")) {
            return fail(
                attr,
                "the server supplies a borrowed parameter, so it takes no `#[arg]`; remove this, or take an owned type",
            );
        }
        return Ok(ParamRole::Injected);
    }
    if any_token(
        tokens,
        &|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == '&'),
    ) {
        return fail(
            ty,
            "an argument owns its value; use `String` for `&str`, and `Vec<T>` for `&[T]`",
        );
    }

    let options = ArgOptions::parse(&input.attrs, errors);
    let name = match &options.rename {
        // A flattened parameter is named after its type, in parentheses. No argument can have such
        // a name, so it cannot hide a field.
        _ if options.is_flattened => {
            let name = ty.to_token_stream().to_string().replace(' ', "");
            LitStr::new(&format!("({name})"), ty.span())
        }
        Some(name) => check_name(name.clone())?,
        None => check_name(wire_name(&input.pattern)?)?,
    };
    let docs = Docs::given_or(options.description.as_ref(), &input.attrs);
    Ok(ParamRole::Argument(Box::new(Argument {
        name,
        docs,
        options,
    })))
}

/// Checks an argument's name. Anthropic's API refuses a whole request if one tool has a name
/// outside this rule.
fn check_name(name: LitStr) -> Result<LitStr> {
    let text = name.value();
    if text.len() > 64
        || !text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
    {
        return fail(
            name,
            "an argument's name is up to 64 ASCII letters, digits, `_`, `-` or `.`; choose one with `#[arg(rename = \"...\")]`",
        );
    }
    Ok(name)
}

/// Whether this is `&T`, `Alias<'_>`, or one of them in a wrapper such as `Option`.
fn is_borrow(ty: &Type) -> Result<bool> {
    match ty {
        Type::Group(group) => is_borrow(&group.elem),
        Type::Paren(paren) => is_borrow(&paren.elem),
        Type::Reference(reference) => check_reference(reference).map(|()| true),
        Type::Path(path) => {
            let last = path.path.segments.last().map(|last| &last.arguments);
            let Some(PathArguments::AngleBracketed(generics)) = last else {
                return Ok(false);
            };
            match generics.args.first() {
                Some(GenericArgument::Type(inner)) if generics.args.len() == 1 => is_borrow(inner),
                _ => Ok(generics.args.iter().any(|arg| matches!(arg, GenericArgument::Lifetime(lifetime) if lifetime.ident != "static"))),
            }
        }
        _ => Ok(false),
    }
}

/// Refuses the common wrong references, with clearer messages than a missing trait would give.
fn check_reference(reference: &TypeReference) -> Result<()> {
    let problem = match &*reference.elem {
        Type::Path(path) if path.path.is_ident("str") || path.path.is_ident("String") => {
            "an argument owns its value; take `String`"
        }
        Type::Slice(_) => "an argument owns its value; take a `Vec`",
        _ if reference.mutability.is_some() => {
            "calls run at the same time, so nothing is lent as `&mut`; write `&`, and put what changes in a `Mutex`"
        }
        _ if reference
            .lifetime
            .as_ref()
            .is_some_and(|lifetime| lifetime.ident == "static") =>
        {
            "this is lent for one call; remove `'static`"
        }
        _ => return Ok(()),
    };
    fail(reference, problem)
}

/// `r#type` is `type`, and `_unused` is `unused`.
fn wire_name(pattern: &TokenStream) -> Result<LitStr> {
    let binding = |input: ParseStream| {
        input.parse::<Option<Token![ref]>>()?;
        input.parse::<Option<Token![mut]>>()?;
        input.parse::<Ident>()
    };
    let Ok(ident) = binding.parse2(pattern.clone()) else {
        // Only naming a struct, such as rmcp's `Parameters(args)`, would move its fields one level down.
        let tokens: Vec<_> = pattern.clone().into_iter().collect();
        let problem = match tokens[..] {
            [.., TokenTree::Ident(_), TokenTree::Group(_)] => {
                "to make a struct's fields a tool's arguments, write `#[arg(flatten)] args: YourStruct`; to take the struct as one argument, give it a name"
            }
            _ => {
                "an argument needs a name for the model to use; write one here, and take the value apart in the body"
            }
        };
        return fail(pattern, problem);
    };
    let name = ident.unraw().to_string();
    Ok(LitStr::new(
        name.strip_prefix('_').unwrap_or(&name),
        ident.span(),
    ))
}

pub fn mentions_impl(tokens: TokenStream) -> bool {
    any_token(
        tokens,
        &|token| matches!(token, TokenTree::Ident(ident) if ident == "impl"),
    )
}

fn any_token(tokens: TokenStream, matches: &dyn Fn(&TokenTree) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => any_token(group.stream(), matches),
        token => matches(&token),
    })
}
