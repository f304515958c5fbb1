use serde::{Deserialize, Serialize};

/// Tells a client whom a block of content or a resource is for, and how much it matters.
///
/// ```
/// use toolrack::{Annotations, Content, Role};
///
/// let for_the_user = Annotations::new().audience([Role::User]).priority(0.9);
/// let block = Content::from("Your parcel has left.").with_annotations(for_the_user);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[must_use]
pub struct Annotations {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    audience: Vec<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_modified: Option<String>,
}

/// One side of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The person.
    User,
    /// The model.
    Assistant,
}

impl Annotations {
    /// Annotations with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whom it is for.
    pub fn audience(mut self, roles: impl IntoIterator<Item = Role>) -> Self {
        self.audience = roles.into_iter().collect();
        self
    }

    /// How much it matters, from 0 to 1. Clients refuse anything else, so a number outside that
    /// range counts as the nearer end.
    pub fn priority(mut self, priority: f64) -> Self {
        self.priority = Some(priority.clamp(0.0, 1.0)).filter(|priority| !priority.is_nan());
        self
    }

    /// When it last changed, in ISO 8601, such as `2026-01-12T15:00:58Z`.
    pub fn last_modified(mut self, time: impl ToString) -> Self {
        self.last_modified = Some(time.to_string());
        self
    }
}
