//! Where the data is in a Worker: an R2 binding, which needs no credentials.

use schemars::JsonSchema;
use serde::Deserialize;
use toolrack::StartError;
use toolrack_workers::{
    Bindings,
    worker::{self, Bucket, Conditional},
};

use super::object::{Fetched, check_size};
use crate::error::{Failure, Result};

const BINDING: &str = "SCREENER_BUCKET";

/// In a Worker the screener has no settings. It reads the R2 binding `SCREENER_BUCKET`.
#[derive(Deserialize, JsonSchema)]
pub struct Settings {}

impl Settings {
    pub(crate) fn into_source(self) -> Result<Source, StartError> {
        bucket().map(|_| Source).map_err(|_| {
            StartError::new(format!(
                "Bind an R2 bucket as {BINDING} in wrangler.toml, or leave the screener out of MCP_DOMAINS."
            ))
        })
    }
}

pub struct Source;

impl Source {
    pub fn name(&self) -> &'static str {
        "the bucket"
    }

    pub async fn fetch(&self, key: &str, known_etag: Option<&str>) -> Result<Fetched> {
        let unless_known = Conditional {
            etag_does_not_match: known_etag.map(str::to_owned),
            ..Conditional::default()
        };
        let bucket = bucket().map_err(fault)?;
        let object = bucket.get(key).only_if(unless_known).execute().await;
        let Some(object) = object.map_err(fault)? else {
            return Ok(Fetched::Absent);
        };
        let Some(body) = object.body() else {
            return Ok(Fetched::Unchanged);
        };
        check_size(key, object.size())?;
        Ok(Fetched::Object {
            bytes: body.bytes().await.map_err(fault)?,
            etag: Some(object.etag()),
        })
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let bucket = bucket().map_err(fault)?;
        let first = || bucket.list().prefix(prefix).delimiter("/");
        let (mut names, mut request) = (Vec::new(), first());
        loop {
            let page = request.execute().await.map_err(fault)?;
            let keys = page.objects().into_iter().map(|object| object.key());
            names.extend(keys.filter_map(|key| Some(key.strip_prefix(prefix)?.to_owned())));
            match page.cursor().filter(|_| page.truncated()) {
                Some(cursor) => request = first().cursor(cursor),
                None => return Ok(names),
            }
        }
    }

    /// Cloudflare deploys no Worker whose bucket is missing.
    pub async fn require_exists(&self) -> Result<()> {
        Ok(())
    }
}

/// Looked up each time, since an isolate can outlive a change of its bindings.
fn bucket() -> worker::Result<Bucket> {
    Bindings::current()
        .ok_or("not in a Worker")?
        .bucket(BINDING)
}

fn fault(error: worker::Error) -> Failure {
    Failure::Storage {
        problem: "R2 failed".to_owned(),
        cause: Some(error.to_string()),
    }
}
