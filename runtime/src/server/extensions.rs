//! The extensions that come with Toolrack, each turned on by its feature.

use toolrack_core::Extension;

/// The settings of each feature, so that a build without it can say which one is missing.
pub(super) const SETTINGS_BY_FEATURE: &[(&str, &[&str])] = &[
    (
        "tasks",
        &[
            "MCP_TASK_WAIT_SECS",
            "MCP_TASK_TTL_SECS",
            "MCP_MAX_TASKS",
            "MCP_MAX_TASKS_PER_CALLER",
        ],
    ),
    ("tool-search", &["MCP_TOOL_SEARCH"]),
    ("truncation", &["MCP_MAX_RESULT_CHARS"]),
];

/// Each with the title of its settings in the manual.
#[cfg_attr(not(feature = "truncation"), expect(unused_variables))]
pub(super) fn built_in(cuts_results: bool) -> Vec<(&'static str, Extension)> {
    vec![
        #[cfg(feature = "tasks")]
        ("Tasks", toolrack_extensions::tasks::extension()),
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
