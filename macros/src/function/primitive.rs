//! Whether a function is a tool, a prompt, a resource or an event.

#[derive(Clone, Copy, PartialEq)]
pub enum Primitive {
    Tool,
    Prompt,
    Resource,
    Event,
}

impl Primitive {
    /// The noun with its article, as in `a tool`.
    pub fn a_noun(self) -> String {
        let article = if self == Self::Event { "an" } else { "a" };
        format!("{article} {}", self.noun())
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
            Self::Event => "event",
        }
    }
}
