//! The options of the attribute on a function.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use syn::{Error, LitInt, LitStr, Path, Result};

use super::{
    app, domain::DomainType, example::Example, placement::Placement, primitive::Primitive, tasks,
    uri::Uri,
};
use crate::{
    errors::{Errors, fail},
    names,
    options::{GivenOption, KnownOption, Options},
};

const COMMON: &[KnownOption] = &[
    ("domain", r#"domain = "orders""#),
    ("name", r#"name = "get_order""#),
    ("title", r#"title = "Get an order""#),
    ("description", "description = GET_ORDER"),
    ("deprecated", r#"deprecated = "Use find_order.""#),
    ("requires", r#"requires = ["API_KEY"]"#),
    ("enabled", "enabled = is_ready"),
    ("scope", r#"scope = "orders:write""#),
    ("timeout", r#"timeout = "10s""#),
    ("concurrency", "concurrency = 4"),
    ("allow", r#"allow = ["verb"]"#),
    ("icon", r#"icon = "icon.png""#),
    ("meta", "meta = order_meta"),
];

const NOT_FOR_EVENTS: [&str; 4] = ["title", "timeout", "concurrency", "icon"];

const HINTS: &[KnownOption] = &[
    ("read_only", "read_only"),
    ("destructive", "destructive = false"),
    ("idempotent", "idempotent"),
    ("open_world", "open_world = false"),
];

const TOOL: &[KnownOption] = &[
    ("example", r#"example("Where is my order?", id = 7)"#),
    ("fields", "fields"),
    ("input_schema", "input_schema = order_schema"),
    ("max_result", "max_result = 40_000"),
    ("unlisted", "unlisted"),
];

const RESOURCE: &[KnownOption] = &[
    ("uri", r#"uri = "orders://{id}""#),
    ("mime_type", r#"mime_type = "text/markdown""#),
    ("annotations", "annotations = for_the_user"),
    ("changes", "changes"),
];

/// A year, as for a tool that is made at run time.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// The options in a function's attribute. A required one is `None` only after an error has been
/// reported.
pub struct FunctionOptions {
    pub domain: Option<DomainType>,
    pub name: Option<LitStr>,
    pub title: Option<LitStr>,
    /// A string or a constant.
    pub description: Option<TokenStream>,
    pub deprecated: Option<String>,
    /// MCP's annotations, each under the name of its option.
    pub hints: Vec<(&'static str, bool)>,
    pub task_flags: Vec<&'static str>,
    pub unlisted: Option<bool>,
    pub examples: Vec<Example>,
    /// The option's name as it was written, if it is on.
    pub fields: Option<Ident>,
    pub requires: Option<Vec<LitStr>>,
    pub enabled: Option<Path>,
    pub scope: Option<LitStr>,
    pub timeout: Option<Timeout>,
    /// A number or a constant.
    pub concurrency: Option<TokenStream>,
    /// A number or a constant.
    pub max_result: Option<TokenStream>,
    pub allow: Option<Vec<LitStr>>,
    pub input_schema: Option<Path>,
    pub app: Vec<TokenStream>,
    pub uri: Option<Uri>,
    pub mime_type: Option<LitStr>,
    /// A file, and its media type.
    pub icon: Option<(LitStr, &'static str)>,
    pub meta: Option<Path>,
    pub annotations: Option<Path>,
    pub changes: Option<bool>,
}

pub enum Timeout {
    Fixed(Duration),
    FromState(Path),
}

impl FunctionOptions {
    pub fn parse(
        kind: Primitive,
        placement: &Placement,
        tokens: TokenStream,
        errors: &mut Errors,
    ) -> Self {
        let (known, required) = match kind {
            Primitive::Tool => (
                [COMMON, HINTS, TOOL, app::OPTIONS, tasks::OPTIONS].concat(),
                &[COMMON[0]][..],
            ),
            Primitive::Event => {
                let known = COMMON
                    .iter()
                    .filter(|(name, _)| !NOT_FOR_EVENTS.contains(name));
                (known.copied().collect(), &[COMMON[0]][..])
            }
            Primitive::Prompt => (COMMON.to_vec(), &[COMMON[0]][..]),
            Primitive::Resource => ([COMMON, RESOURCE].concat(), &[COMMON[0], RESOURCE[0]][..]),
        };
        let options = Options::parse(tokens, &known, errors);
        let self_type = placement.self_type();
        let is_implied = |name| name == "domain" && self_type.is_some();
        for (name, example) in required.iter().filter(|(name, _)| !is_implied(*name)) {
            // An option that was refused may be this one, misspelled.
            if options.get(name).is_none() && options.all_understood() {
                let message = format!(
                    "{} needs a `{name}`; add one, as in `{example}`",
                    kind.a_noun()
                );
                errors.record::<()>(Err(Error::new(Span::call_site(), message)));
            }
        }
        let domain = options.read("domain", errors, |given| match self_type {
            Some(_) => fail(
                given,
                "under `#[mcp_tools]` the domain is the type of the `impl`; remove `domain`",
            ),
            None => DomainType::parse(given),
        });
        Self {
            domain: domain.or_else(|| self_type.cloned().map(DomainType::Path)),
            name: options.read("name", errors, GivenOption::string),
            title: options.read("title", errors, GivenOption::string),
            description: options.read("description", errors, GivenOption::text),
            deprecated: options.read("deprecated", errors, deprecated),
            hints: hints(&options, errors),
            task_flags: tasks::flags(&options, errors),
            unlisted: options.read("unlisted", errors, GivenOption::flag),
            examples: (options.all("example"))
                .filter_map(|given| errors.record(Example::parse(given)))
                .collect(),
            fields: options.read("fields", errors, fields).flatten(),
            requires: options.read("requires", errors, requires),
            enabled: options.read("enabled", errors, GivenOption::function),
            scope: options.read("scope", errors, scope),
            timeout: options.read("timeout", errors, timeout),
            concurrency: options.read("concurrency", errors, concurrency),
            max_result: options.read("max_result", errors, max_result),
            allow: options.read("allow", errors, GivenOption::strings),
            input_schema: options.read("input_schema", errors, GivenOption::function),
            app: app::fields(&options, errors),
            uri: options.read("uri", errors, |given| Uri::parse(given.string()?)),
            mime_type: options.read("mime_type", errors, mime_type),
            icon: options.read("icon", errors, icon),
            meta: options.read("meta", errors, GivenOption::function),
            annotations: options.read("annotations", errors, GivenOption::function),
            changes: options.read("changes", errors, GivenOption::flag),
        }
    }
}

fn deprecated(given: &GivenOption) -> Result<String> {
    if given.value.is_empty() {
        return Ok(String::new());
    }
    Ok(given.string()?.value())
}

fn fields(given: &GivenOption) -> Result<Option<Ident>> {
    Ok(given.flag()?.then(|| given.key.clone()))
}

fn hints(options: &Options, errors: &mut Errors) -> Vec<(&'static str, bool)> {
    let read =
        |(name, _): &KnownOption| Some((*name, options.read(name, errors, GivenOption::flag)?));
    let hints: Vec<_> = HINTS.iter().filter_map(read).collect();
    if hints.contains(&("read_only", true)) && hints.contains(&("destructive", true)) {
        errors.add(
            options.get("destructive"),
            "a `read_only` tool changes nothing, so it cannot be `destructive`; remove one of the two",
        );
    }
    hints
}

fn requires(given: &GivenOption) -> Result<Vec<LitStr>> {
    let settings = given.strings()?;
    for setting in &settings {
        let name = setting.value();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return fail(
                setting,
                r#"a setting's name is letters, digits and `_`; for several, write `requires = ["API_KEY", "API_URL"]`"#,
            );
        }
    }
    Ok(settings)
}

/// A `scope-token` of RFC 6749, section 3.3.
fn scope(given: &GivenOption) -> Result<LitStr> {
    given.string_of(
        "one OAuth scope: printable ASCII without spaces, quotes or backslashes",
        |scope| {
            scope
                .chars()
                .all(|c| c.is_ascii_graphic() && !matches!(c, '"' | '\\'))
        },
    )
}

fn icon(given: &GivenOption) -> Result<(LitStr, &'static str)> {
    let file = given.string()?;
    let mime_type = match file.value().to_lowercase().rsplit('.').next() {
        Some("png") => "image/png",
        Some("jpg" | "jpeg") => "image/jpeg",
        Some("svg") => "image/svg+xml",
        Some("webp") => "image/webp",
        _ => return given.expected("a .png, .jpg, .svg or .webp file"),
    };
    Ok((file, mime_type))
}

fn mime_type(given: &GivenOption) -> Result<LitStr> {
    given.string_of("a media type", |text| {
        let essence = text.split(';').next().unwrap_or_default().trim_end();
        essence.split_once('/').is_some_and(|(kind, subtype)| {
            names::is_http_token(kind) && names::is_http_token(subtype)
        })
    })
}

fn concurrency(given: &GivenOption) -> Result<TokenStream> {
    count(given, "a number", 1)
}

fn max_result(given: &GivenOption) -> Result<TokenStream> {
    count(given, "a number of characters", 500)
}

/// Reads a number of at least `least`, or a constant. A constant's value is checked at startup.
fn count(given: &GivenOption, what: &str, least: u32) -> Result<TokenStream> {
    let number = given.parse_value::<LitInt>();
    let is_enough = number.is_some_and(|n| n.base10_parse::<u32>().is_ok_and(|n| n >= least));
    if is_enough || given.parse_value::<Path>().is_some() {
        return Ok(given.value.clone());
    }
    given.expected(&format!("{what} from {least} up, or a constant"))
}

fn timeout(given: &GivenOption) -> Result<Timeout> {
    if let Some(path) = given.parse_value() {
        return Ok(Timeout::FromState(path));
    }
    match given
        .parse_value::<LitStr>()
        .and_then(|text| duration(&text.value()))
    {
        Some(duration) if duration.is_zero() || duration > MAX_TIMEOUT => {
            given.expected("a time from 1ms to 8760h")
        }
        Some(duration) => Ok(Timeout::Fixed(duration)),
        None => given.expected(
            "a function of the domain, or a string with a number and `ms`, `s`, `m` or `h`",
        ),
    }
}

fn duration(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let millis = match unit.trim_start() {
        "ms" => 1.0,
        "s" => 1e3,
        "m" => 60e3,
        "h" => 3600e3,
        _ => return None,
    };
    Some(Duration::from_millis(
        (number.parse::<f64>().ok()? * millis).round() as u64,
    ))
}
