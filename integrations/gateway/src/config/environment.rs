//! The variables that a child gets besides those in its entry's `env`.

use std::path::Path;

use dotenv::{EnvLoader, EnvSequence};
use toolrack::Listing;

use crate::text;

/// How programs find the proxy and the certificates to trust. Each also counts in small letters.
const NETWORK_VARIABLES: &str = "ALL_PROXY HTTP_PROXY HTTPS_PROXY NO_PROXY NODE_USE_ENV_PROXY \
    AWS_CA_BUNDLE CURL_CA_BUNDLE DENO_CERT GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA \
    NPM_CONFIG_CAFILE PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE UV_NATIVE_TLS";

pub(super) fn network(listing: &Listing) -> Vec<(String, String)> {
    let names = NETWORK_VARIABLES
        .split(' ')
        .flat_map(|it| [it.to_owned(), it.to_lowercase()]);
    names
        .filter_map(|name| Some((name.clone(), listing.setting(&name)?.to_owned())))
        .collect()
}

/// The assignments of an `envFile`.
pub(super) fn read(path: &Path) -> Result<Vec<(String, String)>, String> {
    let text = text::read(path)?;
    let loader = EnvLoader::with_reader(text.as_bytes()).sequence(EnvSequence::InputOnly);
    let variables = loader.load().map_err(|error| match error {
        // Its own message quotes the line, which may hold a secret.
        dotenv::Error::Parse(error, _) => format!("line {}: {}", error.line(), error.kind()),
        other => other.to_string(),
    })?;
    Ok(variables
        .iter()
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect())
}
