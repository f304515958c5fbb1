//! A file that a tool is given.
//!
//! A function's arguments are deserialised from JSON, which cannot hold an open file. So each file that
//! has been resolved is registered under a random URL for as long as its call runs. That URL takes the
//! place of the client's in the arguments, and `Upload`'s `Deserialize` looks it up.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fmt, io,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, future::ready, stream};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use tokio::io::AsyncBufRead;
use tokio_util::io::StreamReader;
use toolrack_core::{
    ToolError,
    extension::{ByteStream, ServerHandle},
    util::lock,
};

use super::{
    error::FileError,
    format::{Id, Record},
    media::{clean_name, essence_of},
    memory::{self, Reservation},
    reader,
    storage::Storage,
};

/// The keyword that marks the schema of an [`Upload`].
pub(super) const UPLOAD_MARK: &str = "x-toolrack-file";
const UNRESOLVED: &str =
    "this `Upload` did not come from the arguments of a tool's call, so it has no contents";

static REGISTERED: Mutex<BTreeMap<String, Upload>> = Mutex::new(BTreeMap::new());

/// A file, as a tool's argument. It can be in an `Option`, a `Vec` or a struct.
///
/// When the function starts, the whole file has arrived and is within the argument's `max_size` and
/// `accept`. It can be read any number of times.
///
/// ```
/// # #[tokio::main] async fn main() {
/// use toolrack::{ToolError, Upload};
///
/// async fn count_lines(notes: Upload) -> Result<usize, ToolError> {
///     Ok(notes.text().await?.lines().count())
/// }
///
/// let notes = Upload::from_bytes("notes.txt", "text/plain", "one\ntwo\n");
/// assert_eq!(count_lines(notes).await.unwrap(), 2);
/// # }
/// ```
#[derive(Clone, Deserialize)]
#[serde(from = "FileObject")]
pub struct Upload {
    name: String,
    media_type: String,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    InMemory(Bytes),
    Stored(Arc<StoredFile>),
    /// It was deserialised from a file object that no call has resolved.
    Unresolved,
}

struct StoredFile {
    server: ServerHandle,
    storage: Arc<Storage>,
    record: Record,
}

/// What clients send, in the shape of ChatGPT's attachments.
#[derive(Deserialize)]
pub(super) struct FileObject {
    pub download_url: String,
    #[serde(rename = "file_id")]
    _file_id: String,
    pub mime_type: Option<String>,
    pub file_name: Option<String>,
}

impl Upload {
    /// A file in memory, to test a function with.
    pub fn from_bytes(name: &str, media_type: &str, bytes: impl Into<Bytes>) -> Self {
        Self::new(name, Some(media_type), Contents::InMemory(bytes.into()))
    }

    pub(super) fn stored(server: &ServerHandle, storage: Arc<Storage>, record: Record) -> Self {
        let file = Arc::new(StoredFile {
            server: server.clone(),
            storage,
            record,
        });
        let record = &file.record;
        Self::new(
            &record.name,
            Some(&record.media_type),
            Contents::Stored(file.clone()),
        )
    }

    fn new(name: &str, media_type: Option<&str>, contents: Contents) -> Self {
        let name = clean_name(name);
        Self {
            media_type: essence_of(media_type, &name),
            name,
            contents,
        }
    }

    /// The name that its sender gave it, without any folder or control character, or else `file`.
    /// It is still a stranger's text, so do not make a path of it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its media type in lower case and without parameters, such as `text/csv`. This is what its sender
    /// claims, or else what its name suggests. The contents are not examined.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        match &self.contents {
            Contents::InMemory(bytes) => bytes.len() as u64,
            Contents::Stored(file) => file.record.data.size,
            Contents::Unresolved => 0,
        }
    }

    /// Reads all of it. The bytes count against `MCP_MAX_BUFFERED_BYTES` until they are dropped, and this
    /// waits up to 30 seconds for room. A file that is larger than that budget needs
    /// [`reader`](Self::reader).
    pub async fn bytes(&self) -> Result<Bytes, ToolError> {
        let file = match &self.contents {
            Contents::InMemory(bytes) => return Ok(bytes.clone()),
            Contents::Stored(file) => file,
            Contents::Unresolved => return Err(ToolError::internal(UNRESOLVED)),
        };
        let read = async {
            let memory = memory::reserve(&file.server, &file.record.owner, self.size()).await?;
            let mut bytes = Vec::with_capacity(self.size() as usize);
            let mut chunks = self.chunks();
            while let Some(chunk) = chunks.try_next().await.map_err(FileError::storage)? {
                bytes.extend_from_slice(&chunk);
            }
            Ok(Bytes::from_owner(Counted {
                bytes,
                _memory: memory,
            }))
        };
        read.await
            .map_err(|error: FileError| error.into_tool_error("The file"))
    }

    /// Reads all of it as UTF-8, without a byte order mark. Other bytes give `BAD_INPUT`. The text is the
    /// function's own, and does not count against the memory budget, so give the argument a `max_size`.
    pub async fn text(&self) -> Result<String, ToolError> {
        let bytes = self.bytes().await?;
        let not_text = |_| ToolError::bad_input(format!("{:?} is not text in UTF-8.", self.name));
        let text = str::from_utf8(&bytes).map_err(not_text)?;
        Ok(text.strip_prefix('\u{feff}').unwrap_or(text).to_owned())
    }

    /// Reads it from the start, with little memory however large it is.
    pub fn reader(&self) -> impl AsyncBufRead + Send + Unpin + use<> {
        StreamReader::new(self.chunks())
    }

    /// The same as [`reader`](Self::reader), in pieces, as the body of an HTTP request takes them.
    pub fn stream(&self) -> impl Stream<Item = io::Result<Bytes>> + Send + Unpin + use<> {
        self.chunks()
    }

    pub(super) fn chunks(&self) -> ByteStream {
        let whole = match &self.contents {
            Contents::Stored(file) => {
                return reader::read(file.storage.clone(), &file.record.data, 0..self.size());
            }
            Contents::InMemory(bytes) => Ok(bytes.clone()),
            Contents::Unresolved => Err(io::Error::other(UNRESOLVED)),
        };
        stream::once(ready(whole)).boxed()
    }

    pub(super) fn register(self) -> Registration {
        let url = format!("toolrack-upload:{}", Id::random().as_str());
        lock(&REGISTERED).insert(url.clone(), self);
        Registration { url }
    }
}

/// Until it is dropped, a file object with this URL deserialises to the registered file.
pub(super) struct Registration {
    pub url: String,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let upload = lock(&REGISTERED).remove(&self.url);
        // The last user of a temporary folder deletes it, which must not happen under the lock.
        drop(upload);
    }
}

struct Counted {
    bytes: Vec<u8>,
    _memory: Reservation,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl From<FileObject> for Upload {
    fn from(object: FileObject) -> Self {
        let registered = lock(&REGISTERED).get(&object.download_url).cloned();
        registered.unwrap_or_else(|| {
            let name = object.file_name.unwrap_or_default();
            Self::new(&name, object.mime_type.as_deref(), Contents::Unresolved)
        })
    }
}

impl JsonSchema for Upload {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Upload".into()
    }

    // ChatGPT wants these four strings declared, and exactly the first two required.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {
                "download_url": {
                    "type": "string",
                    "description": "The download_url that create_upload gave, a public https: URL, or a data: URL for a small file. A local server has no create_upload, and takes a file: URL.",
                },
                "file_id": {
                    "type": "string",
                    "description": "The file_id that came with the URL, or else any text that tells this file from others.",
                },
                "mime_type": { "type": ["string", "null"] },
                "file_name": { "type": ["string", "null"] },
            },
            "required": ["download_url", "file_id"],
            UPLOAD_MARK: true,
        })
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upload")
            .field("name", &self.name)
            .field("media_type", &self.media_type)
            .field("size", &self.size())
            .finish()
    }
}
