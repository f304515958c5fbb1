use std::{cmp::Reverse, fmt, sync::Arc};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// A shorter secret would blank out ordinary words.
const SHORTEST_SECRET: usize = 8;

/// Takes secrets out of text. The one from [`Startup::redactor`](crate::Startup::redactor) knows
/// every secret setting of the server. It is cheap to clone.
///
/// ```
/// let redactor = toolrack::Redactor::default().with(["open sesame"]);
/// assert_eq!(redactor.redact("GET /?key=open%20sesame".into()), "GET /?key=[secret]");
/// ```
#[derive(Clone, Default)]
pub struct Redactor {
    /// The longest first, so that a secret inside another does not leave the rest readable.
    spellings: Arc<[String]>,
}

impl Redactor {
    /// Replaces each secret with `[secret]`, also where a URL or JSON has escaped it. Call it before
    /// you cut or escape the text yourself.
    pub fn redact(&self, mut text: String) -> String {
        for spelling in self.spellings.iter() {
            if text.contains(spelling) {
                text = text.replace(spelling, "[secret]");
            }
        }
        text
    }

    /// A redactor that also knows these secrets, such as a token that you have fetched. It leaves
    /// out any of fewer than eight bytes.
    #[must_use]
    pub fn with(&self, secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut all = self.spellings.to_vec();
        for secret in secrets {
            if secret.as_ref().len() >= SHORTEST_SECRET {
                all.extend(spellings(secret.as_ref()));
            }
        }
        all.sort_by_cached_key(|spelling| Reverse((spelling.len(), spelling.clone())));
        all.dedup();
        Self {
            spellings: all.into(),
        }
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

fn spellings(secret: &str) -> [String; 6] {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    let in_url = utf8_percent_encode(secret, ESCAPED).to_string();
    let quoted = Value::from(secret).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    [
        secret.to_owned(),
        in_json.to_owned(),
        in_json.replace('/', "\\/"),
        // RFC 3986, and then a form.
        in_url.replace("%7E", "~"),
        in_url.replace("%20", "+").replace("%2A", "*"),
        in_url,
    ]
}
