//! The built-in tool `create_upload`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolrack_core::{Ctx, Extension, Json, Primitive, Tool, ToolError, util::excerpt};

use super::{
    error::FileError,
    format::{Id, LINK, Marker, UploadLink, now, time_text},
    media::{Limits, check_size, clean_name, essence_of, parse_type},
    schema::{has_uploads, upload_places},
    service::{Files, OWN_SCHEME, UPLOAD_PATH},
};

const DESCRIPTION: &str = "Makes a link for sending one file to this server, without its contents passing through the conversation. Send the file to upload_url with an HTTP PUT, as in `curl -T FILE UPLOAD_URL`, or give that link to the user, who can open it in a browser and pick the file. Then pass `file`, unchanged, to the tool that takes it.";

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The tool that the file is for. A file that it would refuse is then refused at once.
    tool: Option<String>,
    /// The file's name. Give it if you send the file yourself, since a PUT has none.
    file_name: Option<String>,
    /// Its media type, if it is known.
    mime_type: Option<String>,
    /// Its size in bytes, if it is known.
    size: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Created {
    /// It takes one file. Anybody who has it can send that file, so show it only to the user.
    upload_url: String,
    /// The argument to pass, once the file has been sent.
    file: File,
    /// The largest file that the link takes, in bytes.
    max_size: u64,
    /// When the link and its file expire.
    expires_at: String,
}

#[derive(Serialize, JsonSchema)]
struct File {
    download_url: String,
    file_id: String,
}

pub(super) fn add(extension: Extension, files: &Arc<Files>) -> Extension {
    let files = files.clone();
    let tool = Tool::new("", "create_upload", DESCRIPTION)
        .arguments::<Arguments>()
        .destructive(false)
        .idempotent(false)
        .open_world(false)
        .handler(move |ctx, arguments| create(files.clone(), ctx, arguments));
    // A tool that only reads may take a file too.
    let mut tool = tool.allow_when_read_only();
    tool.options_mut().read_only = Some(false);
    extension.tool(tool, "an `Upload`", |tool| has_uploads(tool.input_schema()))
}

async fn create(
    files: Arc<Files>,
    ctx: Ctx,
    arguments: Arguments,
) -> Result<Json<Created>, ToolError> {
    if ctx.caller().is_anonymous() {
        return Err(ToolError::forbidden(
            "Only a caller with credentials can send a file.",
        ));
    }
    let mut limits = limits_for(&files, &ctx, arguments.tool.as_deref())?;
    let Some(base_url) = files.base_url(&ctx) else {
        let hint = r#"Pass the file's own path to the tool, as in {"download_url": "file:///home/ada/a.pdf", "file_id": "a.pdf"}."#;
        return Err(ToolError::new(
            "NO_UPLOAD_LINK",
            "This server is local, and has no address for a link.",
        )
        .with_hint(hint));
    };
    let max_size = limits.max_bytes_within(files.max_bytes);
    limits.max_bytes = Some(max_size);
    let media_type = arguments.mime_type.as_deref().and_then(parse_type);
    let link = UploadLink {
        owner: Id::of_owner(ctx.caller()),
        expires: now() + files.ttl.as_secs(),
        name: arguments
            .file_name
            .as_deref()
            .filter(|it| !it.is_empty())
            .map(clean_name),
        media_type: media_type.map(|it| it.essence_str().to_owned()),
        limits,
    };
    let key = Id::random();
    let id = Id::digest(key.as_str());
    let stored = async {
        check_size(arguments.size.unwrap_or(0), max_size)?;
        if let (Some(name), Some(media_type)) = (&link.name, &link.media_type) {
            link.limits
                .check_type(name, &essence_of(Some(media_type), name))?;
        }
        store(&files, &id, &link).await
    };
    stored
        .await
        .map_err(|error| error.into_tool_error("The file"))?;
    Ok(Json(Created {
        upload_url: format!("{base_url}{UPLOAD_PATH}?key={}", key.as_str()),
        file: File {
            download_url: format!("{OWN_SCHEME}:{}", id.as_str()),
            file_id: id.as_str().to_owned(),
        },
        max_size,
        expires_at: time_text(link.expires),
    }))
}

async fn store(files: &Files, id: &Id, link: &UploadLink) -> Result<(), FileError> {
    let storage = files.storage().await?;
    let marker = Marker {
        id: id.clone(),
        expires: link.expires,
        bytes: 0,
    };
    files
        .quota
        .reserve(&storage, &link.owner, &marker, 0)
        .await?;
    storage.create(id, LINK, link).await
}

/// What the named tool takes, or else what any tool takes that the caller may use.
fn limits_for(files: &Files, ctx: &Ctx, name: Option<&str>) -> Result<Limits, ToolError> {
    let endpoint = files.server.endpoint(ctx.endpoint_domain());
    let endpoint =
        endpoint.ok_or_else(|| ToolError::unavailable("The server is shutting down."))?;
    let tools = endpoint.all(Primitive::Tool).filter(|tool| {
        let is_wanted = name.is_none_or(|name| name == tool.name());
        is_wanted && tool.is_enabled() && endpoint.is_visible_to(tool, ctx.caller())
    });
    let places = tools.flat_map(|tool| upload_places(tool.input_schema()).unwrap_or_default());
    let limits = places.map(|place| place.limits).reduce(Limits::union);
    limits.ok_or_else(|| match name {
        Some(name) => ToolError::bad_input(format!(
            "You have no tool `{}` that takes a file.",
            excerpt(name)
        )),
        None => ToolError::forbidden("None of the tools that you may use takes a file."),
    })
}
