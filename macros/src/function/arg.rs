//! `#[arg(...)]`. Whether a value fits the parameter's type is checked later, in the runtime's
//! `entry::ParamOptionsBuilder`, since only rustc knows what aliases and constants stand for.

use proc_macro2::{Span, TokenStream};
use syn::{Attribute, Lit, LitStr, Path, Result};

use super::{file_limits::FileLimits, pattern};
use crate::{
    errors::Errors,
    names,
    options::{GivenOption, KnownOption, Options},
};

/// The bounds, in the order in which `ParamOptionsBuilder` must be given them.
const BOUNDS: &[KnownOption] = &[
    ("min", "min = 1"),
    ("max", "max = 100"),
    ("min_len", "min_len = 1"),
    ("max_len", "max_len = 100"),
];

const OTHERS: &[KnownOption] = &[
    ("pattern", r#"pattern = "^[a-z]+$""#),
    ("default", "default = 20"),
    ("description", "description = ORDER_ID"),
    ("rename", r#"rename = "orderId""#),
    ("alias", r#"alias = "old_name""#),
    ("flatten", "flatten"),
    ("header", r#"header = "Region""#),
    ("complete", "complete = order_ids"),
    ("max_size", r#"max_size = "20 MB""#),
    ("accept", r#"accept = "application/pdf""#),
];

#[derive(Default)]
pub struct ArgOptions {
    /// The options as written, so that an error can point at one that does not suit the function.
    pub given: Options,
    pub bounds: Vec<Bound>,
    pub pattern: Option<LitStr>,
    pub default: Option<(OptionValue, Span)>,
    /// A string or a constant.
    pub description: Option<TokenStream>,
    pub rename: Option<LitStr>,
    pub aliases: Vec<LitStr>,
    pub is_flattened: bool,
    pub header: Option<LitStr>,
    pub complete: Option<Path>,
    pub file: FileLimits,
}

pub struct Bound {
    pub name: &'static str,
    pub value: OptionValue,
    pub span: Span,
}

/// The value of a bound or of a default.
pub enum OptionValue {
    Int(i128),
    Float(f64),
    Text(String),
    Bool(bool),
    /// A constant, or for a default any expression.
    Expression(TokenStream),
}

impl ArgOptions {
    pub fn parse(attrs: &[Attribute], errors: &mut Errors) -> Self {
        let Some(given) = Options::of_attributes(attrs, "arg", &[BOUNDS, OTHERS].concat(), errors)
        else {
            return Self::default();
        };
        let is_flattened = given.read("flatten", errors, GivenOption::flag) == Some(true);
        let others =
            (BOUNDS.iter().chain(OTHERS)).filter(|(name, _)| is_flattened && *name != "flatten");
        for other in others.filter_map(|(name, _)| given.get(name)) {
            errors.add(
                other,
                "a flattened struct is not an argument itself; say this on its fields, with serde or schemars",
            );
        }
        Self {
            is_flattened,
            aliases: given
                .read("alias", errors, GivenOption::strings)
                .unwrap_or_default(),
            bounds: BOUNDS
                .iter()
                .filter_map(|(name, _)| given.read(name, errors, bound))
                .collect(),
            pattern: given.read("pattern", errors, |given| pattern::check(given.string()?)),
            default: given.read("default", errors, |given| Ok((value(given)?, given.span()))),
            description: given.read("description", errors, GivenOption::text),
            rename: given.read("rename", errors, GivenOption::string),
            header: given.read("header", errors, |given| {
                given.string_of(
                    "the end of an HTTP header's name: letters, digits and `-`",
                    names::is_http_token,
                )
            }),
            complete: given.read("complete", errors, GivenOption::function),
            file: FileLimits::parse(&given, errors),
            given,
        }
    }
}

fn bound(given: &GivenOption) -> Result<Bound> {
    match value(given)? {
        OptionValue::Text(_) | OptionValue::Bool(_) => given.expected("a number or a constant"),
        value => Ok(Bound {
            name: given.name,
            value,
            span: given.span(),
        }),
    }
}

fn value(given: &GivenOption) -> Result<OptionValue> {
    Ok(match given.parse_value::<Lit>() {
        Some(Lit::Int(int)) => match int.base10_parse() {
            Ok(int) if (i64::MIN.into()..=u64::MAX.into()).contains(&int) => OptionValue::Int(int),
            _ => return given.expected("a number that fits in 64 bits"),
        },
        Some(Lit::Float(float)) => match float.base10_parse::<f64>()? {
            float if float.is_finite() => OptionValue::Float(float),
            _ => return given.expected("a number that fits in 64 bits"),
        },
        Some(Lit::Str(text)) => OptionValue::Text(text.value()),
        Some(Lit::Char(letter)) => OptionValue::Text(letter.value().into()),
        Some(Lit::Bool(flag)) => OptionValue::Bool(flag.value),
        _ if given.value.is_empty() => return given.expected("a value"),
        _ => OptionValue::Expression(given.value.clone()),
    })
}
