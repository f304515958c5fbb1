//! The extensions that come with Toolrack, each turned on by its feature.

use std::sync::Arc;

use http::request::Parts;
use toolrack_core::Extension;

/// A function from `Builder::metrics`. It finds the `Server` in the request.
pub(super) type RenderMetrics = Arc<dyn Fn(&Parts) -> String + Send + Sync>;

/// The settings of each feature, so that a build without it can say which one is missing.
pub(super) const SETTINGS_BY_FEATURE: &[(&str, &[&str])] = &[
    (
        "files",
        &[
            "MCP_FILES_URL",
            "MCP_FILES_S3_ENDPOINT",
            "MCP_FILES_S3_REGION",
            "MCP_FILES_S3_ACCESS_KEY_ID",
            "MCP_FILES_S3_SECRET_ACCESS_KEY",
            "MCP_FILES_TTL_SECS",
            "MCP_FILES_ROOT",
            "MCP_FILES_TRUSTED_ORIGINS",
            "MCP_MAX_FILE_BYTES",
            "MCP_MAX_FILE_BYTES_PER_CALLER",
        ],
    ),
    (
        "tasks",
        &[
            "MCP_TASK_WAIT_SECS",
            "MCP_TASK_TTL_SECS",
            "MCP_MAX_TASKS",
            "MCP_MAX_TASKS_PER_CALLER",
        ],
    ),
    (
        "events",
        &[
            "MCP_EVENT_TTL_SECS",
            "MCP_MAX_EVENT_BYTES",
            "MCP_MAX_WEBHOOKS",
            "MCP_MAX_WEBHOOKS_PER_CALLER",
            "MCP_WEBHOOK_TRUSTED_ORIGINS",
        ],
    ),
    ("fields", &[]),
    ("tool-search", &["MCP_TOOL_SEARCH"]),
    ("embeddings", EMBEDDINGS_SETTINGS),
    ("truncation", &["MCP_MAX_RESULT_CHARS"]),
];

/// Tool search reads these too, if it is built with the feature `embeddings`.
const EMBEDDINGS_SETTINGS: &[&str] = &[
    "MCP_EMBEDDINGS_URL",
    "MCP_EMBEDDINGS_MODEL",
    "MCP_EMBEDDINGS_KEY",
];

/// As [`SETTINGS_BY_FEATURE`], for the features whose settings are checked only where HTTP is served.
pub(super) const HTTP_SETTINGS_BY_FEATURE: &[(&str, &[&str])] = &[
    ("console", &["MCP_CONSOLE"]),
    ("metrics", &["MCP_METRICS"]),
    (
        "oauth",
        &[
            "MCP_OAUTH_ISSUER",
            "MCP_OAUTH_AUDIENCE",
            "MCP_OAUTH_CLIENT_IDS",
            "MCP_OAUTH_SCOPES",
            "MCP_OAUTH_SCOPE_PREFIX",
            "MCP_OAUTH_SCOPE_CLAIMS",
            "MCP_OAUTH_GRANTED_SCOPES",
            "MCP_OAUTH_SUBJECT_CLAIM",
            "MCP_OAUTH_TENANT_CLAIM",
            "MCP_OAUTH_KEYS_TTL_SECS",
            "MCP_OAUTH_INTROSPECTION_ID",
            "MCP_OAUTH_INTROSPECTION_SECRET",
            "MCP_OAUTH_INTROSPECTION_TTL_SECS",
        ],
    ),
    (
        "sign-in",
        &[
            "MCP_SIGN_IN",
            "MCP_SIGN_IN_PROVIDER_URL",
            "MCP_SIGN_IN_CLIENT_ID",
            "MCP_SIGN_IN_CLIENT_SECRET",
            "MCP_SIGN_IN_ALLOW",
            "MCP_SIGN_IN_SCOPES",
            "MCP_SIGN_IN_TRUSTED_ORIGINS",
        ],
    ),
];

/// Each with the title of its settings in the manual.
#[cfg_attr(not(feature = "truncation"), expect(unused_variables))]
pub(super) fn built_in(cuts_results: bool) -> Vec<(&'static str, Extension)> {
    vec![
        #[cfg(feature = "tasks")]
        ("Tasks", toolrack_extensions::tasks::extension()),
        #[cfg(feature = "events")]
        ("Events", toolrack_extensions::events::extension()),
        // Before truncation, so that what was left out does not count toward the limit.
        #[cfg(feature = "fields")]
        ("Fields", toolrack_extensions::fields::extension()),
        #[cfg(feature = "files")]
        ("Files", toolrack_extensions::files::extension()),
        // Before truncation, which must see the tool that a proxy stands for.
        #[cfg(feature = "tool-search")]
        ("Tool search", toolrack_extensions::tool_search::extension()),
        #[cfg(feature = "truncation")]
        (
            "Truncation",
            toolrack_extensions::truncation::extension(cuts_results),
        ),
    ]
}

/// Those of [`HTTP_SETTINGS_BY_FEATURE`], which are set up only where HTTP is served.
#[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
pub(super) fn for_http(custom_metrics: &[RenderMetrics]) -> Vec<(&'static str, Extension)> {
    vec![
        #[cfg(feature = "oauth")]
        ("OAuth", toolrack_extensions::oauth::extension()),
        #[cfg(feature = "console")]
        ("The console", toolrack_extensions::console::extension()),
        #[cfg(feature = "metrics")]
        (
            "Metrics",
            toolrack_extensions::metrics::extension(custom_metrics.to_vec()),
        ),
    ]
}

#[cfg(test)]
mod tests {
    use toolrack_core::internal::{SettingsSchema, schemas_of};

    use super::*;

    #[test]
    fn the_table_names_exactly_the_settings_of_each_extension() {
        let for_http = crate::Server::builder().http_extensions();
        let all = built_in(true).into_iter().chain(for_http.clone());
        for (title, extension) in all {
            let feature = title.to_lowercase().replace("the ", "").replace(' ', "-");
            let variables = schemas_of(&extension).flat_map(|it| SettingsSchema::new(it).variables);
            let names: Vec<_> = variables.map(|variable| variable.name).collect();
            let row = SETTINGS_BY_FEATURE
                .iter()
                .chain(HTTP_SETTINGS_BY_FEATURE)
                .find(|(name, _)| *name == feature);
            let mut expected = row.expect(&feature).1.to_vec();
            if feature == "tool-search" && cfg!(feature = "embeddings") {
                expected.extend(EMBEDDINGS_SETTINGS);
            }
            assert_eq!(expected, names);
        }
        for (_, extension) in for_http {
            assert!(
                HTTP_SETTINGS_BY_FEATURE
                    .iter()
                    .any(|(name, _)| *name == extension.id())
            );
        }
    }
}
