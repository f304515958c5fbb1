//! Discovers the provider's endpoints, and downloads its key set.

use std::{pin::pin, time::Duration};

use anyhow::{Context, anyhow, ensure};
use futures_util::TryStreamExt;
use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey,
    jwk::{Jwk, KeyAlgorithm, PublicKeyUse},
};
use reqwest::{Client, Response, Url};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use toolrack_core::{platform::timeout, util::is_loopback_host};

/// For discovery and the key set together. It is short because requests may be waiting for the keys.
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 512 * 1024;

pub(super) struct Provider {
    issuer: String,
    url: Url,
    pub client: Client,
}

pub(crate) struct SigningKey {
    pub id: Option<String>,
    pub key: DecodingKey,
    algorithm: Option<KeyAlgorithm>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    #[serde(flatten)]
    fields: Value,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl Provider {
    pub fn new(issuer: &str) -> Result<Self, String> {
        let url = Url::parse(issuer).ok().filter(|url| {
            is_secure(url)
                && url.query().or(url.fragment()).is_none()
                && !url.authority().contains('@')
        });
        let url = url.ok_or(
            "MCP_OAUTH_ISSUER must be an https:// address with no query (http:// only on loopback)",
        )?;
        if url.path().contains("/.well-known/") {
            return Err("MCP_OAUTH_ISSUER must be the issuer itself: leave out /.well-known/ and what follows".to_owned());
        }
        let client = Client::builder().user_agent(concat!("toolrack/", env!("CARGO_PKG_VERSION")));
        // No redirect is followed. Plain HTTP is allowed only on loopback, so it takes no proxy.
        #[cfg(not(target_family = "wasm"))]
        let client = match url.scheme() {
            "https" => client.https_only(true),
            _ => client.no_proxy(),
        }
        // Other crates may turn on HTTP/2, where one dead connection would fail every request.
        .http1_only()
        .redirect(reqwest::redirect::Policy::none());
        #[cfg(target_family = "wasm")]
        let client = client.default_headers(http::HeaderMap::from_iter([(
            http::HeaderName::from_static(toolrack_core::platform::NO_REDIRECTS),
            http::HeaderValue::from_static("1"),
        )]));
        let client = (client.build()).context("cannot set up TLS for MCP_OAUTH_ISSUER");
        let client = client.map_err(|error| format!("{error:#}"))?;
        Ok(Self {
            issuer: issuer.to_owned(),
            url,
            client,
        })
    }

    pub async fn keys(&self) -> anyhow::Result<Vec<SigningKey>> {
        let download = async { self.get::<KeySet>(self.discover("jwks_uri").await?).await };
        let set = timeout(FETCH_TIMEOUT, download).await;
        let set = set.map_err(|_| anyhow!("no answer within {FETCH_TIMEOUT:?}"))??;
        // One key of a kind that we cannot use must not spoil the others.
        let keys: Vec<_> = set.keys.into_iter().filter_map(SigningKey::new).collect();
        ensure!(
            !keys.is_empty(),
            "it publishes no RSA, ECDSA or EdDSA signing key"
        );
        Ok(keys)
    }

    /// The metadata that an MCP client finds. A provider's documents can differ, and clients try
    /// RFC 8414's URL first.
    pub async fn metadata_for_clients(&self) -> anyhow::Result<Value> {
        let mut urls = self.metadata_urls();
        urls.rotate_left(1);
        let search = async {
            for url in urls {
                if let Ok(metadata) = self.get::<Value>(url).await
                    && metadata["issuer"].is_string()
                {
                    return Ok(metadata);
                }
            }
            Err(anyhow!("it publishes no metadata"))
        };
        let found = timeout(FETCH_TIMEOUT, search).await;
        found.map_err(|_| anyhow!("no answer within {FETCH_TIMEOUT:?}"))?
    }

    /// Where the metadata may be: OpenID Connect's URL first, and then those of RFC 8414.
    fn metadata_urls(&self) -> Vec<Url> {
        let path = self.url.path().trim_end_matches('/');
        let mut paths = vec![
            format!("{path}/.well-known/openid-configuration"),
            format!("/.well-known/oauth-authorization-server{path}"),
        ];
        if !path.is_empty() {
            paths.push(format!("/.well-known/openid-configuration{path}"));
        }
        let urls = paths.iter().map(|path| {
            let mut url = self.url.clone();
            url.set_path(path);
            url
        });
        urls.collect()
    }

    /// The address that this field of the metadata holds.
    pub async fn discover(&self, field: &str) -> anyhow::Result<Url> {
        let mut failures = Vec::new();
        for url in self.metadata_urls() {
            match self.endpoint_in(url, field).await {
                Ok(url) => return Ok(url),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        failures.dedup();
        Err(anyhow!(failures.join("; ")))
    }

    async fn endpoint_in(&self, metadata_url: Url, field: &str) -> anyhow::Result<Url> {
        let Metadata { issuer, fields } = self.get(metadata_url).await?;
        ensure!(
            issuer == self.issuer,
            "it calls itself {issuer:?}, and MCP_OAUTH_ISSUER must be exactly that"
        );
        let url = fields[field].as_str();
        let url = url.with_context(|| format!("its metadata has no {field}"))?;
        let url = Url::parse(url).ok().filter(is_secure);
        url.with_context(|| format!("its {field} is not an https:// address"))
    }

    async fn get<T: DeserializeOwned>(&self, url: Url) -> anyhow::Result<T> {
        let response = self.client.get(url.clone()).send().await?;
        ensure!(
            response.status().is_success(),
            "{url} answered {}",
            response.status()
        );
        read_json(&url, response).await
    }
}

pub(super) async fn read_json<T: DeserializeOwned>(
    url: &Url,
    response: Response,
) -> anyhow::Result<T> {
    let mut body = Vec::new();
    let mut chunks = pin!(response.bytes_stream());
    while let Some(chunk) = chunks.try_next().await? {
        body.extend_from_slice(&chunk);
        ensure!(
            body.len() <= MAX_DOCUMENT_BYTES,
            "{url} is larger than {MAX_DOCUMENT_BYTES} bytes"
        );
    }
    serde_json::from_slice(&body).with_context(|| format!("cannot read {url}"))
}

impl SigningKey {
    pub fn new(jwk: Value) -> Option<Self> {
        let jwk: Jwk = serde_json::from_value(jwk).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok()?;
        let signs = matches!(
            jwk.common.public_key_use,
            None | Some(PublicKeyUse::Signature)
        );
        (signs && key.family() != AlgorithmFamily::Hmac).then_some(Self {
            id: jwk.common.key_id,
            algorithm: jwk.common.key_algorithm,
            key,
        })
    }

    pub fn signs_with(&self, algorithm: Algorithm) -> bool {
        self.key.family() == algorithm.family()
            && self.algorithm.is_none_or(|own| own == algorithm.into())
    }
}

pub(crate) fn is_secure(url: &Url) -> bool {
    url.scheme() == "https"
        || (url.scheme() == "http" && url.host_str().is_some_and(is_loopback_host))
}
