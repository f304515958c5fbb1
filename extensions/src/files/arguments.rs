//! Resolves the file objects in a call's arguments, before the function runs.
//!
//! A file from elsewhere is copied into the storage in a `once` step. So later rounds of the call, and a
//! task that resumes on another replica, get the same bytes, even if the URL has changed or expired.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use data_url::DataUrl;
use futures_util::{StreamExt, TryStreamExt};
use http::{Method, header};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use toolrack_core::{
    Ctx, Definition, Primitive, ToolError,
    platform::{Instant, spawn_blocking, timeout},
};
use url::Url;

use super::{
    download::EXTENSION,
    error::FileError,
    format::{Id, LINK, Record, UploadLink, now},
    media::{Limits, check_size, clean_name, essence_of, parse_type},
    reader::{read, read_file},
    roots,
    schema::{UploadPlace, has_uploads, upload_places},
    service::{DOWNLOAD_PATH, Files, NewFile, OWN_SCHEME, key_in},
    upload::{FileObject, Registration, Upload},
    writer::Source,
};

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
const UPLOAD_HINT: &str =
    "Call `create_upload`, send the file to its `upload_url`, and pass its `file`.";
const PATH_HINT: &str = "Pass the path of a file on this machine, as a file: URL.";
/// Each file takes a step in the call's state, and a search of those before it.
const MAX_FILES_PER_CALL: usize = 1000;

/// Makes a tool that takes files resolve them, and checks that the server can serve a file tool.
pub(super) fn adapt(definition: &mut Definition, files: &Arc<Files>) -> Result<(), String> {
    let spec = definition.spec();
    let takes_files = has_uploads(spec.input_schema());
    if definition.is_enabled() && (takes_files || spec.result_extension() == Some(EXTENSION)) {
        let lacks = |lacks| format!("the {spec:?} takes or returns a file, which needs {lacks}");
        files.check_settings().map_err(lacks)?;
    }
    if !takes_files {
        return Ok(());
    }
    if spec.primitive() != Primitive::Tool {
        return Err(format!(
            "the {spec:?} has an `Upload`, which only a tool can take"
        ));
    }
    let places =
        upload_places(spec.input_schema()).map_err(|why| format!("the {spec:?}: {why}"))?;
    let names: Vec<_> = places.iter().filter_map(UploadPlace::argument).collect();
    if !names.is_empty() {
        definition.set_meta("openai/fileParams", names.into());
    }
    let places: Arc<[_]> = places.into();
    let for_identity = places.clone();
    definition.filter_identity(move |arguments| remove_fetched_urls(arguments, &for_identity));
    let files = files.clone();
    definition.prepare_arguments(move |ctx, arguments| {
        resolve_all(files.clone(), places.clone(), ctx, arguments)
    });
    Ok(())
}

/// ChatGPT signs a file's URL anew when it sends a call again, and only the `file_id` stays the same.
fn remove_fetched_urls(arguments: &mut Value, places: &[UploadPlace]) {
    for place in places {
        for (_, file) in place.values_in(arguments) {
            let url = file["download_url"].as_str().unwrap_or_default();
            let is_fetched = url.starts_with("https:") || url.starts_with("http:");
            if is_fetched && !url.contains(DOWNLOAD_PATH) && file["file_id"] != "" {
                file["download_url"] = Value::Null;
            }
        }
    }
}

async fn resolve_all(
    files: Arc<Files>,
    places: Arc<[UploadPlace]>,
    ctx: Ctx,
    mut arguments: Value,
) -> Result<(Value, Vec<Registration>), ToolError> {
    let counts = places.iter().map(|it| it.values_in(&mut arguments).len());
    if counts.sum::<usize>() > MAX_FILES_PER_CALL {
        return Err(ToolError::bad_input(format!(
            "A call may have at most {MAX_FILES_PER_CALL} files."
        )));
    }
    let mut registrations: Vec<Registration> = Vec::new();
    let mut client_roots = None;
    for place in places.iter() {
        for (name, value) in place.values_in(&mut arguments) {
            // The value may be null, another variant of an enum, or a file that another place has found.
            let Ok(object) = <FileObject as serde::Deserialize>::deserialize(&*value) else {
                continue;
            };
            if registrations.iter().any(|it| it.url == object.download_url) {
                continue;
            }
            if ctx.caller().is_anonymous() {
                return Err(ToolError::forbidden(
                    "Only a caller with credentials can send a file.",
                ));
            }
            let argument = FileArgument {
                files: &files,
                ctx: &ctx,
                step: format!("prepare/file/{name}"),
                subject: format!("The file in `{}`", toolrack_core::util::excerpt(&name)),
                limits: &place.limits,
                object,
            };
            let registration = argument.resolve(&mut client_roots).await?.register();
            value["download_url"] = registration.url.as_str().into();
            registrations.push(registration);
        }
    }
    Ok((arguments, registrations))
}

/// One file object of one call.
struct FileArgument<'a> {
    files: &'a Files,
    ctx: &'a Ctx,
    /// The key of its `once` step.
    step: String,
    /// How an error's sentence about it starts.
    subject: String,
    limits: &'a Limits,
    object: FileObject,
}

impl FileArgument<'_> {
    async fn resolve(&self, client_roots: &mut Option<Vec<PathBuf>>) -> Result<Upload, ToolError> {
        let url = &self.object.download_url;
        if let Ok(inline) = DataUrl::process(url) {
            return self.decode(&inline);
        }
        let url =
            Url::parse(url).map_err(|_| self.refuse("has a `download_url` that is not a URL"))?;
        let ctx = self.ctx;
        let record = match url.scheme() {
            OWN_SCHEME => ctx.once(&self.step, self.find_upload(url.path())).await?,
            "https" | "http" => ctx.once(&self.step, self.fetch(url)).await?,
            "file" => {
                // This may ask a question, which a step must not.
                let (path, roots) = self.path_and_roots(&url, client_roots).await?;
                ctx.once(&self.step, self.copy_local(path, roots)).await?
            }
            _ => return Err(self.refuse("has a `download_url` of an unknown kind")),
        };
        let storage = self.files.storage().await.map_err(|it| self.error(it))?;
        Ok(Upload::stored(&self.files.server, storage, record))
    }

    fn decode(&self, url: &DataUrl<'_>) -> Result<Upload, ToolError> {
        let (bytes, _) = url
            .decode_to_vec()
            .map_err(|_| self.refuse("has invalid base64 in its data: URL"))?;
        // The parser gives this for a URL that names no type.
        let own_type =
            Some(url.mime_type().to_string()).filter(|it| it != "text/plain;charset=US-ASCII");
        let name = self.name_or("");
        let upload = Upload::from_bytes(&name, &self.type_or(own_type.as_deref(), &name), bytes);
        self.check(upload.name(), upload.media_type(), upload.size())?;
        Ok(upload)
    }

    async fn find_upload(&self, id: &str) -> Result<Record, ToolError> {
        let missing = || {
            let message = format!("{} has expired, or is not one of yours.", self.subject);
            ToolError::new("FILE_NOT_FOUND", message).with_hint(self.hint())
        };
        let id = Id::parse(id).ok_or_else(missing)?;
        let owner = Id::of_owner(self.ctx.caller());
        let record = self.files.find(&id).await.map_err(|it| self.error(it))?;
        if let Some(record) = record.filter(|it| it.owner == owner) {
            return self.use_stored(record).await;
        }
        let link = async {
            self.files
                .storage()
                .await?
                .get::<UploadLink>(&id, LINK)
                .await
        };
        match link.await.map_err(|it| self.error(it))? {
            Some(link) if link.owner == owner && link.expires > now() => {
                let message = format!("{} has not been uploaded yet.", self.subject);
                let hint =
                    "Send it to the `upload_url`, or wait until the user has. Then call again.";
                Err(ToolError::new("FILE_NOT_UPLOADED", message).with_hint(hint))
            }
            _ => Err(missing()),
        }
    }

    /// Copies a file that would expire while the call may still be running.
    async fn use_stored(&self, mut record: Record) -> Result<Record, ToolError> {
        // A link may have been made, and its file sent, with neither a name nor a type.
        if record.name == clean_name("") {
            record.name = self.name_or("");
        }
        record.media_type = match parse_type(&record.media_type) {
            Some(known) => known.essence_str().to_owned(),
            None => self.type_or(None, &record.name),
        };
        let size = record.data.size;
        self.check(&record.name, &record.media_type, size)?;
        if record.expires > now() + self.time_left().as_secs() {
            return Ok(record);
        }
        let storage = self.files.storage().await.map_err(|it| self.error(it))?;
        let source = Source {
            chunks: read(storage, &record.data, 0..size),
            size: Some(size),
        };
        self.copy(record.name, record.media_type, source)
            .await
            .map_err(|it| self.error(it))
    }

    async fn fetch(&self, url: Url) -> Result<Record, ToolError> {
        // One of our own downloads needs no request. If it is not ours, it may be another server's.
        if url.path().ends_with(DOWNLOAD_PATH) {
            let own = self.files.find_download(&key_in(url.query())).await;
            if let Some(record) = own.map_err(|it| self.error(it))? {
                return self.use_stored(record).await;
            }
        }
        // The URL is as good as a password, so no error repeats it.
        let failed = |why: &str| {
            let message = format!("{} could not be fetched: {why}.", self.subject);
            ToolError::new("FILE_NOT_FETCHED", message).with_hint(self.hint())
        };
        let last_segment = url.path().rsplit('/').next().unwrap_or_default();
        let name = self.name_or(&percent_decode_str(last_segment).decode_utf8_lossy());
        let guard = self.files.guard().await.map_err(|it| self.error(it))?;
        let request = guard
            .request(Method::GET, url)
            .map_err(|why| failed(&why.to_string()))?;
        // One answer for all of these, so that nobody learns which private names exist.
        let unreachable = || failed("its address is not public, or does not answer");
        let request = request.header(header::ACCEPT_ENCODING, "identity");
        let response = timeout(RESPONSE_TIMEOUT, request.send()).await;
        let response = response
            .map_err(|_| unreachable())?
            .map_err(|_| unreachable())?;
        match response.status() {
            http::StatusCode::OK => {}
            status if status.is_redirection() => {
                return Err(failed("its address redirects, which is not followed"));
            }
            status => return Err(failed(&format!("its address answered {status}"))),
        }
        let sent_type = response.headers().get(header::CONTENT_TYPE);
        let media_type = self.type_or(sent_type.and_then(|it| it.to_str().ok()), &name);
        let source = Source {
            size: response.content_length(),
            chunks: (response
                .bytes_stream()
                .map_err(|it| io::Error::other(it.without_url())))
            .boxed(),
        };
        let copied = self.copy(name, media_type, source.with_min_rate()).await;
        copied.map_err(|error| match error {
            FileError::Source(_) => failed("it was cut off, or arrived too slowly"),
            error => self.error(error),
        })
    }

    async fn path_and_roots(
        &self,
        url: &Url,
        client_roots: &mut Option<Vec<PathBuf>>,
    ) -> Result<(PathBuf, Vec<PathBuf>), ToolError> {
        let ctx = self.ctx;
        let is_over_http = ctx.headers().is_some() || self.files.base_url(ctx).is_some();
        if is_over_http || self.files.server.is_exposed() || !ctx.caller().is_local() {
            let message = format!(
                "{} has a file: URL, which only the local user on stdio may send.",
                self.subject
            );
            return Err(ToolError::forbidden(message).with_hint(self.hint()));
        }
        let path = roots::path_of(url)
            .ok_or_else(|| self.refuse("has a file: URL that names no path of this machine"))?;
        // Our own folder is a root, so that one tool's download can be another's upload.
        let downloads = self
            .files
            .storage_for_paths()
            .await
            .map_err(|it| self.error(it))?;
        let mut roots: Vec<_> = self
            .files
            .root
            .iter()
            .chain(&downloads.folder)
            .cloned()
            .collect();
        if !roots.iter().any(|root| path.starts_with(root)) && ctx.can_list_roots() {
            if client_roots.is_none() {
                let listed = ctx.roots().await;
                let paths = listed
                    .iter()
                    .filter_map(|it| roots::path_of(&it.uri.parse().ok()?));
                *client_roots = Some(paths.collect());
            }
            roots.extend(client_roots.iter().flatten().cloned());
        }
        Ok((path, roots))
    }

    async fn copy_local(&self, path: PathBuf, roots: Vec<PathBuf>) -> Result<Record, ToolError> {
        let name = self.name_or(&path.file_name().unwrap_or_default().to_string_lossy());
        let Some((file, size)) = spawn_blocking(move || roots::open(&path, &roots)).await? else {
            return Err(ToolError::forbidden(format!(
                "{} must be a readable file inside the client's roots or MCP_FILES_ROOT. It must not be hidden, or be a link that leads elsewhere.",
                self.subject
            )));
        };
        let source = Source {
            chunks: read_file(file, 0..size),
            size: Some(size),
        };
        let media_type = self.type_or(None, &name);
        self.copy(name, media_type, source)
            .await
            .map_err(|it| self.error(it))
    }

    async fn copy(
        &self,
        name: String,
        media_type: String,
        source: Source,
    ) -> Result<Record, FileError> {
        self.limits.check_type(&name, &media_type)?;
        let file = NewFile {
            id: Id::random(),
            owner: Id::of_owner(self.ctx.caller()),
            name,
            media_type,
            is_download: false,
            max_bytes: self.limits.max_bytes_within(self.files.max_bytes),
            lifetime: self.files.ttl + self.time_left(),
        };
        self.files
            .store(&self.files.storage().await?, file, source)
            .await
    }

    fn check(&self, name: &str, media_type: &str, size: u64) -> Result<(), ToolError> {
        let checked = check_size(size, self.limits.max_bytes_within(self.files.max_bytes));
        (checked.and_then(|()| self.limits.check_type(name, media_type)))
            .map_err(|it| self.error(it))
    }

    fn time_left(&self) -> Duration {
        self.ctx
            .deadline()
            .saturating_duration_since(Instant::now())
    }

    fn name_or(&self, of_url: &str) -> String {
        let given = self.object.file_name.as_deref().filter(|it| !it.is_empty());
        clean_name(given.unwrap_or(of_url))
    }

    fn type_or(&self, of_url: Option<&str>, name: &str) -> String {
        let given = self
            .object
            .mime_type
            .as_deref()
            .filter(|it| parse_type(it).is_some());
        essence_of(given.or(of_url), name)
    }

    fn hint(&self) -> &'static str {
        if self.files.server.may_serve_http() {
            UPLOAD_HINT
        } else {
            PATH_HINT
        }
    }

    fn refuse(&self, why: &str) -> ToolError {
        ToolError::bad_input(format!("{} {why}.", self.subject)).with_hint(self.hint())
    }

    fn error(&self, error: FileError) -> ToolError {
        error.into_tool_error(&self.subject)
    }
}
