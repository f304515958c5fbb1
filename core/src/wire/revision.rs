/// A revision of MCP that we serve, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revision {
    November2024,
    March2025,
    June2025,
    November2025,
    July2026,
}

impl Revision {
    /// Every revision, newest first, which is the order in which clients are told of them.
    pub const ALL: [Self; 5] = [
        Self::July2026,
        Self::November2025,
        Self::June2025,
        Self::March2025,
        Self::November2024,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::November2024 => "2024-11-05",
            Self::March2025 => "2025-03-26",
            Self::June2025 => "2025-06-18",
            Self::November2025 => "2025-11-25",
            Self::July2026 => "2026-07-28",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|revision| revision.name() == name)
    }

    /// The revision that `initialize` agrees on, given the one that the client asks for.
    pub fn negotiated(wanted: &str) -> Self {
        let known = Self::named(wanted).filter(|revision| !revision.is_modern());
        known.unwrap_or(Self::November2025)
    }

    /// Whether requests stand alone, with no `initialize` handshake.
    pub fn is_modern(self) -> bool {
        self >= Self::July2026
    }

    /// Whether results may hold structured content and resource links.
    pub fn has_structured_output(self) -> bool {
        self >= Self::June2025
    }

    /// Whether this revision has the method. It is true of every method that no revision has added
    /// or removed.
    pub fn has_method(self, method: &str) -> bool {
        match method {
            "initialize"
            | "ping"
            | "logging/setLevel"
            | "resources/subscribe"
            | "resources/unsubscribe" => !self.is_modern(),
            "subscriptions/listen" => self.is_modern(),
            _ => true,
        }
    }

    pub fn has_audio(self) -> bool {
        self >= Self::March2025
    }

    /// Whether a form's choice can be a `oneOf` with titles. Before, it has `enumNames`.
    pub fn has_titled_choices(self) -> bool {
        self >= Self::November2025
    }

    pub fn has_batches(self) -> bool {
        self == Self::March2025
    }
}
