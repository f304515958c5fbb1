//! The kinds of question that a client has declared it can answer.

use serde::{Deserialize, Serialize};

/// What a client must declare before it can be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    Form,
    Page,
    Sampling,
    Roots,
}

impl Capability {
    /// Its path in the client's capabilities.
    pub fn name(self) -> &'static str {
        match self {
            Self::Form => "elicitation",
            Self::Page => "elicitation.url",
            Self::Sampling => "sampling",
            Self::Roots => "roots",
        }
    }
}

/// The questions that a client can answer.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Capabilities {
    pub forms: bool,
    pub pages: bool,
    pub sampling: bool,
    pub roots: bool,
}

impl Capabilities {
    pub fn has(self, capability: Capability) -> bool {
        match capability {
            Capability::Form => self.forms,
            Capability::Page => self.pages,
            Capability::Sampling => self.sampling,
            Capability::Roots => self.roots,
        }
    }
}
