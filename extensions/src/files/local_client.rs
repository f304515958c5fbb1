//! Files for the command line and the test client, which are in the server's process and have no HTTP.

use serde_json::Value;
use toolrack_core::{Caller, Spec, ToolError};
use url::Url;

use super::{
    download::Download,
    error::FileError,
    format::{Id, RECORD},
    roots,
    schema::{Step, upload_places},
    service::{Files, NewFile, file_object, key_in},
    upload::Upload,
};

impl Files {
    /// Stores `file` as an upload of `caller`, and returns the object to pass for it.
    pub async fn upload(&self, caller: &Caller, file: Download) -> Result<Value, ToolError> {
        let new = NewFile {
            id: Id::random(),
            owner: Id::of_owner(caller),
            name: file.name().to_owned(),
            media_type: file.media_type().to_owned(),
            is_download: false,
            max_bytes: self.max_bytes,
            lifetime: self.ttl,
        };
        let object = file_object(&new.id);
        let unreadable = |error| ToolError::bad_input(format!("A file cannot be read: {error}"));
        let source = file.into_source().await.map_err(unreadable)?;
        let stored = async { self.store(&self.storage().await?, new, source).await };
        stored.await.map_err(with_cause)?;
        Ok(object)
    }

    /// Uploads each `@PATH` that stands where the tool takes a file. Anywhere else, such text stays text.
    pub async fn upload_paths(
        &self,
        tool: &Spec,
        caller: &Caller,
        arguments: &mut Value,
    ) -> Result<(), ToolError> {
        for place in upload_places(tool.input_schema()).unwrap_or_default() {
            // On a command line, a list or an object is still JSON in a string.
            if let [Step::Key(name), inner, ..] = &place.path[..]
                && let Some(text) = arguments[name].as_str()
            {
                if let Ok(parsed @ (Value::Array(_) | Value::Object(_))) =
                    serde_json::from_str(text)
                {
                    arguments[name] = parsed;
                } else if *inner == Step::Each && text.starts_with('@') {
                    arguments[name] = vec![text].into();
                }
            }
            for (_, value) in place.values_in(arguments) {
                if let Some(path) = value.as_str().and_then(|it| it.strip_prefix('@')) {
                    *value = self.upload(caller, Download::from_path(path)).await?;
                }
            }
        }
        Ok(())
    }

    /// The download that a resource link in one of this server's results names.
    pub async fn download(&self, uri: &str) -> Result<Option<Upload>, ToolError> {
        let Ok(url) = Url::parse(uri) else {
            return Ok(None);
        };
        let find = async {
            let Some(path) = roots::path_of(&url) else {
                let record = self.find_download(&key_in(url.query())).await?;
                return Ok((self.storage().await?, record));
            };
            let storage = self.storage_for_paths().await?;
            let folder = path.parent().and_then(|it| it.file_name()?.to_str());
            let record = match folder.and_then(Id::parse) {
                Some(id) => storage.get(&id, RECORD).await?,
                None => None,
            };
            Ok((storage, record))
        };
        let (storage, record) = find.await.map_err(with_cause)?;
        Ok(record.map(|record| Upload::stored(&self.server, storage, record)))
    }
}

/// No call logs these errors, and their reader is the server's operator.
fn with_cause(error: FileError) -> ToolError {
    match error {
        FileError::Storage(cause) => {
            ToolError::unavailable(format!("The storage for files has failed: {cause}"))
        }
        error => error.into_tool_error("The file"),
    }
}
