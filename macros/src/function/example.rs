//! The option `example("request", name = value, ...)`, whose values become JSON text. Whether they
//! fit the schema is checked at startup, since only rustc knows the parameters' types.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{
    Error, Lit, LitStr, Result, Token, braced, bracketed,
    ext::IdentExt,
    parse::{ParseStream, Parser},
    token::{Brace, Bracket},
};

use crate::{errors::fail, options::GivenOption};

const EXPECTED_REQUEST: &str = r#"an example starts with a request in a user's words, as in `example("Where is my order?", id = 7)`"#;
const EXPECTED_ARGUMENT: &str = r#"expected an argument and its value, as in `id = 7`; put a name such as "order-id" in quotes"#;
const EXPECTED_MEMBER: &str = r#"expected a key in quotes and its value, as in `{"id": 7}`"#;
const EXPECTED_VALUE: &str = r#"expected a JSON value: a string, a number, `true`, `false`, `null`, `[...]` or `{"key": ...}`"#;

pub struct Example {
    request: LitStr,
    pub arguments: Vec<Member>,
}

/// A key, and its value as JSON text.
pub struct Member {
    pub key: LitStr,
    json: String,
}

impl Example {
    pub fn parse(given: &GivenOption) -> Result<Self> {
        if given.value.is_empty() {
            return fail(&given.key, EXPECTED_REQUEST);
        }
        let example = |input: ParseStream| {
            let request: LitStr = input.parse().map_err(reword(EXPECTED_REQUEST))?;
            if request.value().trim().is_empty() {
                return fail(request, EXPECTED_REQUEST);
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
            let arguments = members(input, argument)?;
            Ok(Self { request, arguments })
        };
        example.parse2(given.value.clone())
    }
}

impl ToTokens for Example {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let request = &self.request;
        let arguments = object(&self.arguments);
        tokens.extend(quote!((#request, #arguments)));
    }
}

fn reword(message: &str) -> impl Fn(Error) -> Error {
    move |error| Error::new(error.span(), message)
}

fn members(input: ParseStream, member: fn(ParseStream) -> Result<Member>) -> Result<Vec<Member>> {
    let mut members: Vec<Member> = Vec::new();
    for member in input.parse_terminated(member, Token![,])? {
        let key = member.key.value();
        if members.iter().any(|other| other.key.value() == key) {
            return fail(member.key, format!("`{key}` is given twice; remove one"));
        }
        members.push(member);
    }
    Ok(members)
}

/// `name = value`, or `"name" = value`.
fn argument(input: ParseStream) -> Result<Member> {
    let key = match input.parse::<Option<LitStr>>()? {
        Some(key) => key,
        None => {
            let name = Ident::parse_any(input).map_err(reword(EXPECTED_ARGUMENT))?;
            LitStr::new(&name.unraw().to_string(), name.span())
        }
    };
    if input.parse::<Token![=]>().is_err() {
        return fail(key, EXPECTED_ARGUMENT);
    }
    let json = value(input)?;
    Ok(Member { key, json })
}

/// `"key": value`.
fn object_member(input: ParseStream) -> Result<Member> {
    let key = input.parse().map_err(reword(EXPECTED_MEMBER))?;
    (input.parse::<Token![:]>()).map_err(reword(EXPECTED_MEMBER))?;
    let json = value(input)?;
    Ok(Member { key, json })
}

fn value(input: ParseStream) -> Result<String> {
    let inner;
    if input.peek(Bracket) {
        bracketed!(inner in input);
        let items = Vec::from_iter(inner.parse_terminated(value, Token![,])?);
        return Ok(format!("[{}]", items.join(",")));
    }
    if input.peek(Brace) {
        braced!(inner in input);
        return Ok(object(&members(&inner, object_member)?));
    }
    if input.fork().parse::<Ident>().is_ok_and(|it| it == "null") {
        return Ok(input.parse::<Ident>()?.to_string());
    }
    let literal: Lit = input.parse().map_err(reword(EXPECTED_VALUE))?;
    let json = match &literal {
        Lit::Str(text) => Some(string(&text.value())),
        Lit::Bool(flag) => Some(flag.value.to_string()),
        Lit::Int(int) => (int.base10_parse::<i128>().ok())
            .filter(|int| (i64::MIN.into()..=u64::MAX.into()).contains(int))
            .map(|int| int.to_string()),
        Lit::Float(float) => (float.base10_parse::<f64>().ok())
            .filter(|float| float.is_finite())
            .map(|float| format!("{float:?}")),
        _ => return fail(literal, EXPECTED_VALUE),
    };
    json.ok_or_else(|| Error::new_spanned(literal, "this number does not fit in 64 bits"))
}

fn object(members: &[Member]) -> String {
    let member = |member: &Member| format!("{}:{}", string(&member.key.value()), member.json);
    let members: Vec<_> = members.iter().map(member).collect();
    format!("{{{}}}", members.join(","))
}

fn string(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' | ..' ' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
