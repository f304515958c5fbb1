//! What all parts of the extension share: the settings, the storage and the addresses of links.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use http::{header::HOST, request::Parts};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use toolrack_core::{
    Ctx,
    extension::ServerHandle,
    platform::{sleep, spawn_blocking},
};

use super::{
    error::FileError,
    format::{Id, RECORD, Record, now},
    quota::{self, Quota},
    settings::FileSettings,
    storage::{Location, Storage, users_temp_folder},
    writer::{Source, Writer},
};
use crate::address_guard::AddressGuard;

/// Both are under `/mcp`, where no domain and no route of the user's app can be.
pub(super) const UPLOAD_PATH: &str = "/mcp/upload";
pub(super) const DOWNLOAD_PATH: &str = "/mcp/download";
/// The scheme of an uploaded file's `download_url`. Such a URL serves only the file's owner, in a call.
pub(super) const OWN_SCHEME: &str = "toolrack-file";
const MAX_SWEEP_INTERVAL: Duration = Duration::from_secs(600);

/// The files of one server.
pub struct Files {
    pub(super) server: ServerHandle,
    pub(super) quota: Quota,
    pub(super) ttl: Duration,
    pub(super) max_bytes: u64,
    pub(super) root: Option<PathBuf>,
    location: Location,
    /// These are opened at their first use, since most servers that have the feature have no file tool.
    storage: OnceCell<Arc<Storage>>,
    storage_for_paths: OnceCell<Arc<Storage>>,
    guard: OnceCell<AddressGuard>,
    /// The `Host` of the first MCP request. It stands in for that of a task that has no request.
    first_host: OnceLock<String>,
}

/// A file that is about to be stored.
pub(super) struct NewFile {
    pub id: Id,
    pub owner: Id,
    pub name: String,
    pub media_type: String,
    pub is_download: bool,
    pub max_bytes: u64,
    pub lifetime: Duration,
}

/// The object that a client passes for an uploaded file.
pub(super) fn file_object(id: &Id) -> Value {
    let id = id.as_str();
    json!({ "download_url": format!("{OWN_SCHEME}:{id}"), "file_id": id })
}

impl Files {
    pub(super) fn new(settings: &FileSettings, server: &ServerHandle) -> Result<Self, String> {
        let trusted = settings.mcp_files_trusted_origins.as_deref();
        let guard = trusted.map(AddressGuard::new).transpose();
        let guard = guard.map_err(|why| format!("MCP_FILES_TRUSTED_ORIGINS: {why}"))?;
        let root = settings.mcp_files_root.as_ref().map(|root| {
            let root = std::path::absolute(root).ok().filter(|it| it.is_dir());
            root.ok_or("MCP_FILES_ROOT must be the path of a folder")
        });
        Ok(Self {
            server: server.clone(),
            quota: Quota::new(settings.mcp_max_file_bytes_per_caller),
            ttl: Duration::from_secs(settings.mcp_files_ttl_secs.into()),
            max_bytes: settings.mcp_max_file_bytes,
            root: root.transpose()?,
            location: Location::of(settings)?,
            storage: OnceCell::new(),
            storage_for_paths: OnceCell::new(),
            guard: OnceCell::new_with(guard),
            first_host: OnceLock::new(),
        })
    }

    /// Says which setting this server lacks for files, in words that follow "needs".
    pub(super) fn check_settings(&self) -> Result<(), &'static str> {
        if !self.server.is_exposed() {
            Ok(())
        } else if matches!(self.location, Location::UsersTemp) {
            Err(
                "MCP_FILES_URL on an exposed server: s3://BUCKET for replicas, file:///FOLDER for one machine or a shared disk, or temp: for one process that may forget",
            )
        } else if self.server.public_url().is_none() {
            Err("MCP_PUBLIC_URL on an exposed server, since its links start with that address")
        } else {
            Ok(())
        }
    }

    pub(super) async fn storage(&self) -> Result<Arc<Storage>, FileError> {
        self.check_settings()
            .map_err(|lacks| FileError::storage(format!("a file needs {lacks}")))?;
        self.open(&self.storage, &self.location).await
    }

    /// Where a download goes that is given as a path, and so must be on this machine.
    pub(super) async fn storage_for_paths(&self) -> Result<Arc<Storage>, FileError> {
        match self.location {
            Location::Bucket(_) => {
                self.open(&self.storage_for_paths, &Location::UsersTemp)
                    .await
            }
            _ => self.storage().await,
        }
    }

    async fn open(
        &self,
        cell: &OnceCell<Arc<Storage>>,
        location: &Location,
    ) -> Result<Arc<Storage>, FileError> {
        // The system may have cleared its temporary folder meanwhile, and somebody else made ours anew.
        if matches!(location, Location::UsersTemp) {
            users_temp_folder().map_err(FileError::storage)?;
        }
        let open = async || {
            let location = location.clone();
            let name = self.server.name();
            let opened = spawn_blocking(move || location.open(&name)).await;
            opened.map_err(FileError::storage)?.map(Arc::new)
        };
        cell.get_or_try_init(open).await.cloned()
    }

    /// It is made at its first use, because loading the system's certificates would slow every start.
    pub(super) async fn guard(&self) -> Result<&AddressGuard, FileError> {
        let guard = self.guard.get_or_try_init(async || AddressGuard::new(""));
        guard.await.map_err(FileError::storage)
    }

    pub(super) fn note_request(&self, request: &Parts) {
        if self.first_host.get().is_none() {
            let header = request.headers.get(HOST).and_then(|it| it.to_str().ok());
            let host = header.or(request.uri.authority().map(|it| it.as_str()));
            self.first_host
                .get_or_init(|| host.unwrap_or("localhost").to_owned());
        }
    }

    /// What the caller's links start with, or `None` on a server that nobody reaches over HTTP.
    pub(super) fn base_url(&self, ctx: &Ctx) -> Option<String> {
        let first_host = self.first_host.get();
        let base_path = self.server.base_path();
        if let Some(url) = self.server.public_url()
            && (self.server.is_exposed() || first_host.is_some())
        {
            let mut url = url::Url::parse(url).ok()?;
            // The public URL may or may not spell out the base path.
            let path = url.path().trim_end_matches('/');
            let path = format!(
                "{}{base_path}",
                path.strip_suffix(base_path).unwrap_or(path)
            );
            url.set_path(&path);
            return Some(url.as_str().trim_end_matches('/').to_owned());
        }
        let first_host = first_host?;
        let own_host = ctx.headers().and_then(|it| it.get(HOST)?.to_str().ok());
        Some(format!(
            "http://{}{base_path}",
            own_host.unwrap_or(first_host)
        ))
    }

    /// Stores a whole file under an id that nobody else writes to.
    pub(super) async fn store(
        &self,
        storage: &Arc<Storage>,
        file: NewFile,
        source: Source,
    ) -> Result<Record, FileError> {
        let mut writer = self.writer(storage, &file.owner, file.id.clone());
        let expires = || now() + file.lifetime.as_secs();
        let (data, expires) = writer
            .write(source, &file.name, file.max_bytes, expires)
            .await?;
        let record = Record {
            owner: file.owner,
            expires,
            name: file.name,
            media_type: file.media_type,
            is_download: file.is_download,
            data,
        };
        // If the record's write outlasted a cleanup, no marker would lead a sweep to it.
        let bytes = writer.keep();
        if let Err(error) = storage.create(&file.id, RECORD, &record).await {
            bytes.discard().await;
            return Err(error);
        }
        Ok(record)
    }

    pub(super) fn writer(&self, storage: &Arc<Storage>, owner: &Id, id: Id) -> Writer<'_> {
        Writer::new(
            &self.server,
            &self.quota,
            storage.clone(),
            owner.clone(),
            id,
        )
    }

    /// The record at `id`, unless it has expired.
    pub(super) async fn find(&self, id: &Id) -> Result<Option<Record>, FileError> {
        let record: Option<Record> = self.storage().await?.get(id, RECORD).await?;
        Ok(record.filter(|it| it.expires > now()))
    }

    /// The download whose link has this key.
    pub(super) async fn find_download(&self, key: &str) -> Result<Option<Record>, FileError> {
        if Id::parse(key).is_none() || self.check_settings().is_err() {
            return Ok(None);
        }
        Ok(self
            .find(&Id::digest(key))
            .await?
            .filter(|it| it.is_download))
    }

    pub(super) async fn keep_sweeping(self: Arc<Self>) {
        loop {
            sleep(self.ttl.min(MAX_SWEEP_INTERVAL)).await;
            if let Err(FileError::Storage(cause)) = self.sweep().await {
                let error = self.server.redactor().redact(cause.to_string());
                tracing::warn!(target: "toolrack", error, "expired files could not be deleted");
            }
        }
    }

    async fn sweep(&self) -> Result<(), FileError> {
        // A process that was given no place for files, and has used none, leaves the disk alone.
        if matches!(self.location, Location::Folder(_) | Location::Bucket(_)) {
            self.open(&self.storage, &self.location).await?;
        }
        for storage in [&self.storage_for_paths, &self.storage] {
            if let Some(storage) = storage.get() {
                quota::sweep(storage).await?;
            }
        }
        Ok(())
    }
}

/// The key in the query of a link.
pub(super) fn key_in(query: Option<&str>) -> String {
    parameter_in(query, "key").unwrap_or_default()
}

pub(super) fn parameter_in(query: Option<&str>, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(query?.as_bytes());
    Some(pairs.find(|(own, _)| own == name)?.1.into_owned())
}
