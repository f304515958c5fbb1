//! What the command `check` tries.

use std::sync::Arc;

use toolrack_core::Extension;

use super::{error::FileError, format::Id, service::Files, settings::FileSettings};

pub(super) fn add(extension: Extension, files: &Arc<Files>, settings: &FileSettings) -> Extension {
    if settings.mcp_files_url.is_none() {
        return extension;
    }
    let files = files.clone();
    extension.check_service("storage for files", move || {
        let files = files.clone();
        async move {
            write_and_delete(&files).await.map_err(|error| match error {
                FileError::Storage(cause) => cause.to_string(),
                other => format!("{other:?}"),
            })
        }
    })
}

async fn write_and_delete(files: &Files) -> Result<(), FileError> {
    let (storage, id) = (files.storage().await?, Id::random());
    storage.create(&id, "check.json", &()).await?;
    storage.delete_files(&id).await
}
