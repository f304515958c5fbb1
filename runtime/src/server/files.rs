//! The server's files, for the clients in its own process.

use std::sync::Arc;

use toolrack_extensions::files::Files;

use super::handle::Server;

impl Server {
    pub(crate) fn files(&self) -> &Files {
        let shared = &self.driver().pipeline.registry.config.hooks.shared;
        shared
            .get::<Arc<Files>>()
            .expect("every server has the extension")
    }
}
