//! The kinds of question that a client has declared it can answer.

use serde::{Deserialize, Serialize};

/// A kind of question, which a client must declare before it can be asked one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    Form,
    Url,
    Sampling,
    Roots,
}

impl Capability {
    /// Its path in the client's capabilities.
    pub fn name(self) -> &'static str {
        match self {
            Self::Form => "elicitation",
            Self::Url => "elicitation.url",
            Self::Sampling => "sampling",
            Self::Roots => "roots",
        }
    }
}

/// The questions that a client can answer.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct InputCapabilities {
    /// Elicitation with a form.
    pub forms: bool,
    /// Elicitation that opens a URL.
    pub pages: bool,
    /// Requests to the client's model.
    pub sampling: bool,
    /// Requests for the client's roots.
    pub roots: bool,
}

impl InputCapabilities {
    /// Whether the client can answer this kind of question.
    pub fn has(self, capability: Capability) -> bool {
        match capability {
            Capability::Form => self.forms,
            Capability::Url => self.pages,
            Capability::Sampling => self.sampling,
            Capability::Roots => self.roots,
        }
    }
}
