//! What the macros embed from files: apps' pages, skills, and descriptions.

/// A tool's `ui`, and the origins that it may use.
pub struct AppEntry {
    pub page: &'static str,
    pub connect_domains: &'static [&'static str],
    pub resource_domains: &'static [&'static str],
    pub frame_domains: &'static [&'static str],
}

/// One folder of a domain's `skills`.
pub struct SkillEntry {
    pub name: &'static str,
    /// The header of its `SKILL.md`, as JSON.
    pub frontmatter: &'static str,
    /// The path in the skill's folder, and the bytes, of each file.
    pub files: &'static [(&'static str, &'static [u8])],
}

/// A description without a byte order mark, carriage returns or surrounding white space. It cleans
/// text that the macro cannot read itself, such as `#[doc = include_str!("x.md")]`, at compile
/// time.
pub struct CleanedDoc<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> CleanedDoc<N> {
    pub const fn new(text: &str) -> Self {
        let mut bytes = [0; N];
        let mut len = 0;
        let mut rest = text.as_bytes();
        loop {
            rest = match rest {
                [] => return Self { bytes, len },
                [0xEF, 0xBB, 0xBF, rest @ ..] | [b'\r', rest @ ..] => rest,
                [byte, rest @ ..] => {
                    bytes[len] = *byte;
                    len += 1;
                    rest
                }
            };
        }
    }

    pub const fn text(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text.trim_ascii(),
            Err(_) => panic!("only whole characters were removed"),
        }
    }
}
