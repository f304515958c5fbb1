//! Opens the folder or the bucket that the settings name, and reads and writes its small objects.

use std::{fs, io, path::PathBuf, sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt};
use object_store::{
    ObjectStore, ObjectStoreExt, PutMode, RetryConfig, aws::AmazonS3Builder,
    local::LocalFileSystem, path::Path, prefix::PrefixStore,
};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::TempDir;
use toolrack_core::{platform::spawn_blocking, util::decode};
use url::Url;

use super::{
    error::FileError,
    format::{Id, PREFIX},
    settings::FileSettings,
};

const BAD_URL: &str =
    "MCP_FILES_URL must be file:///FOLDER, s3://BUCKET, s3://BUCKET/PREFIX or temp:";
/// The library would go on for three minutes, which no caller waits for.
const RETRY_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_RETRIES: usize = 4;

#[derive(Clone)]
pub(super) enum Location {
    /// In the system's temporary folder, where the user's next process finds it again.
    UsersTemp,
    /// A temporary folder that goes with the server.
    OwnTemp,
    Folder(PathBuf),
    Bucket(Arc<dyn ObjectStore>),
}

/// The files of one server name.
pub(super) struct Storage {
    pub objects: Arc<dyn ObjectStore>,
    /// Where the objects are, unless they are in a bucket.
    pub folder: Option<PathBuf>,
    _temp: Option<TempDir>,
}

impl Location {
    /// It sends no request.
    pub fn of(settings: &FileSettings) -> Result<Self, String> {
        let Some(url) = &settings.mcp_files_url else {
            return Ok(Self::UsersTemp);
        };
        let url = Url::parse(url).map_err(|_| BAD_URL)?;
        let is_bare = url.query().is_none()
            && url.fragment().is_none()
            && !url.authority().contains([':', '@']);
        match url.scheme() {
            "temp" if url.as_str() == "temp:" => Ok(Self::OwnTemp),
            "file" if is_bare => {
                let folder = url.to_file_path().map_err(|()| BAD_URL)?;
                create_private_folder(&folder.join(PREFIX)).map_err(|error| {
                    format!("MCP_FILES_URL names a folder that cannot be used: {error}")
                })?;
                Ok(Self::Folder(folder))
            }
            "s3" if is_bare => bucket(&url, settings).map(Self::Bucket),
            _ => Err(BAD_URL.to_owned()),
        }
    }

    pub fn open(&self, server_name: &str) -> Result<Storage, FileError> {
        let server = Id::digest(server_name);
        let mut temp = None;
        let parent = match self {
            Self::Bucket(bucket) => {
                let prefix = Path::from_iter([PREFIX, server.as_str()]);
                return Ok(Storage {
                    objects: Arc::new(PrefixStore::new(bucket.clone(), prefix)),
                    folder: None,
                    _temp: None,
                });
            }
            Self::Folder(folder) => folder.clone(),
            Self::UsersTemp => users_temp_folder().map_err(FileError::storage)?,
            Self::OwnTemp => {
                let made = TempDir::with_prefix("toolrack-").map_err(FileError::storage)?;
                temp.insert(made).path().to_owned()
            }
        };
        let folder = parent.join(PREFIX).join(server.as_str());
        create_private_folder(&folder).map_err(FileError::storage)?;
        Ok(Storage {
            objects: Arc::new(LocalFileSystem::new_with_prefix(&folder)?),
            folder: Some(folder),
            _temp: temp,
        })
    }
}

fn bucket(url: &Url, settings: &FileSettings) -> Result<Arc<dyn ObjectStore>, String> {
    let key_id = &settings.mcp_files_s3_access_key_id;
    let mut builder = match (key_id, &settings.mcp_files_s3_secret_access_key) {
        (Some(id), Some(secret)) => AmazonS3Builder::new()
            .with_access_key_id(id)
            .with_secret_access_key(secret.expose()),
        (None, None) => AmazonS3Builder::from_env(),
        _ => {
            return Err("Set both MCP_FILES_S3_ACCESS_KEY_ID and MCP_FILES_S3_SECRET_ACCESS_KEY, or neither.".to_owned());
        }
    };
    if let Some(endpoint) = &settings.mcp_files_s3_endpoint {
        let parsed = Url::parse(endpoint).ok();
        let parsed = parsed.filter(|it| matches!(it.scheme(), "http" | "https"));
        let parsed = parsed.ok_or("MCP_FILES_S3_ENDPOINT must start with https:// or http://")?;
        builder = builder
            .with_endpoint(endpoint)
            .with_allow_http(parsed.scheme() == "http");
    }
    if let Some(region) = &settings.mcp_files_s3_region {
        builder = builder.with_region(region);
    }
    let retry = RetryConfig {
        max_retries: MAX_RETRIES,
        retry_timeout: RETRY_TIMEOUT,
        ..RetryConfig::default()
    };
    let name = url.host_str().filter(|it| !it.is_empty()).ok_or(BAD_URL)?;
    let bucket = builder.with_bucket_name(name).with_retry(retry).build();
    let bucket = bucket.map_err(|error| format!("MCP_FILES_URL cannot be used: {error}"))?;
    let prefix = Path::from_url_path(url.path()).map_err(|_| BAD_URL)?;
    Ok(Arc::new(PrefixStore::new(bucket, prefix)))
}

fn create_private_folder(path: &std::path::Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Every user can write to the temporary folder, so another may have made ours first.
#[cfg(unix)]
pub(super) fn users_temp_folder() -> io::Result<PathBuf> {
    use std::os::unix::fs::MetadataExt;

    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().join(format!("toolrack-{user}"));
    create_private_folder(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        let folder = folder.display();
        let why = format!("{folder} is open to another user; remove it, or set MCP_FILES_URL");
        return Err(io::Error::other(why));
    }
    Ok(folder)
}

#[cfg(not(unix))]
pub(super) fn users_temp_folder() -> io::Result<PathBuf> {
    Ok(std::env::temp_dir().join("toolrack"))
}

pub(super) fn object_path(id: &Id, name: &str) -> Path {
    Path::from_iter(["files", id.as_str(), name])
}

impl Storage {
    pub async fn get<T: DeserializeOwned>(
        &self,
        id: &Id,
        name: &str,
    ) -> Result<Option<T>, FileError> {
        let json = match self.objects.get(&object_path(id, name)).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            found => found?.bytes().await?,
        };
        decode(&json).map(Some).map_err(FileError::storage)
    }

    /// Fails if the object exists. Of several writers, on any replicas, at most one succeeds.
    pub async fn create(
        &self,
        id: &Id,
        name: &str,
        value: &impl Serialize,
    ) -> Result<(), FileError> {
        let json = serde_json::to_vec(value).expect("a record is JSON");
        let path = object_path(id, name);
        self.objects
            .put_opts(&path, json.into(), PutMode::Create.into())
            .await?;
        Ok(())
    }

    /// Succeeds for an object that somebody else has deleted.
    pub async fn delete(&self, path: &Path) -> Result<(), FileError> {
        match self.objects.delete(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => Ok(deleted?),
        }
    }

    /// Deletes all of `files/ID/`.
    pub async fn delete_files(&self, id: &Id) -> Result<(), FileError> {
        let Some(folder) = self.folder_of(id) else {
            let prefix = Path::from_iter(["files", id.as_str()]);
            let paths = self.objects.list(Some(&prefix)).map_ok(|it| it.location);
            self.objects
                .delete_stream(paths.boxed())
                .try_collect::<Vec<_>>()
                .await?;
            return Ok(());
        };
        // The library neither lists nor deletes the staging file of a write that was cut off.
        let removed = spawn_blocking(|| fs::remove_dir_all(folder)).await;
        match removed.map_err(FileError::storage)? {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(FileError::storage(error)),
            _ => Ok(()),
        }
    }

    /// Where `files/ID/` is on this machine.
    pub fn folder_of(&self, id: &Id) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join("files").join(id.as_str()))
    }
}
