//! The screener's settings, and the store that they describe.

use schemars::JsonSchema;
use serde::Deserialize;
use toolrack::{Secret, StartError};
use url::Url;

use super::{bucket::Bucket, folder::Folder, source::Source};

/// Where the screener reads: a bucket or a folder. Each field is an environment variable.
#[derive(Deserialize, JsonSchema)]
pub struct Settings {
    /// The id of the Cloudflare account that owns the bucket.
    r2_account_id: Option<String>,
    /// The access key id of a token that can read and list the bucket.
    r2_access_key_id: Option<Secret>,
    /// That token's secret access key.
    r2_secret_access_key: Option<Secret>,
    /// The bucket that holds `stocks/index.json`.
    r2_bucket_name: Option<String>,
    /// The URL of any other S3 server. Replaces R2_ACCOUNT_ID.
    r2_endpoint: Option<String>,
    /// The bucket's region, such as eu-west-1 on Amazon S3. R2's is auto.
    #[serde(default = "auto")]
    r2_region: String,
    /// A local folder that holds `stocks/index.json`, instead of a bucket.
    screener_dir: Option<String>,
}

fn auto() -> String {
    "auto".to_owned()
}

impl Settings {
    pub(crate) fn into_source(self) -> Result<Source, StartError> {
        match (&self.screener_dir, &self.r2_bucket_name) {
            (Some(_), Some(_)) => Err(StartError::new(
                "SCREENER_DIR and R2_BUCKET_NAME are both set. Unset the one that you do not mean.",
            )),
            (Some(path), None) => Folder::new(path).map(Source::Folder).map_err(|error| {
                StartError::new(format!("SCREENER_DIR: cannot open {path:?}: {error}"))
            }),
            (None, _) => self.bucket().map(Source::Bucket),
        }
    }

    fn bucket(&self) -> Result<Bucket, StartError> {
        let name = self.r2_bucket_name.as_deref();
        let endpoint = match &self.r2_endpoint {
            Some(url) => endpoint(url, name),
            None => word("R2_ACCOUNT_ID", self.r2_account_id.as_deref(), "")
                .map(|account| format!("https://{account}.r2.cloudflarestorage.com")),
        };
        let region = word("R2_REGION", Some(&self.r2_region), "-_");
        let key_id = credential("R2_ACCESS_KEY_ID", self.r2_access_key_id.as_ref());
        let secret = credential("R2_SECRET_ACCESS_KEY", self.r2_secret_access_key.as_ref());
        match (
            endpoint,
            region,
            key_id,
            secret,
            word("R2_BUCKET_NAME", name, ".-_"),
        ) {
            (Ok(endpoint), Ok(region), Ok(key_id), Ok(secret), Ok(name)) => {
                Ok(Bucket::new(&endpoint, region, name, key_id, secret))
            }
            (endpoint, region, key_id, secret, name) => {
                let problems = [
                    endpoint.err(),
                    region.err(),
                    key_id.err(),
                    secret.err(),
                    name.err(),
                ];
                let problems: Vec<_> = problems.into_iter().flatten().collect();
                Err(StartError::new(format!(
                    "{}. For an S3 server other than R2, R2_ENDPOINT replaces the account id. \
                     Without a bucket, set SCREENER_DIR to a local folder, or pass --demo for \
                     sample data.",
                    problems.join("; ")
                )))
            }
        }
    }
}

// No message below repeats the value: a secret may have been pasted into the wrong variable.

/// A value that goes into a URL, where other characters would change its host or path.
fn word<'a>(variable: &str, value: Option<&'a str>, also: &str) -> Result<&'a str, String> {
    let value = value
        .ok_or_else(|| format!("{variable} is not set"))?
        .trim();
    let allowed = |c: char| c.is_ascii_alphanumeric() || also.contains(c);
    if value.starts_with(|c: char| c.is_ascii_alphanumeric()) && value.chars().all(allowed) {
        return Ok(value);
    }
    Err(format!(
        "{variable} must be the bare name or id, not a URL or path"
    ))
}

fn credential<'a>(variable: &str, value: Option<&'a Secret>) -> Result<&'a str, String> {
    let value = value.ok_or_else(|| format!("{variable} is not set"))?;
    let value = value.expose().trim();
    if value.contains(char::is_control) {
        return Err(format!("{variable} has a line break or control character"));
    }
    Ok(value)
}

fn endpoint(url: &str, bucket: Option<&str>) -> Result<String, String> {
    let url = Url::parse(url).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && url.query().or(url.fragment()).is_none()
    });
    let url = url.ok_or("R2_ENDPOINT must be an http(s):// URL with no password or query")?;
    // Cloudflare's dashboard shows the URL this way. Every key would then seem to be missing.
    if Some(url.path().trim_matches('/')) == bucket {
        return Err("R2_ENDPOINT must not end in the bucket's name".to_owned());
    }
    Ok(url.as_str().trim_end_matches('/').to_owned())
}
