use std::{
    collections::HashSet,
    fmt,
    sync::{Arc, Mutex, Weak},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::secret::Secret;
use crate::util::lock;

/// Shorter secrets are not redacted, because they would match ordinary words.
const MIN_SECRET_BYTES: usize = 8;

/// Takes secrets out of text. The one from [`Startup::redactor`](crate::Startup::redactor) knows
/// every secret setting of the server. It is cheap to clone.
///
/// ```
/// let redactor = toolrack::Redactor::default().with(["open sesame"]);
/// assert_eq!(redactor.redact("GET /?key=open%20sesame".into()), "GET /?key=[secret]");
/// ```
#[derive(Clone, Default)]
pub struct Redactor {
    /// One searcher for each call of `with`, so that adding secrets does not rebuild the earlier
    /// ones.
    searchers: Arc<[AhoCorasick]>,
    /// The searcher for the API keys that have been read again since startup. Every clone shares
    /// it.
    reloaded: Arc<Mutex<Option<AhoCorasick>>>,
    /// The secrets that running calls have fetched. Every clone shares them.
    in_use: Arc<Mutex<Vec<Weak<Secret>>>>,
}

impl Redactor {
    /// Replaces each secret with `[secret]`, also where a URL or JSON has escaped it. Call it before
    /// you cut or escape the text yourself.
    pub fn redact(&self, text: String) -> String {
        let reloaded = lock(&self.reloaded).clone();
        let searchers = self.searchers.iter().chain(&reloaded);
        let mut found: Vec<_> = searchers.flat_map(|it| it.find_iter(&text)).collect();
        if found.is_empty() {
            return text;
        }
        found.sort_by_key(|secret| secret.start());
        let mut redacted = String::with_capacity(text.len());
        let mut copied_until = 0;
        for secret in found {
            // A secret that overlaps the one before it shares that one's `[secret]`.
            if secret.start() >= copied_until {
                redacted.extend([&text[copied_until..secret.start()], "[secret]"]);
            }
            copied_until = copied_until.max(secret.end());
        }
        redacted + &text[copied_until..]
    }

    /// A redactor that also knows these secrets, such as a token that you have fetched. It leaves
    /// out any of fewer than eight bytes.
    #[must_use]
    pub fn with(&self, secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let known = self.searchers.iter().cloned();
        Self {
            searchers: known.chain(searcher_for(secrets)).collect(),
            reloaded: self.reloaded.clone(),
            in_use: self.in_use.clone(),
        }
    }

    /// Whether a name such as `api_key`, `X-Auth` or `dbPassword` suggests that its value is a
    /// secret. It is a guess, for values that nothing declares as a [`Secret`](crate::Secret).
    pub fn is_secret_name(name: &str) -> bool {
        const ENDINGS: [&str; 7] = [
            "authorization",
            "key",
            "password",
            "pwd",
            "secret",
            "sig",
            "token",
        ];
        // These also end ordinary words, as in `bypass`, so they count only as a whole last word.
        const WORDS: [&str; 8] = [
            "auth",
            "cookie",
            "credentials",
            "pass",
            "passwd",
            "pat",
            "pin",
            "pw",
        ];
        let name = name.to_lowercase();
        let last_word = name.rsplit(['_', '-']).next().unwrap_or_default();
        WORDS.contains(&last_word) || ENDINGS.iter().any(|end| name.ends_with(end))
    }

    /// Keeps `secret` out of the log of panics for as long as the result is kept.
    #[doc(hidden)]
    #[must_use]
    pub fn hide_from_panics(&self, secret: Secret) -> Arc<Secret> {
        let secret = Arc::new(secret);
        let mut in_use = lock(&self.in_use);
        // Room for as many again keeps the average cost of this search constant.
        if in_use.len() == in_use.capacity() {
            in_use.retain(|it| it.strong_count() > 0);
            let count = in_use.len();
            in_use.reserve(count);
        }
        in_use.push(Arc::downgrade(&secret));
        secret
    }

    /// Redacts a message in a panic hook. That cannot tell which call has panicked, so this also hides
    /// what any running call has given to [`Ctx::redact`](crate::Ctx::redact).
    pub fn redact_panic(&self, message: String) -> String {
        let in_use: Vec<_> = lock(&self.in_use)
            .iter()
            .filter_map(Weak::upgrade)
            .collect();
        self.with(in_use.iter().map(|it| it.expose()))
            .redact(message)
    }

    /// Makes every clone hide these secrets too, in place of those from the last call.
    #[doc(hidden)]
    pub fn set_reloaded<'a>(&self, secrets: impl Iterator<Item = &'a str>) {
        let searcher = searcher_for(secrets);
        *lock(&self.reloaded) = searcher;
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

fn searcher_for(secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Option<AhoCorasick> {
    let secrets = secrets.into_iter();
    let all: HashSet<_> = secrets
        .filter(|secret| secret.as_ref().len() >= MIN_SECRET_BYTES)
        .flat_map(|secret| spellings(secret.as_ref()))
        .collect();
    if all.is_empty() {
        return None;
    }
    let mut builder = AhoCorasick::builder();
    // The longest wins, so that a secret inside another does not leave the rest readable.
    builder.match_kind(MatchKind::LeftmostLongest);
    // The default for a few patterns is a DFA, which is much slower to build.
    builder.kind(Some(AhoCorasickKind::ContiguousNFA));
    Some(builder.build(all).expect("secrets of less than a gigabyte"))
}

/// A secret as it is, and as JSON and URLs escape it.
fn spellings(secret: &str) -> [String; 6] {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    let in_url = utf8_percent_encode(secret, ESCAPED).to_string();
    let quoted = Value::from(secret).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    [
        secret.to_owned(),
        in_json.to_owned(),
        in_json.replace('/', "\\/"),
        // These are the escapes of RFC 3986 and of an HTML form.
        in_url.replace("%7E", "~"),
        in_url.replace("%20", "+").replace("%2A", "*"),
        in_url,
    ]
}
