//! The skills extension. A skill's files are ordinary resources; these methods describe them.

use percent_encoding::percent_decode_str;
use serde_json::{Map, json};

use super::{lists::refuse_cursor, reply_stream::Handled, request::RequestContext};
use crate::{
    catalog::Function,
    util::excerpt,
    wire::{RpcError, params::ListKind},
};

pub(super) fn list_skills(
    request: RequestContext<'_>,
    cursor: Option<String>,
) -> Result<Handled, RpcError> {
    refuse_cursor(cursor)?;
    let skills: Vec<_> = resources(&request)
        .filter_map(|(_, file)| file.skill())
        .collect();
    request.reply_cacheable(&json!({ "skills": skills }))
}

pub(super) fn get_skill(request: RequestContext<'_>, uri: &str) -> Result<Handled, RpcError> {
    let found = resources(&request).find(|(own, _)| *own == uri);
    let Some(skill) = found.and_then(|(_, file)| file.skill()) else {
        let why = format!("`{}` is not the SKILL.md of a skill.", excerpt(uri));
        return Err(RpcError::invalid_params(why));
    };
    request.reply_cacheable(&json!({ "skill": skill }))
}

pub(super) fn read_directory(
    request: RequestContext<'_>,
    uri: &str,
    cursor: Option<String>,
) -> Result<Handled, RpcError> {
    refuse_cursor(cursor)?;
    let folder = format!("{}/", uri.trim_end_matches('/'));
    let mut children = Map::new();
    for (uri, file) in resources(&request).filter(|_| folder.starts_with("skill://")) {
        let Some(below) = uri.strip_prefix(&folder) else {
            continue;
        };
        if let Some((inner, _)) = below.split_once('/') {
            let name = percent_decode_str(inner).decode_utf8_lossy();
            let uri = format!("{folder}{inner}");
            let child = json!({ "uri": uri, "name": name, "mimeType": "inode/directory" });
            children.insert(inner.to_owned(), child);
        } else {
            children.insert(below.to_owned(), file.list_item().into());
        }
    }
    children.sort_keys();
    let children: Vec<_> = children.into_values().collect();
    if children.is_empty() {
        let why = format!("`{}` is not a folder of a skill.", excerpt(uri));
        return Err(RpcError::invalid_params(why));
    }
    request.reply_cacheable(&json!({ "resources": children }))
}

/// The fixed resources that the caller may read, with their URIs.
fn resources<'a>(request: &'a RequestContext<'_>) -> impl Iterator<Item = (&'a str, &'a Function)> {
    let listed = request.endpoint.list(ListKind::Resources);
    let shown = listed.filter(|file| request.endpoint.is_visible_to(file, &request.peer.caller));
    shown.filter_map(|file| Some((file.location.as_ref()?.uri.as_str(), &**file)))
}
