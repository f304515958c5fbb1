//! The skills extension. A skill's files are ordinary resources; these methods describe them.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{reply_stream::Handled, request::RequestContext};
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
    request.reply(
        &json!({ "skills": skills }),
        Some(request.cache_policy(request.endpoint.is_public)),
    )
}

pub(super) fn get_skill(request: RequestContext<'_>, uri: &str) -> Result<Handled, RpcError> {
    let found = resources(&request).find(|(own, _)| *own == uri);
    let Some(skill) = found.and_then(|(_, file)| file.skill()) else {
        let why = format!("`{}` is not the SKILL.md of a skill.", excerpt(uri));
        return Err(RpcError::invalid_params(why));
    };
    request.reply(
        &json!({ "skill": skill }),
        Some(request.cache_policy(request.endpoint.is_public)),
    )
}

pub(super) fn read_directory(
    request: RequestContext<'_>,
    uri: &str,
    cursor: Option<String>,
) -> Result<Handled, RpcError> {
    refuse_cursor(cursor)?;
    let folder = format!("{}/", uri.trim_end_matches('/'));
    let children = resources(&request).filter_map(|(uri, file)| {
            let below = uri.strip_prefix(&folder).filter(|_| folder.starts_with("skill://"))?;
            Some(match below.split_once('/') {
                None => (below, Value::from(file.listing())),
                Some((inner, _)) => {
                    let name = percent_decode_str(inner).decode_utf8_lossy();
                    (inner, json!({ "uri": format!("{folder}{inner}"), "name": name, "mimeType": "inode/directory" }))
                }
            })
        });
    let children: Vec<_> = children.collect::<BTreeMap<_, _>>().into_values().collect();
    if children.is_empty() {
        let why = format!("`{}` is not a folder of a skill.", excerpt(uri));
        return Err(RpcError::invalid_params(why));
    }
    request.reply(
        &json!({ "resources": children }),
        Some(request.cache_policy(request.endpoint.is_public)),
    )
}

/// The fixed resources that the caller may read, with their URIs.
fn resources<'a>(request: &'a RequestContext<'_>) -> impl Iterator<Item = (&'a str, &'a Function)> {
    let listed = request.endpoint.list(ListKind::Resources);
    let shown = listed.filter(|file| request.endpoint.is_visible_to(file, &request.peer.caller));
    shown.filter_map(|file| Some((file.location.as_ref()?.uri.as_str(), &**file)))
}

fn refuse_cursor(cursor: Option<String>) -> Result<(), RpcError> {
    match cursor.filter(|cursor| !cursor.is_empty()) {
        Some(_) => Err(RpcError::invalid_params(
            "Unknown cursor: this list comes in one page.",
        )),
        None => Ok(()),
    }
}
