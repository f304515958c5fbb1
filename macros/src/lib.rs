//! The procedural macros of Toolrack. They parse, check and emit data; the behaviour lives in the
//! `toolrack` crate, which re-exports them.

mod claims;
mod docs;
mod domain;
mod errors;
mod expected;
mod function;
mod impl_block;
mod link;
mod lints;
mod names;
mod options;
mod register;
mod runtime;
mod rustc;
#[cfg_attr(not(feature = "skills"), path = "skills/absent.rs")]
mod skills;
mod tokens;
mod wasm_slice;

use proc_macro::TokenStream;

use crate::function::Primitive;

/// Makes a function an MCP tool, and leaves it callable as written.
///
/// ```
/// use toolrack::prelude::*;
///
/// #[mcp_domain]
/// struct Text;
///
/// /// Repeats a phrase.
/// #[mcp_tool(domain = "text", read_only, timeout = "5s")]
/// async fn repeat_phrase(
///     /// What to repeat.
///     #[arg(min_len = 1, max_len = 100)]
///     phrase: String,
///     /// How often.
///     #[arg(min = 1, max = 10, default = 2)]
///     times: usize,
/// ) -> String {
///     phrase.repeat(times)
/// }
/// # fn main() {}
/// ```
///
/// The doc comments are what the model reads. Owned parameters are its arguments, and need
/// `Deserialize` and `JsonSchema`. The server supplies `&Ctx`, `&Caller`, a reference to the domain's
/// struct, and `&T` or `Option<&T>` for a `FromCall` type. A plain `fn` runs on the blocking pool.
///
/// Return `String`, a number, `bool`, `()`, `Json<T>`, `Page<T>`, `CursorPage<T>`, content blocks, or
/// a `Result` of one of these.
///
/// # Options
///
/// | Option | Meaning |
/// |---|---|
/// | `domain = "text"` | Required, except under [`macro@mcp_tools`]. The struct `crate::Text`; `domain = path::Type` names any other. |
/// | `name = "..."`, `title = "..."` | The function's name, and that name in title case, unless given. |
/// | `description = TEXT` | A constant or a string that the model reads in place of the doc comment. |
/// | `read_only`, `destructive`, `idempotent`, `open_world` | MCP's annotations. Each also takes `= false`. |
/// | `example("Say hi twice", phrase = "hi", times = 2)` | A request in a user's words, then the arguments as JSON values. It can be repeated. |
/// | `fields` | Adds an optional argument `fields`: the keys to keep of the result, or of each of its items. |
/// | `deprecated`, `deprecated = "..."` | Marks the description. The tool still works. |
/// | `unlisted` | Leaves it out of `tools/list`. A client that knows its name can still call it. |
/// | `task`, `task = "required"` | A call may outlast the client's timeout, and has an hour. `"required"` refuses clients without the tasks extension. |
/// | `resume` | A task starts again if its process stops. Finished `once` steps are not repeated. |
/// | `at_most_once` | Adds a required `idempotency_key` argument. A repeat gets the first result. |
/// | `requires = "KEY"`, or a list | Disables the tool unless these settings are set. |
/// | `enabled = path` | `fn(&Domain) -> bool`, or `-> Result<(), impl Display>` to give the reason. |
/// | `scope = "orders:write"` | The scope that a caller needs. |
/// | `timeout = "10s"` | 60 s unless given. Or the path of a `fn(&Domain) -> Duration`. |
/// | `concurrency = 4` | The most calls at once in one process. Others wait, within their timeout. |
/// | `max_result = 40_000` | The most characters of one reply. A longer text or page is cut, and says how to go on. |
/// | `input_schema = path` | `fn() -> serde_json::Value`, published untouched and enforced. |
/// | `icon = "icon.png"` | Embeds a PNG, JPEG, SVG or WebP file, from beside this one, as its icon. |
/// | `meta = path` | A `fn() -> Value` that gives its `_meta`. |
/// | `ui = "table.html"` | An MCP App: a page, beside the source file, that clients show with the result. |
/// | `connect_domains`, `resource_domains`, `frame_domains` | The origins that the page may use. |
/// | `app_only` | Hosts hide the tool from the model, and leave it to apps. |
/// | `allow = ["rule"]` | Excuses the tool from these `lint` rules. |
///
/// # `#[arg(...)]`
///
/// | Option | Meaning |
/// |---|---|
/// | `min`, `max` | Inclusive bounds of a number: literals or constants. |
/// | `min_len`, `max_len` | Characters of a string, items of a list, or entries of a map. |
/// | `pattern = "..."` | A regular expression, without look-around or back-references. |
/// | `default = value` | Makes the argument optional. |
/// | `description = TEXT` | A constant or a string, in place of the doc comment. |
/// | `rename = "..."` | The name that the model uses. |
/// | `alias = "old"`, or a list | Further names that are accepted but not published. |
/// | `flatten` | The fields of this struct are the arguments. |
/// | `header = "Region"` | Has clients repeat the argument in `Mcp-Param-Region`. |
/// | `max_size = "20 MB"`, `accept = "image/*, .pdf"` | Limit an `Upload`, which needs the feature `files`. |
#[proc_macro_attribute]
pub fn mcp_tool(options: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(Primitive::Tool, options.into(), item.into()).into()
}

/// Makes a function an MCP prompt: messages that a user picks from the client's menu.
///
/// ```
/// use toolrack::prelude::*;
///
/// #[mcp_domain]
/// struct Tutor;
///
/// /// Asks for a short lesson.
/// #[mcp_prompt(domain = "tutor")]
/// async fn explain(
///     /// What to learn.
///     #[arg(complete = topics)]
///     topic: String,
/// ) -> String {
///     format!("Explain {topic} in five sentences.")
/// }
///
/// async fn topics(_: &Tutor, _: &Ctx, typed: String) -> Vec<String> {
///     let topics = ["lifetimes", "traits"].into_iter();
///     topics.filter(|topic| topic.starts_with(&typed)).map(String::from).collect()
/// }
/// # fn main() {}
/// ```
///
/// Return `String`, `Message`, `Vec<Message>`, or a `Result` of one of these.
///
/// Parameters are those of [`macro@mcp_tool`], with `complete` in place of `header` and `flatten`.
/// The options are its `domain`, `name`, `title`, `description`, `deprecated`, `requires`, `enabled`, `scope`, `timeout`, `concurrency`, `icon`, `meta` and `allow`.
#[proc_macro_attribute]
pub fn mcp_prompt(options: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(Primitive::Prompt, options.into(), item.into()).into()
}

/// Makes a function an MCP resource: contents that a client reads by URI.
///
/// ```
/// use toolrack::prelude::*;
///
/// #[mcp_domain]
/// struct Manual;
///
/// /// One page of the manual.
/// #[mcp_resource(domain = "manual", uri = "manual://{version}/{+path}", mime_type = "text/markdown")]
/// async fn page(version: u32, path: String) -> Result<String, ToolError> {
///     match (version, path.as_str()) {
///         (1, "start/install") => Ok("# Install".to_owned()),
///         _ => Err(ToolError::not_found("There is no such page.")),
///     }
/// }
/// # fn main() {}
/// ```
///
/// `uri` is required. `{name}` stands for one segment and `{+name}` for a value that may contain `/`;
/// `{?a,b}` at the end takes any of these in a query. Those names are exactly the function's
/// arguments. `mime_type` follows the return type unless given. `changes` lets clients subscribe to it, and
/// `annotations = path` names a `fn() -> Annotations`. The other options are those of [`macro@mcp_prompt`].
///
/// Return `String`, `Vec<u8>`, `Json<T>`, or a `Result` of one of these.
#[proc_macro_attribute]
pub fn mcp_resource(options: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(Primitive::Resource, options.into(), item.into()).into()
}

/// Declares an event, which clients can poll, stream or get by webhook. It needs the feature `events`.
///
/// ```text
/// /// An order has shipped.
/// #[mcp_event(domain = "orders", name = "order.shipped", scope = "orders:read")]
/// fn order_shipped(event: &Shipped, caller: &Caller, region: Option<String>) -> bool {
///     region.is_none_or(|region| region == event.region)
/// }
/// ```
///
/// The first parameter is the payload, which `ctx.emit(Shipped { .. })` sends. The owned parameters are
/// a subscription's arguments, and take `#[arg]` as a tool's do. `&Caller` is the subscriber, and the
/// domain's struct can be borrowed too. The result says whether this subscriber gets the event. It runs
/// for each subscriber and each event, so it must be quick, and cannot be `async`.
///
/// The options are `domain`, `name`, `description`, `deprecated`, `requires`, `enabled`, `scope`, `allow`
/// and `meta`, as for [`macro@mcp_tool`]. The module `toolrack::events` has a whole example.
#[proc_macro_attribute]
pub fn mcp_event(options: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(Primitive::Event, options.into(), item.into()).into()
}

/// Lets the methods of a domain be its tools, prompts and resources.
///
/// ```
/// use toolrack::prelude::*;
///
/// #[mcp_domain]
/// #[derive(Default)]
/// struct Wiki {
///     titles: Vec<String>,
/// }
///
/// #[mcp_tools]
/// impl Wiki {
///     /// Counts the pages.
///     #[mcp_tool(read_only)]
///     async fn count_pages(&self) -> usize {
///         self.titles.len()
///     }
/// }
/// # fn main() {}
/// ```
///
/// Mark each with [`macro@mcp_tool`], [`macro@mcp_prompt`] or [`macro@mcp_resource`], under that name
/// and without `domain`. It takes `&self`, which is the domain's state, or no `self` at all. `Self`
/// works in its types and its options, as in `enabled = Self::is_ready`.
///
/// The other items of the block are left as they are. A domain can have several such blocks, and
/// free functions beside them.
#[proc_macro_attribute]
pub fn mcp_tools(options: TokenStream, item: TokenStream) -> TokenStream {
    impl_block::expand(options.into(), item.into()).into()
}

/// Makes a struct a domain: a group of tools with one route and one state.
///
/// ```
/// /// Finds and cancels orders. The model reads this as the endpoint's instructions.
/// #[toolrack::mcp_domain]
/// struct OrderBook;
/// # assert_eq!(<OrderBook as toolrack::Domain>::NAME, "order_book");
/// ```
///
/// The domain is named after the struct in snake case, or by `name = "..."`, and is served at
/// `/<name>/mcp`. A tool's `domain = "order_book"` means the type `crate::OrderBook`, so keep the
/// struct at the crate root or re-export it there.
///
/// `instructions = TEXT` gives a constant or a string in place of the doc comment.
///
/// A unit struct needs nothing more. Any other implements `FromSettings`, or is given to
/// `Builder::state`.
///
/// With the feature `skills`, `skills = "folder"` embeds and serves a folder of Agent Skills.
#[proc_macro_attribute]
pub fn mcp_domain(options: TokenStream, item: TokenStream) -> TokenStream {
    domain::expand(options.into(), item.into()).into()
}

/// Says which cases of an error type the model may read. The others stay internal.
///
/// ```
/// #[derive(Debug, thiserror::Error, toolrack::ExpectedError)]
/// enum StoreError {
///     #[error("there is no order {0}")]
///     #[expected(code = "NOT_FOUND", hint = "Call list_orders.")]
///     Missing(u32),
///     #[error(transparent)]
///     Disk(#[from] std::io::Error),
/// }
///
/// let error = toolrack::ToolError::from(StoreError::Missing(7));
/// assert_eq!(error.message(), Some("there is no order 7"));
/// ```
///
/// `#[expected]` goes on a variant or on a struct. The message is the error's `Display`, and the code
/// is the case's name in upper snake case unless given. `#[expected(transparent)]` leaves the
/// decision to the case's one field.
#[proc_macro_derive(ExpectedError, attributes(expected))]
pub fn expected_error(item: TokenStream) -> TokenStream {
    expected::expand(&syn::parse_macro_input!(item)).into()
}

/// Links the named crates of tools, as [`link!`] does, and writes a `main` that runs the server's
/// command line.
///
/// ```no_run
/// #[toolrack::mcp_domain]
/// struct Math;
///
/// toolrack::main!(); // or: toolrack::main!(orders, billing as acme);
/// # #[cfg(any())] fn main() {}
/// ```
#[proc_macro]
pub fn main(crates: TokenStream) -> TokenStream {
    link::expand_main(crates.into()).into()
}

/// Links the named crates of tools, for a program with its own `main` and for tests.
///
/// ```no_run
/// toolrack::link!(); // or: toolrack::link!(orders, billing);
///
/// #[tokio::main]
/// async fn main() -> std::process::ExitCode {
///     toolrack::Server::builder().run_cli().await
/// }
/// ```
///
/// It goes at the crate root. The server takes its name and version from the package that this is
/// in, and serves this crate, the crates that it names, and those that they name. Any other linked
/// crate with tools stops startup.
///
/// | In the list | Meaning |
/// |---|---|
/// | `orders` | Serves its tools. |
/// | `orders as shop` | Serves them under a prefix: the tool `search` becomes `shop_search`, and so with its prompts, resources and domains. It imports none of its macros. |
/// | `#[no_macros] orders` | Serves its tools without importing its exported macros, which may clash with another crate's. |
/// | `#[exclude] orders` | Leaves out its tools, prompts, resources, domains and settings. Its code can still be called. |
#[proc_macro]
pub fn link(crates: TokenStream) -> TokenStream {
    link::expand(crates.into()).into()
}

/// Defines a name's marker, one expansion level deeper. The module `claims` explains why.
#[doc(hidden)]
#[proc_macro]
pub fn define_claim(input: TokenStream) -> TokenStream {
    claims::define(input.into()).into()
}

/// Stands in for linkme's `#[distributed_slice]` on WebAssembly.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn wasm_slice(slice: TokenStream, item: TokenStream) -> TokenStream {
    wasm_slice::expand(slice.into(), item.into()).into()
}
