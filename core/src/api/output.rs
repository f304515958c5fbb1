//! What tools, prompts and resources may return.

use std::ops::{Deref, DerefMut};

use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    Audio, Content, CursorPage, Image, Message, Page, Resource, ResourceLink, SchemaFn, ToolError,
    finite,
};

/// A typed result: the tool gets an `outputSchema`, and the value is sent as `structuredContent`
/// and as text.
///
/// ```
/// use toolrack::Json;
///
/// #[derive(serde::Serialize, schemars::JsonSchema)]
/// struct Stock {
///     /// How many are on the shelf.
///     teapots: u32,
/// }
///
/// async fn get_stock() -> Json<Stock> {
///     Json(Stock { teapots: 12 })
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Json<T>(pub T);

impl<T> Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Json<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// What a function returned, with its type erased.
///
/// ```
/// use toolrack::{Call, Next, Output, ToolError, ToolOutput};
///
/// /// Middleware that replaces an empty result.
/// async fn explain_nothing(_: Call, next: Next) -> Result<Output, ToolError> {
///     let output = next.run().await?;
///     match output.text() {
///         Some("") => "Nothing was found.".into_output(),
///         _ => Ok(output),
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Output(pub(crate) Payload);

/// How a call ends, from the function's return to the reply.
pub type CallResult = Result<Output, ToolError>;

/// What an [`Output`] holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Payload {
    /// Plain text.
    Text(String),
    /// A typed result. It is kept as text, so that it is serialised once and numbers keep every digit.
    Json(String),
    /// The JSON of a [`Page`] or a [`CursorPage`], which can be cut between items.
    Page(String),
    /// A tool's content blocks.
    Content(Vec<Content>),
    /// A tool's content blocks, and the JSON of the typed result beside them.
    ContentAndJson(Box<(Vec<Content>, String)>),
    /// A prompt's messages.
    Messages(Vec<Message>),
    /// A binary resource.
    Bytes(Vec<u8>),
    /// A whole result, as [`Output::verbatim`] takes it.
    Verbatim(Box<Map<String, Value>>),
    /// The function has stopped to ask questions. Middleware never sees this.
    #[doc(hidden)]
    InputRequired(Box<Questions>),
    /// A `resultType` and its fields, which are sent unchanged.
    #[doc(hidden)]
    Raw(&'static str, Box<Value>),
}

/// The questions that ended a round of a call.
#[derive(Clone, Debug)]
pub struct Questions {
    /// By key, each with its `method` and `params`.
    pub requests: Map<String, Value>,
    /// The answers and finished steps so far, which the next round starts from.
    pub history: Value,
}

impl From<Payload> for Output {
    fn from(payload: Payload) -> Self {
        Self(payload)
    }
}

impl Output {
    /// The result of `tools/call`, `prompts/get` or `resources/read` as another server wrote it.
    /// It is not checked against an output schema. A tool that failed should return a
    /// [`ToolError`] instead, so that it counts as failed.
    pub fn verbatim(result: Map<String, Value>) -> Self {
        Self(Payload::Verbatim(Box::new(result)))
    }

    /// What it holds, for an extension that looks at results.
    pub fn payload(&self) -> &Payload {
        &self.0
    }

    /// The result as text, if it is only text or only JSON. [`to_json`](Self::to_json) reads any
    /// result.
    pub fn text(&self) -> Option<&str> {
        match &self.0 {
            Payload::Text(text) | Payload::Json(text) | Payload::Page(text) => Some(text),
            _ => None,
        }
    }

    fn json(value: &impl Serialize) -> Result<Self, ToolError> {
        Ok(Self(Payload::Json(typed(value)?)))
    }
}

/// The JSON of a typed result.
fn typed(value: &impl Serialize) -> Result<String, ToolError> {
    let json = serde_json::to_string(value)?;
    if json.contains("null")
        && let Some(path) = finite::first_not_finite(value)
    {
        return Err(ToolError::internal(format!(
            "`result{path}` is NaN or infinite, which JSON cannot hold"
        )));
    }
    Ok(json)
}

/// A type that a tool can return.
///
/// ```
/// use toolrack::{Output, ToolError, ToolOutput};
///
/// struct Bullets(Vec<&'static str>);
///
/// impl ToolOutput for Bullets {
///     fn into_output(self) -> Result<Output, ToolError> {
///         let text: String = self.0.iter().map(|item| format!("- {item}\n")).collect();
///         text.into_output()
///     }
/// }
///
/// assert_eq!(Bullets(vec!["tea"]).into_output().unwrap().text(), Some("- tea\n"));
/// ```
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "not a tool result",
    note = "return data in `toolrack::Json`, and not in axum's or another crate's `Json`",
    note = "or return `String`, a number, `bool`, `()`, a `Page`, `Image`, `Audio`, `Vec<Content>`, or a `Result` of one of these"
)]
pub trait ToolOutput {
    /// The schema of a typed result.
    const SCHEMA: Option<SchemaFn> = None;

    /// The id of an extension without which no such result can be sent. That extension finds it in
    /// [`Spec::result_extension`](crate::Spec::result_extension), and can check its settings at startup.
    const EXTENSION: Option<&'static str> = None;

    /// Erases the type.
    fn into_output(self) -> Result<Output, ToolError>;
}

/// A type that a typed result can hold. The trait exists only to give a clear compile error.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be in a typed result",
    label = "needs `Serialize` and `JsonSchema`",
    note = "put `#[derive(serde::Serialize, schemars::JsonSchema)]` on a type of your own",
    note = "for another crate's type, turn on its `serde` feature and the matching one of schemars: `uuid1`, `chrono04`, `jiff02`, `url2`, `rust_decimal1`"
)]
pub trait Data: Serialize + JsonSchema {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> Data for T {}

/// What a tool can return beside a typed result.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot stand beside a typed result",
    label = "not text or content",
    note = "return `(String, Json<T>)`, or an `Image`, other `Content` or `Vec<Content>` in place of the `String`"
)]
pub trait IntoBlocks {
    /// Becomes the tuple's [`ToolOutput::EXTENSION`].
    const EXTENSION: Option<&'static str> = None;

    /// Erases the type.
    fn into_blocks(self) -> Vec<Content>;
}

#[diagnostic::do_not_recommend]
impl<T: Into<Content>> IntoBlocks for T {
    fn into_blocks(self) -> Vec<Content> {
        vec![self.into()]
    }
}

#[diagnostic::do_not_recommend]
impl IntoBlocks for Vec<Content> {
    fn into_blocks(self) -> Vec<Content> {
        self
    }
}

/// A type that a prompt can return.
#[diagnostic::on_unimplemented(
    message = "a prompt cannot return `{Self}`",
    label = "not a prompt",
    note = "return `String`, `Message`, `Vec<Message>`, or a `Result` of one of these"
)]
pub trait PromptOutput {
    /// Erases the type.
    fn into_output(self) -> Result<Output, ToolError>;
}

/// A type that a resource can return.
#[diagnostic::on_unimplemented(
    message = "a resource cannot return `{Self}`",
    label = "not a resource's contents",
    note = "return `String`, `Vec<u8>`, `Json<T>`, or a `Result` of one of these"
)]
pub trait ResourceOutput {
    /// The media type, unless `mime_type = "..."` names another.
    const MIME_TYPE: &'static str;

    /// Erases the type.
    fn into_output(self) -> Result<Output, ToolError>;
}

/// Implements an output trait for types that only move into a [`Payload`].
macro_rules! outputs {
    ($output:ident { $($ty:ty $([$constant:item])? => |$value:pat_param| $payload:expr,)* }) => {$(
        #[diagnostic::do_not_recommend]
        impl $output for $ty {
            $($constant)?

            fn into_output(self) -> Result<Output, ToolError> {
                let $value = self;
                Ok(Output($payload))
            }
        }
    )*};
}

outputs!(ToolOutput {
    Output => |output| output.0,
    String => |text| Payload::Text(text),
    &str => |text| Payload::Text(text.to_owned()),
    () => |()| Payload::Text("Done.".to_owned()),
    Content => |block| Payload::Content(vec![block]),
    Vec<Content> => |blocks| Payload::Content(blocks),
    Image => |image| Payload::Content(vec![image.into()]),
    Audio => |audio| Payload::Content(vec![audio.into()]),
    Resource => |resource| Payload::Content(vec![resource.into()]),
    ResourceLink => |link| Payload::Content(vec![link.into()]),
});

outputs!(PromptOutput {
    String => |text| Payload::Messages(vec![Message::user(text)]),
    &str => |text| Payload::Messages(vec![Message::user(text)]),
    Message => |message| Payload::Messages(vec![message]),
    Vec<Message> => |messages| Payload::Messages(messages),
});

outputs!(ResourceOutput {
    String [const MIME_TYPE: &'static str = "text/plain";] => |text| Payload::Text(text),
    &str [const MIME_TYPE: &'static str = "text/plain";] => |text| Payload::Text(text.to_owned()),
    Vec<u8> [const MIME_TYPE: &'static str = "application/octet-stream";] => |bytes| Payload::Bytes(bytes),
});

macro_rules! typed_outputs {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl ToolOutput for $ty {
            const SCHEMA: Option<SchemaFn> = Some(SchemaGenerator::subschema_for::<Self>);

            fn into_output(self) -> Result<Output, ToolError> {
                Output::json(&self)
            }
        }
    )*};
}

typed_outputs!(
    bool, f32, f64, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize
);

impl<T: Data> ToolOutput for Json<T> {
    const SCHEMA: Option<SchemaFn> = Some(SchemaGenerator::subschema_for::<T>);

    fn into_output(self) -> Result<Output, ToolError> {
        Output::json(&self.0)
    }
}

/// Text or content for the model, beside structured data for a program.
impl<C: IntoBlocks, T: Data> ToolOutput for (C, Json<T>) {
    const SCHEMA: Option<SchemaFn> = Json::<T>::SCHEMA;
    const EXTENSION: Option<&'static str> = C::EXTENSION;

    fn into_output(self) -> Result<Output, ToolError> {
        let (content, Json(data)) = self;
        let both = (content.into_blocks(), typed(&data)?);
        Ok(Output(Payload::ContentAndJson(Box::new(both))))
    }
}

impl<T: Data> ToolOutput for Page<T> {
    const SCHEMA: Option<SchemaFn> = Json::<Self>::SCHEMA;

    fn into_output(self) -> Result<Output, ToolError> {
        Ok(Output(Payload::Page(typed(&self)?)))
    }
}

impl<T: Data> ToolOutput for CursorPage<T> {
    const SCHEMA: Option<SchemaFn> = Json::<Self>::SCHEMA;

    fn into_output(self) -> Result<Output, ToolError> {
        Ok(Output(Payload::Page(typed(&self)?)))
    }
}

impl<T: Serialize> ResourceOutput for Json<T> {
    const MIME_TYPE: &'static str = "application/json";

    fn into_output(self) -> Result<Output, ToolError> {
        Output::json(&self.0)
    }
}

impl<T: ToolOutput, E: Into<ToolError>> ToolOutput for Result<T, E> {
    const SCHEMA: Option<SchemaFn> = T::SCHEMA;
    const EXTENSION: Option<&'static str> = T::EXTENSION;

    fn into_output(self) -> Result<Output, ToolError> {
        self.map_err(Into::into)?.into_output()
    }
}

impl<T: PromptOutput, E: Into<ToolError>> PromptOutput for Result<T, E> {
    fn into_output(self) -> Result<Output, ToolError> {
        self.map_err(Into::into)?.into_output()
    }
}

impl<T: ResourceOutput, E: Into<ToolError>> ResourceOutput for Result<T, E> {
    const MIME_TYPE: &'static str = T::MIME_TYPE;

    fn into_output(self) -> Result<Output, ToolError> {
        self.map_err(Into::into)?.into_output()
    }
}
