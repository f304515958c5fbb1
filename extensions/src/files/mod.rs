//! Files in and out of a tool, without passing through the model.
//!
//! An [`Upload`] is published as a file object. Before the function runs, the object's URL is resolved
//! to a file in the storage, and checked against the argument's limits. A [`Download`] is deferred
//! content, which is written to the storage when the function has returned.
//!
//! Replicas coordinate through the storage alone, so files need no store. `format` describes what is in
//! it. Each file uses only those below it:
//!
//! | File | Job |
//! |---|---|
//! | `local_client` | Files for the command line and the test client, which have no HTTP. |
//! | `create_upload`, `routes`, `page` | Upload links, and what a link answers. |
//! | `arguments`, `roots` | Resolves each kind of URL in a call's arguments. |
//! | `upload`, `download`, `schema` | The two types, and where a tool's schema has uploads. |
//! | `service` | What those share: the settings, the storage and the links. |
//! | `writer`, `reader`, `quota`, `memory` | A file's bytes, and the room that they take. |
//! | `storage`, `settings` | A folder or a bucket. |
//! | `format`, `media`, `error` | Records, names and media types, with no I/O. |

mod arguments;
mod check;
mod create_upload;
mod download;
mod error;
mod format;
mod local_client;
mod media;
mod memory;
mod page;
mod quota;
mod reader;
mod roots;
mod routes;
mod schema;
mod service;
mod settings;
mod storage;
mod upload;
mod writer;

use std::sync::Arc;

use toolrack_core::{Extension, StartError};

pub use self::{
    download::Download,
    schema::{__limits_of, Uploads, is_limit_loosened, remove_upload_marks},
    service::Files,
    upload::Upload,
};
use self::{download::EXTENSION, settings::FileSettings};

/// [`Upload`], [`Download`] and the tool `create_upload`.
pub fn extension() -> Extension {
    Extension::unadvertised(EXTENSION).settings(|extension, settings: FileSettings, server| {
        let files = Arc::new(Files::new(&settings, server).map_err(StartError::new)?);
        let for_definitions = files.clone();
        let for_requests = files.clone();
        let for_sweeps = files.clone();
        let extension = extension
            .share(files.clone())
            .on_definition(move |definition| arguments::adapt(definition, &for_definitions))
            .check_request(move |request| {
                for_requests.note_request(request);
                Ok(())
            })
            .background(move |_| for_sweeps.clone().keep_sweeping());
        let extension = check::add(extension, &files, &settings);
        if !server.may_serve_http() {
            return Ok(extension);
        }
        Ok(routes::add(create_upload::add(extension, &files), &files))
    })
}
