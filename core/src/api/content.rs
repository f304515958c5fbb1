//! The blocks that results and prompts are made of. Each serialises to its wire form.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize, Serializer};

use super::deferred::Deferred;

/// One block of a result or a prompt. Return a `Vec<Content>` to send several.
///
/// ```
/// use toolrack::{Content, Image, ResourceLink};
///
/// fn forecast(chart: Vec<u8>) -> Vec<Content> {
///     vec![
///         "Rain until noon.".into(),
///         Image::new(chart, "image/png").into(),
///         ResourceLink::new("weather://week", "The week ahead").into(),
///     ]
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    /// Plain text or Markdown.
    Text {
        /// The text.
        text: String,
    },
    /// A picture.
    Image(Image),
    /// A sound.
    Audio(Audio),
    /// A resource, embedded whole.
    Resource {
        /// The resource.
        resource: Resource,
    },
    /// A pointer to a resource that the client can read.
    ResourceLink(ResourceLink),
    /// From [`deferred`](Self::deferred). Middleware and clients get the blocks that it makes.
    #[serde(rename = "text")]
    Deferred(Deferred),
    /// Any of the others, from [`with_annotations`](Self::with_annotations).
    #[serde(untagged)]
    #[non_exhaustive]
    Annotated {
        /// The block.
        #[serde(flatten, serialize_with = "through_a_value")]
        block: Box<Content>,
        /// Whom it is for, and how much it matters.
        annotations: Annotations,
    },
}

impl Content {
    /// Says whom the block is for, and how much it matters.
    #[must_use]
    pub fn with_annotations(self, annotations: Annotations) -> Self {
        match self {
            Self::ResourceLink(link) => link.with_annotations(annotations).into(),
            Self::Annotated { block, .. } => Self::Annotated { block, annotations },
            block => Self::Annotated {
                block: Box::new(block),
                annotations,
            },
        }
    }

    /// The length of its text in bytes, or 0 unless it is text or a text resource.
    pub fn text_bytes(&self) -> usize {
        match self.without_annotations() {
            Self::Text { text }
            | Self::Resource {
                resource:
                    Resource {
                        body: ResourceBody::Text(text),
                        ..
                    },
            } => text.len(),
            _ => 0,
        }
    }

    /// Each text in it that a person or a model could read.
    pub(crate) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Text { text } => vec![text],
            Self::Image(_) | Self::Audio(_) | Self::Deferred(_) => Vec::new(),
            Self::Resource { resource } => match &mut resource.body {
                ResourceBody::Text(text) => vec![&mut resource.uri, text],
                ResourceBody::Blob(_) => vec![&mut resource.uri],
            },
            Self::ResourceLink(link) => {
                let texts = [&mut link.uri, &mut link.name].into_iter();
                texts.chain(&mut link.description).collect()
            }
            Self::Annotated { block, .. } => block.texts_mut(),
        }
    }

    pub(crate) fn without_annotations(&self) -> &Self {
        match self {
            Self::Annotated { block, .. } => block,
            block => block,
        }
    }

    /// The URI of a link or of an embedded resource.
    pub(crate) fn uri_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Resource { resource } => Some(&mut resource.uri),
            Self::ResourceLink(link) => Some(&mut link.uri),
            Self::Annotated { block, .. } => block.uri_mut(),
            Self::Text { .. } | Self::Image(_) | Self::Audio(_) | Self::Deferred(_) => None,
        }
    }
}

/// Serialises the block by way of a `Value`. Flattening `Content` directly into itself would make
/// the type of the serialiser infinitely recursive.
fn through_a_value<S: Serializer>(block: &Content, serializer: S) -> Result<S::Ok, S::Error> {
    let value = serde_json::to_value(block).map_err(serde::ser::Error::custom)?;
    value.serialize(serializer)
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Text { text }
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Resource> for Content {
    fn from(resource: Resource) -> Self {
        Self::Resource { resource }
    }
}

impl From<ResourceLink> for Content {
    fn from(link: ResourceLink) -> Self {
        Self::ResourceLink(link)
    }
}

macro_rules! media {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            #[serde(serialize_with = "as_base64")]
            data: Vec<u8>,
            pub(crate) mime_type: String,
        }

        impl $name {
            /// Takes the file's raw bytes; Toolrack encodes them.
            pub fn new(bytes: impl Into<Vec<u8>>, mime_type: impl Into<String>) -> Self {
                Self { data: bytes.into(), mime_type: mime_type.into() }
            }
        }

        impl From<$name> for Content {
            fn from(media: $name) -> Self {
                Self::$name(media)
            }
        }
    };
}

media! {
    /// A picture, such as `image/png`.
    Image
}
media! {
    /// A sound, such as `audio/wav`.
    Audio
}

/// The contents of a resource.
///
/// ```
/// let table = toolrack::Resource::text("weather://today", "hour,mm\n9,2").with_mime_type("text/csv");
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    uri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
    #[serde(flatten)]
    body: ResourceBody,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub(crate) meta: Option<serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum ResourceBody {
    Text(String),
    Blob(#[serde(serialize_with = "as_base64")] Vec<u8>),
}

impl Resource {
    /// A text resource.
    pub fn text(uri: impl Into<String>, text: impl Into<String>) -> Self {
        Self::new(uri.into(), ResourceBody::Text(text.into()))
    }

    /// A binary resource, from its raw bytes.
    pub fn bytes(uri: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(uri.into(), ResourceBody::Blob(bytes.into()))
    }

    fn new(uri: String, body: ResourceBody) -> Self {
        Self {
            uri,
            mime_type: None,
            body,
            meta: None,
        }
    }

    /// Names the media type, such as `text/markdown`.
    #[must_use]
    pub fn with_mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.mime_type = Some(mime_type.into());
        self
    }
}

/// A pointer to a resource that the client can read.
///
/// ```
/// let link = toolrack::ResourceLink::new("invoice://7", "Invoice 7").with_mime_type("application/pdf");
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceLink {
    pub(crate) uri: String,
    pub(crate) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<Box<Annotations>>,
}

impl ResourceLink {
    /// A link to `uri`, shown as `name`.
    pub fn new(uri: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            name: name.into(),
            description: None,
            mime_type: None,
            annotations: None,
        }
    }

    /// Says whom the resource is for, how much it matters, and when it last changed.
    #[must_use]
    pub fn with_annotations(mut self, annotations: Annotations) -> Self {
        self.annotations = Some(Box::new(annotations));
        self
    }

    /// Says what the resource holds.
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Names the media type, such as `text/markdown`.
    #[must_use]
    pub fn with_mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.mime_type = Some(mime_type.into());
        self
    }
}

/// Some of the resources that fit a template. See
/// [`ResourceTemplate::list`](crate::ResourceTemplate::list).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResourcePage {
    pub(crate) resources: Vec<ResourceLink>,
    pub(crate) next_cursor: Option<String>,
}

impl ResourcePage {
    /// With a `next_cursor`, the client asks for the page after it.
    pub fn new(resources: Vec<ResourceLink>, next_cursor: Option<String>) -> Self {
        Self {
            resources,
            next_cursor,
        }
    }
}

/// One turn of a prompt.
///
/// ```
/// use toolrack::Message;
///
/// fn translate(word: String) -> Vec<Message> {
///     vec![Message::user("Tea, in French?"), Message::assistant("Thé."), Message::user(word)]
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    role: Role,
    pub(crate) content: Content,
}

impl Message {
    /// A turn of the user.
    pub fn user(content: impl Into<Content>) -> Self {
        Self {
            role: Role::User,
            content: content.into(),
        }
    }

    /// A turn of the assistant.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self {
            role: Role::Assistant,
            content: content.into(),
        }
    }
}

fn as_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

/// Tells a client whom a block of content or a resource is for, and how much it matters.
///
/// ```
/// use toolrack::{Annotations, Content, Role};
///
/// let for_the_user = Annotations::new().audience([Role::User]).priority(0.9);
/// let block = Content::from("Your parcel has left.").with_annotations(for_the_user);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[must_use]
pub struct Annotations {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    audience: Vec<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_modified: Option<String>,
}

/// One side of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The person.
    User,
    /// The model.
    Assistant,
}

impl Annotations {
    /// Annotations with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whom it is for.
    pub fn audience(mut self, roles: impl IntoIterator<Item = Role>) -> Self {
        self.audience = roles.into_iter().collect();
        self
    }

    /// How much it matters, from 0 to 1. Clients refuse anything else, so a number outside that
    /// range counts as the nearer end.
    pub fn priority(mut self, priority: f64) -> Self {
        self.priority = Some(priority.clamp(0.0, 1.0)).filter(|priority| !priority.is_nan());
        self
    }

    /// When it last changed, in ISO 8601, such as `2026-01-12T15:00:58Z`.
    pub fn last_modified(mut self, time: impl ToString) -> Self {
        self.last_modified = Some(time.to_string());
        self
    }
}
