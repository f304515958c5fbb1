use std::{any::TypeId, pin::Pin, time::Duration};

use serde_json::Value;
pub use toolrack_schema::{Bound, Type};

pub use crate::catalog::{AnyPayload, ToolOptions};

use super::{AppEntry, DomainState, PrepareFn, ShimArguments, SourceLocation};
use crate::api::{Annotations, Caller, Ctx, DomainId, Output, SchemaFn, ToolError};

/// One `#[mcp_tool]`, `#[mcp_prompt]`, `#[mcp_resource]` or `#[mcp_event]`.
pub struct FunctionEntry {
    pub name: &'static str,
    /// `None` is the name in title case.
    pub title: Option<&'static str>,
    pub description: &'static str,
    pub domain: DomainId,
    pub source: SourceLocation,
    pub kind: FunctionKind,
    pub params: &'static [ParamEntry],
    /// For each parameter that the server supplies, what must run before the shim.
    pub prepare_fns: &'static [Option<PrepareFn>],
    pub options: &'static EntryOptions,
    pub shim: ShimFn,
}

/// The function that the macro writes to read the arguments and call the user's function. When it
/// returns, the body of a plain `fn` has run, and that of an `async fn` has not.
pub type ShimFn = for<'a> fn(&'a DomainState, &'a Ctx, &ShimArguments<'_>) -> ShimResult<'a>;

/// The call's future, or `None` if an argument could not be read. [`ShimArguments`] then holds the
/// error.
pub type ShimResult<'a> = Option<CallFuture<'a>>;

/// The boxed future of a call.
pub type CallFuture<'a, T = Output> =
    Pin<Box<dyn Future<Output = Result<T, ToolError>> + Send + 'a>>;

/// Whether an entry is a tool, a prompt, a resource or an event, with the fields that only that kind has.
pub enum FunctionKind {
    Tool {
        output: Option<SchemaFn>,
        extension: Option<&'static str>,
    },
    Prompt,
    Resource {
        /// A URI, or a template with `{variable}` and `{+variable}` parts.
        uri: &'static str,
        mime_type: &'static str,
    },
    Event {
        payload: &'static PayloadType,
        filter: FilterFn,
    },
}

/// What is known of the Rust type of an event's payload.
pub struct PayloadType {
    pub id: TypeId,
    pub schema: SchemaFn,
    pub decode: fn(&str) -> Option<Box<AnyPayload>>,
}

/// The shim of an event's function. It gives `None` if an argument could not be read. Without a
/// payload it only reads the arguments.
pub type FilterFn =
    fn(&DomainState, &Caller, Option<&AnyPayload>, &ShimArguments<'_>) -> Option<bool>;

/// The options in a function's attribute. They are kept apart so that all functions without options
/// can share one copy.
pub struct EntryOptions {
    /// The deprecation note, which may be empty.
    pub deprecated: Option<&'static str>,
    pub tool: ToolOptions,
    /// Each example's request, and the JSON of its arguments.
    pub examples: &'static [(&'static str, &'static str)],
    pub requires: &'static [&'static str],
    pub enabled: Option<EnabledFn>,
    pub scope: Option<&'static str>,
    pub timeout_from_state: Option<fn(&DomainState) -> Duration>,
    /// Whether it is a plain `fn`.
    pub is_blocking: bool,
    pub input_schema: Option<fn() -> Value>,
    pub meta: Option<fn() -> Value>,
    /// A file's bytes, and their media type.
    pub icon: Option<(&'static [u8], &'static str)>,
    pub annotations: Option<fn() -> Annotations>,
    /// Whether clients may subscribe to a resource.
    pub changes: bool,
    pub app: Option<&'static AppEntry>,
    pub app_only: bool,
    /// The `lint` rules that this function is exempt from.
    pub allow: &'static [&'static str],
}

/// A function's `enabled` option. An error holds the reason why it is disabled, which may be empty.
pub type EnabledFn = fn(&DomainState) -> Result<(), String>;

impl EntryOptions {
    /// One copy, for all the functions that have no options.
    pub const NONE: &'static Self = &Self::DEFAULT;
    pub const DEFAULT: Self = Self {
        deprecated: None,
        tool: ToolOptions::DEFAULT,
        examples: &[],
        requires: &[],
        enabled: None,
        scope: None,
        timeout_from_state: None,
        is_blocking: false,
        input_schema: None,
        meta: None,
        icon: None,
        annotations: None,
        changes: false,
        app: None,
        app_only: false,
        allow: &[],
    };
}

/// One argument that the model supplies.
pub struct ParamEntry {
    /// The name on the wire.
    pub name: &'static str,
    /// May be empty.
    pub description: &'static str,
    pub ty: &'static ParamType,
    pub options: &'static ParamOptions,
}

/// What is known of an argument's Rust type.
pub struct ParamType {
    pub schema: Type,
    /// Whether the type takes a missing value, as `Option` does.
    pub is_optional: fn() -> bool,
}

impl ParamEntry {
    pub const fn new(
        name: &'static str,
        description: &'static str,
        ty: &'static ParamType,
    ) -> Self {
        Self {
            name,
            description,
            ty,
            options: &ParamOptions::DEFAULT,
        }
    }
}

/// The options in a parameter's `#[arg(...)]`.
pub struct ParamOptions {
    pub min: Option<Bound>,
    pub max: Option<Bound>,
    /// Characters of a string, items of a list, or entries of a map.
    pub min_len: Option<u64>,
    pub max_len: Option<u64>,
    pub pattern: Option<&'static str>,
    pub default: Option<fn() -> Value>,
    pub aliases: &'static [&'static str],
    pub is_flattened: bool,
    /// The `X` of `Mcp-Param-X`.
    pub header: Option<&'static str>,
    pub complete: Option<CompleteFn>,
    /// The `x-` keywords that an extension acts on, each with its value.
    pub keywords: &'static [(&'static str, &'static str)],
}

/// Offers values for what the user has typed so far.
pub type CompleteFn = for<'a> fn(&'a DomainState, &'a Ctx, String) -> CallFuture<'a, Vec<String>>;

impl ParamOptions {
    pub const DEFAULT: Self = Self {
        min: None,
        max: None,
        min_len: None,
        max_len: None,
        pattern: None,
        default: None,
        aliases: &[],
        is_flattened: false,
        header: None,
        complete: None,
        keywords: &[],
    };
}

impl From<&ParamEntry> for toolrack_schema::Param {
    fn from(param: &ParamEntry) -> Self {
        let options = param.options;
        let header = options.header.map(|name| ("x-mcp-header", name));
        let keywords = options.keywords.iter().copied().chain(header);
        Self {
            name: param.name,
            description: param.description,
            ty: param.ty.schema,
            is_flattened: options.is_flattened,
            aliases: options.aliases,
            is_optional: (param.ty.is_optional)(),
            default: options.default.map(|default| default()),
            min: options.min,
            max: options.max,
            min_len: options.min_len,
            max_len: options.max_len,
            pattern: options.pattern,
            annotations: keywords.map(|(name, text)| (name, text.into())).collect(),
        }
    }
}
