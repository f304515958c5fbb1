//! What the macros emit, as the first [`Provider`](crate::Provider) of every server.

mod crates;
mod domains;
mod functions;

pub(crate) use crates::identity;
pub(crate) use domains::{Domains, StartPlan, inventory, settings_of};
pub(crate) use functions::Linked;
