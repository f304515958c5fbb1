//! An upstream's errors as our own.

use rmcp::ServiceError;
use serde_json::{Value, json};
use toolrack::ToolError;

use super::{client::UpstreamClient, json::redact};
use crate::{
    config::Entry,
    text::{shortened, with_causes},
};

/// For a result with `isError`.
pub(super) fn of_tool(blocks: &[Value], structured: Option<&Value>) -> ToolError {
    let (texts, more): (Vec<_>, Vec<_>) = blocks.iter().partition(|it| it["text"].is_string());
    let texts: Vec<_> = texts.iter().filter_map(|it| it["text"].as_str()).collect();
    let mut error = ToolError::new("UPSTREAM_ERROR", texts.join("\n"));
    if let Some(structured) = structured {
        error = error.with_details(structured.clone());
    }
    if !more.is_empty() {
        error = error.with_verbatim_content(more.into_iter().cloned().collect());
    }
    error
}

/// For a request that got no result.
pub(super) fn of_request(
    error: ServiceError,
    method: &str,
    client: &UpstreamClient,
    entry: &Entry,
) -> ToolError {
    match error {
        ServiceError::McpError(mut error) => {
            let code = match (error.code.0, method) {
                (-32002 | -32602, "resources/read") => "NOT_FOUND",
                (-32602, _) => "BAD_INPUT",
                (-32021, _) => "CANNOT_ASK",
                (-32603, _) => "UPSTREAM_ERROR",
                _ => {
                    // A server that has been restarted may no longer know our session.
                    client.notifications.recheck.notify_one();
                    "UPSTREAM_ERROR"
                }
            };
            let message = client.secrets.redact(error.message.into_owned());
            let failure = ToolError::new(code, shortened(&message, 4000));
            if let Some(data) = &mut error.data {
                redact(data, &client.secrets);
            }
            if method != "tools/call" {
                return failure.with_verbatim_rpc_error(error.code.0, error.data);
            }
            let mut details = json!({ "code": error.code.0 });
            if let Some(data) = error.data {
                details["data"] = data;
            }
            failure.with_details(details)
        }
        ServiceError::ResponseTooLarge { .. } => {
            let message = "The server answered with more than 16 MiB.";
            ToolError::new("RESULT_TOO_LARGE", message).with_hint("Ask for less.")
        }
        lost => {
            client.notifications.recheck.notify_one();
            let domain = &entry.domain;
            ToolError::unavailable(format!("The server behind `{domain}` did not answer."))
                .with_hint("The call may have taken effect, so check before you repeat it.")
                .with_source(
                    entry
                        .log_redactor
                        .redact(client.secrets.redact(with_causes(&lost))),
                )
        }
    }
}

/// For a result that is not what its method gives.
pub(super) fn malformed(entry: &Entry, method: &str) -> ToolError {
    let domain = &entry.domain;
    let message = format!("The server behind `{domain}` gave no valid result for `{method}`.");
    ToolError::new("UPSTREAM_ERROR", message)
        .with_hint("The call may have taken effect, so check before you repeat it.")
}

/// For a request that was not sent.
pub(super) fn down(entry: &Entry) -> ToolError {
    ToolError::unavailable(format!("The server behind `{}` is down.", entry.domain))
        .with_hint("Nothing was sent. Try again later.")
}
