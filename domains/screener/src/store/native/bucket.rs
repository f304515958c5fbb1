//! A bucket on Cloudflare R2, or on any other S3 server.

use std::time::Duration;

use aws_sdk_s3::{
    Client, Config,
    config::{
        Credentials, Region, RequestChecksumCalculation, ResponseChecksumValidation,
        retry::RetryConfig,
    },
    error::{DisplayErrorContext, ProvideErrorMetadata, SdkError},
};

use crate::{
    error::{Failure, Result},
    store::object::{Fetched, check_size},
};

pub struct Bucket {
    client: Client,
    name: String,
}

impl Bucket {
    pub fn new(endpoint: &str, region: &str, name: &str, key_id: &str, secret: &str) -> Self {
        // Built without `aws-config`, so `AWS_*` variables and `~/.aws` have no say.
        let config = Config::builder()
            .endpoint_url(endpoint)
            .region(Region::new(region.to_owned()))
            .force_path_style(true)
            .credentials_provider(Credentials::new(key_id, secret, None, None, "settings"))
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
            .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(100)))
            .build();
        Self {
            client: Client::from_conf(config),
            name: name.to_owned(),
        }
    }

    pub async fn fetch(&self, key: &str, known_etag: Option<&str>) -> Result<Fetched> {
        let request = self.client.get_object().bucket(&self.name).key(key);
        let request = request.set_if_none_match(known_etag.map(str::to_owned));
        let mut object = match request.send().await {
            Err(error) if known_etag.is_some() && status(&error) == Some(304) => {
                tracing::debug!(key, "not modified");
                return Ok(Fetched::Unchanged);
            }
            // Not every 404: a missing bucket is one too.
            Err(error) if error.code() == Some("NoSuchKey") => return Ok(Fetched::Absent),
            response => response.map_err(fault)?,
        };
        check_size(key, object.content_length.unwrap_or(0).unsigned_abs())?;
        let broke_off = |_| Failure::storage(format!("the download of {key} broke off"));
        let mut bytes = Vec::new();
        while let Some(chunk) = object.body.try_next().await.map_err(broke_off)? {
            // A chunked response declares no length.
            check_size(key, (bytes.len() + chunk.len()) as u64)?;
            bytes.extend_from_slice(&chunk);
        }
        let etag = object.e_tag;
        Ok(Fetched::Object { bytes, etag })
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let request = self.client.list_objects_v2().bucket(&self.name);
        let request = request.prefix(prefix).delimiter("/");
        let mut pages = request.into_paginator().send();
        let mut names = Vec::new();
        while let Some(page) = pages.try_next().await.map_err(fault)? {
            let keys = page.contents().iter().filter_map(|object| object.key());
            names.extend(keys.filter_map(|key| Some(key.strip_prefix(prefix)?.to_owned())));
        }
        Ok(names)
    }

    pub async fn require_exists(&self) -> Result<()> {
        let request = self.client.list_objects_v2().bucket(&self.name);
        request.max_keys(1).send().await.map_err(fault)?;
        Ok(())
    }
}

fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|reply| reply.status().as_u16())
}

/// Words the fault afresh, because an S3 error's own text can quote the access key and signature.
fn fault<E: ProvideErrorMetadata + std::error::Error + 'static>(error: SdkError<E>) -> Failure {
    let Some(status) = status(&error) else {
        // With no response there is nothing to quote, and the operator needs the cause.
        return Failure::Storage {
            problem: "the S3 server is unreachable".to_owned(),
            cause: Some(DisplayErrorContext(&error).to_string()),
        };
    };
    let problem = match (error.code(), status) {
        (Some("NoSuchBucket"), _) => "the bucket does not exist; check R2_BUCKET_NAME",
        (Some("RequestTimeTooSkewed"), _) => "this machine's clock is too far from the S3 server's",
        (Some("AuthorizationHeaderMalformed"), _) => {
            "the S3 server refused R2_REGION or R2_ACCESS_KEY_ID"
        }
        (_, 301 | 307) => "the bucket is in another region; check R2_REGION and R2_ENDPOINT",
        (_, 401 | 403) | (Some("InvalidArgument"), _) => {
            "the credentials were refused; check R2_ACCESS_KEY_ID and R2_SECRET_ACCESS_KEY, and \
             that they may read and list R2_BUCKET_NAME"
        }
        (_, 429 | 500..) => "the S3 server is busy or failing",
        _ => "the answer was unexpected; check R2_ACCOUNT_ID or R2_ENDPOINT, and R2_BUCKET_NAME",
    };
    Failure::storage(format!("{problem} (HTTP {status})"))
}
