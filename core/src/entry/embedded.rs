//! Files that the macros embed.

/// A tool's `ui`, and the origins that it may use.
pub struct App {
    pub page: &'static str,
    pub connect_domains: &'static [&'static str],
    pub resource_domains: &'static [&'static str],
    pub frame_domains: &'static [&'static str],
}

/// One folder of a domain's `skills`.
pub struct Skill {
    pub name: &'static str,
    /// The header of its `SKILL.md`, as JSON.
    pub frontmatter: &'static str,
    /// Each with its path in the folder.
    pub files: &'static [(&'static str, &'static [u8])],
}
