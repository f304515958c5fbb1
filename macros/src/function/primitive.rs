//! Whether a function is a tool, a prompt or a resource.

#[derive(Clone, Copy, PartialEq)]
pub enum Primitive {
    Tool,
    Prompt,
    Resource,
}

impl Primitive {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
        }
    }
}
