use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

/// A picture that a client may show beside a server, a tool, a prompt or a resource. Only PNG and
/// JPEG are sure to be shown.
///
/// ```
/// use toolrack::{Icon, Server, Theme};
///
/// let icon = Icon::at("https://mcp.example.com/logo.png").with_size("48x48").with_theme(Theme::Dark);
/// let builder = Server::builder().icon(icon);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Icon {
    src: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sizes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    theme: Option<Theme>,
}

/// The background that an [`Icon`] is drawn for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Theme {
    Light,
    Dark,
}

impl Icon {
    /// An icon that is embedded as a `data:` URI, from a file's bytes.
    pub fn new(bytes: impl AsRef<[u8]>, mime_type: &str) -> Self {
        Self {
            mime_type: Some(mime_type.to_owned()),
            ..Self::at(format!(
                "data:{mime_type};base64,{}",
                BASE64_STANDARD.encode(bytes)
            ))
        }
    }

    /// An icon at an HTTPS address. Clients load it only from the server's own origin.
    pub fn at(url: impl Into<String>) -> Self {
        Self {
            src: url.into(),
            mime_type: None,
            sizes: Vec::new(),
            theme: None,
        }
    }

    /// Its address, or its `data:` URI.
    pub fn src(&self) -> &str {
        &self.src
    }

    /// Adds a size that it suits, such as `48x48`, or `any` for a drawing.
    #[must_use]
    pub fn with_size(mut self, size: impl Into<String>) -> Self {
        self.sizes.push(size.into());
        self
    }

    /// Says which background it is drawn for.
    #[must_use]
    pub fn with_theme(mut self, theme: Theme) -> Self {
        self.theme = Some(theme);
        self
    }
}
