//! Uploads and downloads for a [`TestClient`].

use super::client::{TestClient, TestResult};
use crate::files::{Download, Upload};

impl TestClient {
    /// Uploads a file as this client's caller, and returns the argument to pass for it. Its media type is
    /// the one that `name` suggests.
    ///
    /// # Panics
    ///
    /// If the file cannot be stored.
    pub async fn upload(&self, name: &str, bytes: impl Into<Vec<u8>>) -> serde_json::Value {
        let file = Download::from_bytes(name, "", bytes.into());
        let uploaded = self
            .server()
            .files()
            .upload(&self.client.local.caller, file)
            .await;
        uploaded.unwrap_or_else(|error| panic!("the upload failed: {error}"))
    }

    /// The files that a call has returned, in their order. Each is read as a tool reads an [`Upload`].
    ///
    /// # Panics
    ///
    /// If the call failed, or the storage does.
    pub async fn downloads(&self, result: &TestResult) -> Vec<Upload> {
        assert!(!result.is_error(), "the call failed: {}", result.text());
        let blocks = result.raw()["content"].as_array().into_iter().flatten();
        let mut files = Vec::new();
        for uri in blocks.filter_map(|block| block["uri"].as_str()) {
            let found = self.server().files().download(uri).await;
            files.extend(found.unwrap_or_else(|error| panic!("the download failed: {error}")));
        }
        files
    }
}
