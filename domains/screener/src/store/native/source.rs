use super::{bucket::Bucket, folder::Folder};
use crate::{error::Result, store::object::Fetched};

pub enum Source {
    Bucket(Bucket),
    Folder(Folder),
}

impl Source {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Bucket(_) => "the bucket",
            Self::Folder(_) => "the folder",
        }
    }

    pub async fn fetch(&self, key: &str, known_etag: Option<&str>) -> Result<Fetched> {
        match self {
            Self::Bucket(bucket) => bucket.fetch(key, known_etag).await,
            Self::Folder(folder) => Ok(Fetched::of_file(folder.get(key).await?, known_etag)),
        }
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        match self {
            Self::Bucket(bucket) => bucket.list(prefix).await,
            Self::Folder(folder) => folder.list(prefix).await,
        }
    }

    pub async fn require_exists(&self) -> Result<()> {
        match self {
            Self::Bucket(bucket) => bucket.require_exists().await,
            Self::Folder(_) => Ok(()),
        }
    }
}
