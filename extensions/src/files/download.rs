//! A file that a tool returns.

use std::{error::Error, fmt, fs::File, io, path::PathBuf, sync::Arc};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, future::ready, stream};
use toolrack_core::{
    Content, Ctx, Output, ResourceLink, ToolError, ToolOutput, extension::IntoBlocks,
    platform::spawn_blocking,
};
use url::Url;

use super::{
    error::{FileError, size_text},
    format::{Id, Layout, time_text},
    media::{clean_name, essence_of, parse_type},
    reader::read_file,
    service::{DOWNLOAD_PATH, Files, NewFile},
    writer::Source,
};

pub(super) const EXTENSION: &str = "files";

/// A file, as a tool's result. The client gets a link that expires, or on stdio a path.
///
/// It is stored when the function has returned, within the call's timeout. To send it beside other
/// content, return `(Download, Json<T>)`, or use [`into_content`](Self::into_content).
///
/// ```
/// use toolrack::Download;
///
/// async fn export_prices() -> Download {
///     Download::from_bytes("prices.csv", "text/csv", "item,cents\ntea,350\n")
/// }
/// ```
#[must_use]
pub struct Download {
    name: String,
    media_type: String,
    contents: Contents,
}

enum Contents {
    Source(Source),
    /// It is opened at once, so that a temporary file may be deleted when the function returns.
    File(io::Result<File>),
}

impl Download {
    /// A file with these contents. If `media_type` is empty or not valid, the name decides.
    pub fn from_bytes(name: &str, media_type: &str, bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let source = Source {
            size: Some(bytes.len() as u64),
            chunks: stream::once(ready(Ok(bytes))).boxed(),
        };
        Self::new(name, media_type, Contents::Source(source))
    }

    /// A copy of the file at `path`, with that file's name and the media type that it suggests.
    ///
    /// The file is opened now and copied when the function has returned, so it may be a temporary one.
    /// The original is never changed, and later changes to it do not reach the copy. If it cannot be
    /// read, the call fails.
    pub fn from_path(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // Opening a pipe would block until somebody writes to it.
        let file = match path.metadata() {
            Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
            _ => File::open(&path),
        };
        let explain =
            |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        Self::new(&name, "", Contents::File(file.map_err(explain)))
    }

    /// A file of any size, which is never held whole. An error in the stream fails the call, and leaves
    /// no file.
    pub fn from_stream<B, E>(
        name: &str,
        media_type: &str,
        chunks: impl Stream<Item = Result<B, E>> + Send + 'static,
    ) -> Self
    where
        B: Into<Bytes> + 'static,
        E: Into<Box<dyn Error + Send + Sync>> + 'static,
    {
        let chunks = chunks.map_ok(Into::into).map_err(io::Error::other).boxed();
        Self::new(
            name,
            media_type,
            Contents::Source(Source { chunks, size: None }),
        )
    }

    fn new(name: &str, media_type: &str, contents: Contents) -> Self {
        let name = clean_name(name);
        let declared = parse_type(media_type).map(|it| it.to_string());
        Self {
            media_type: declared.unwrap_or_else(|| essence_of(None, &name)),
            name,
            contents,
        }
    }

    /// Gives it another name and media type, as a file from a temporary path needs.
    pub fn named(self, name: &str, media_type: &str) -> Self {
        Self::new(name, media_type, self.contents)
    }

    /// The name that it is saved under, without any folder or control character.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its media type.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// A block for a `Vec<Content>`. Startup cannot see a file in such a result, so on an exposed server
    /// that lacks `MCP_FILES_URL` it is the call that fails, after the function has run.
    pub fn into_content(self) -> Content {
        Content::deferred(async |ctx: Ctx| {
            let files = ctx.extension::<Arc<Files>>();
            let files =
                files.ok_or_else(|| ToolError::internal("only a server can store a `Download`"))?;
            self.store(&ctx, files).await.map_err(|error| {
                let hint = "The tool itself has run, so whatever else it does has taken effect.";
                error.into_tool_error("The tool's file").with_hint(hint)
            })
        })
    }

    /// All of its contents, for a test that calls the function itself.
    pub async fn into_bytes(self) -> io::Result<Vec<u8>> {
        let chunks = self.into_source().await?.chunks;
        chunks.map_ok(Vec::from).try_concat().await
    }

    pub(super) async fn into_source(self) -> io::Result<Source> {
        let file = match self.contents {
            Contents::Source(source) => return Ok(source),
            Contents::File(file) => file?,
        };
        let open = move || {
            let size = file.metadata()?.len();
            Ok(Source {
                chunks: read_file(file, 0..size),
                size: Some(size),
            })
        };
        spawn_blocking(open).await?
    }

    async fn store(self, ctx: &Ctx, files: &Files) -> Result<Vec<Content>, FileError> {
        let base_url = files.base_url(ctx);
        let storage = match base_url {
            Some(_) => files.storage().await?,
            None => files.storage_for_paths().await?,
        };
        let key = Id::random();
        let file = NewFile {
            id: Id::digest(key.as_str()),
            owner: Id::of_owner(ctx.caller()),
            name: self.name.clone(),
            media_type: self.media_type.clone(),
            is_download: true,
            max_bytes: files.max_bytes,
            lifetime: files.ttl,
        };
        let source = self.into_source().await.map_err(FileError::Source)?;
        let record = files.store(&storage, file, source).await?;
        let data = &record.data;
        let (uri, place) = match (base_url, storage.folder_of(&data.id), &data.layout) {
            (Some(base_url), ..) => {
                let url = format!("{base_url}{DOWNLOAD_PATH}?key={}", key.as_str());
                (url.clone(), url)
            }
            (None, Some(folder), Layout::Object(object)) => {
                let path = folder.join(object);
                let url = Url::from_file_path(&path);
                let url =
                    url.map_err(|()| FileError::storage("the folder's path is not absolute"))?;
                (url.into(), path.display().to_string())
            }
            (None, ..) => return Err(FileError::storage("the file is not on this machine")),
        };
        let size = size_text(data.size);
        let until = time_text(record.expires);
        let text = format!(
            "The file {:?} ({size}) is here until {until}:\n{place}",
            record.name
        );
        let link = ResourceLink::new(uri, record.name).with_mime_type(record.media_type);
        Ok(vec![text.into(), link.into()])
    }
}

/// There is no `From<Download>` for `Content`, since a tuple would then not know that it holds a file.
#[diagnostic::do_not_recommend]
impl IntoBlocks for Download {
    const EXTENSION: Option<&'static str> = Some(EXTENSION);

    fn into_blocks(self) -> Vec<Content> {
        vec![self.into_content()]
    }
}

#[diagnostic::do_not_recommend]
impl ToolOutput for Download {
    const EXTENSION: Option<&'static str> = Some(EXTENSION);

    fn into_output(self) -> Result<Output, ToolError> {
        self.into_content().into_output()
    }
}

impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Download")
            .field("name", &self.name)
            .field("media_type", &self.media_type)
            .finish_non_exhaustive()
    }
}
