//! Decides which values in an entry are credentials, so that they are redacted if the upstream
//! quotes them.
//!
//! A value is a credential if its name says so. But no list of names could cover every credential.
//! So any value that `${NAME}` sends upstream counts as one too, unless it is plainly something
//! else, such as a path, a host or a region.

use std::{collections::BTreeSet, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use toolrack::Redactor;

/// A [`toolrack::Redactor`] hides nothing shorter, since that would blank out ordinary words.
const MIN_SECRET_BYTES: usize = 8;

/// Before `key`, these name an identifier, as in `JIRA_PROJECT_KEY`.
const IDENTIFIER_WORDS: &str = "cache issue partition primary project sort space team";

/// Values that say whether or how to log in, as in `USE_AUTH=true` and `--auth basic`.
const MODES: &str = "0 1 false no none off on true yes apikey basic bearer jwt oauth oauth2 oidc";

/// The last words of names whose values a result may well mention.
const PLAIN_WORDS: &str = "branch bucket database db dir directory email env environment file \
    folder host hostname level locale mode model name namespace org profile project region repo \
    server tenant timezone tz user username version workspace zone";

/// The characters that separate the fields of a URL, a connection string, a list or JSON.
const SEPARATORS: [char; 9] = ['?', '#', '&', ';', ',', ' ', '\n', '"', '\''];

#[derive(Default)]
pub(super) struct Secrets {
    pub values: Vec<String>,
    /// What to call each credential that is too short to hide.
    pub too_short: BTreeSet<String>,
}

impl Secrets {
    /// Records `value` as a secret if its name suggests one.
    pub fn record(&mut self, name: &str, value: &str) {
        if has_secret_name(name) {
            self.add(value);
            if !is_mode(value) && !names_an_identifier(name) {
                self.check_length(&quoted(name), without_scheme(name, value));
            }
        }
    }

    /// Records the password of a URL in an argument, a variable or a header.
    pub fn record_url_password(&mut self, text: &str) {
        if let Some((_, password)) = login_and_host(text).0.split_once(':') {
            self.add(password);
            self.check_length("a URL's password", password);
        }
    }

    pub fn record_url(&mut self, url: &Url) {
        for (name, value) in url.query_pairs() {
            self.record(&name, &value);
        }
        self.record_url_password(url.as_str());
        self.add_basic(url.username(), url.password().unwrap_or_default());
    }

    /// Records the login in a proxy's address. The entry did not choose the proxy, so a short
    /// password does not stop startup, and is redacted together with its user name.
    pub fn record_proxy(&mut self, address: &str) {
        let address = address.split_once("://").map_or(address, |(_, rest)| rest);
        if let Some((login, _)) = address.rsplit_once('@') {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            self.add(login);
            self.add(password);
            self.add_basic(user, password);
        }
    }

    /// Records the secrets in `value`, which the setting `name` has put into `text` for an upstream
    /// that runs in `folder`.
    pub fn record_sent(&mut self, name: &str, value: &str, text: &str, folder: &Path) {
        let is_path = [value, text].iter().any(|it| folder.join(it).exists());
        if is_path || login_and_host(text).1.contains(value) {
            return;
        }
        let (login, host) = login_and_host(value);
        // An upstream may quote just one part of a value.
        self.add(login.split_once(':').map_or(login, |(_, it)| it));
        if let Some((_, password)) = login.split_once(':') {
            self.check_length(&quoted(name), password);
        }
        let fields = value.split(SEPARATORS).filter_map(|it| it.split_once('='));
        for (key, field) in fields.filter(|(key, _)| !is_plain(key)) {
            self.add(field);
            if Redactor::is_secret_name(key) && !is_mode(field) && !names_an_identifier(key) {
                self.check_length(&quoted(name), field);
            }
        }
        let parts = (value.split(SEPARATORS)).flat_map(|it| it.split(['/', ':', '@', '=']));
        for part in parts.filter(|it| looks_random(it) && !host.contains(it)) {
            self.add(part);
        }
        let is_address = !host.is_empty() && !value.contains(SEPARATORS);
        if !is_address && !is_plain(name) {
            self.add(value);
            if looks_like_password(value) && !is_mode(value) && !names_an_identifier(name) {
                self.check_length(&quoted(name), value);
            }
        }
    }

    fn check_length(&mut self, what: &str, secret: &str) {
        if (1..MIN_SECRET_BYTES).contains(&percent_decode_str(secret.trim()).count()) {
            self.too_short.insert(what.to_owned());
        }
    }

    /// Records a login as it is encoded after `Basic`.
    fn add_basic(&mut self, user: &str, password: &str) {
        let login = Vec::from_iter(percent_decode_str(&format!("{user}:{password}")));
        self.values.push(BASE64_STANDARD.encode(login));
    }

    /// Records a value, also without a scheme such as `Bearer`, and percent-decoded.
    fn add(&mut self, value: &str) {
        let value = value.trim();
        let bare = value.split_once(' ').map_or(value, |(_, bare)| bare);
        let decoded = percent_decode_str(value).decode_utf8_lossy();
        self.values
            .extend([value, bare, &decoded].map(str::to_owned));
    }
}

fn words(name: &str) -> Vec<String> {
    name.split(['_', '-']).map(str::to_lowercase).collect()
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.escape_debug())
}

fn has_secret_name(name: &str) -> bool {
    // These two variables hold the shell's working folder.
    !matches!(&*name.to_lowercase(), "pwd" | "oldpwd") && Redactor::is_secret_name(name)
}

fn names_an_identifier(name: &str) -> bool {
    let name = words(name).concat();
    let before_key = name.strip_suffix("key").unwrap_or_default();
    IDENTIFIER_WORDS
        .split(' ')
        .any(|word| before_key.ends_with(word))
}

fn is_mode(value: &str) -> bool {
    MODES
        .split(' ')
        .any(|mode| value.trim().eq_ignore_ascii_case(mode))
}

/// Under any other name than `Authorization`, an unknown first word may be part of a passphrase.
fn without_scheme<'v>(name: &str, value: &'v str) -> &'v str {
    let Some((scheme, rest)) = value.trim().split_once(' ') else {
        return value;
    };
    let has_scheme = name.to_lowercase().ends_with("authorization")
        || ["basic", "bearer", "token"].contains(&&*scheme.to_lowercase());
    if has_scheme { rest } else { value }
}

/// Most short values are a word, a number or a version, as `prod`, `8080` and `v2` are.
fn looks_like_password(value: &str) -> bool {
    value.len() >= 4
        && value.contains(char::is_alphabetic)
        && value.contains(|c: char| c.is_ascii_digit())
}

fn is_plain(name: &str) -> bool {
    let words = words(name);
    let is_listed = |word: &String| PLAIN_WORDS.split(' ').any(|plain| plain == word);
    words.last().is_some_and(is_listed) && !words.iter().any(|word| has_secret_name(word))
}

/// Whether it is long, and not made of words and numbers as `acme-assets-2024` is.
fn looks_random(text: &str) -> bool {
    let is_mixed = |run: &[u8]| {
        let all = |is: fn(&u8) -> bool| run[1..].iter().all(is);
        run.len() >= 8 && !all(u8::is_ascii_lowercase) && !all(u8::is_ascii_digit)
    };
    let mut runs = text.as_bytes().split(|byte| b"-_.".contains(byte));
    text.len() >= 16 && text.is_ascii() && runs.any(is_mixed)
}

/// The login and the host of the first URL in `text`. It is parsed loosely, since it may be part of
/// a flag or in a database driver's own syntax.
fn login_and_host(text: &str) -> (&str, &str) {
    let rest = text.split_once("://").unwrap_or_default().1;
    let authority = rest.split(['/', '?', '#', ' ']).next().unwrap_or_default();
    let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    (login, host.split(SEPARATORS).next().unwrap_or_default())
}
