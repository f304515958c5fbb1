//! Settings: where they come from, how they are typed, and those of every transport.

mod env;
mod file;
mod general;
mod inventory;
mod key_list;
mod problems;
mod schema;
mod secrets;

pub use env::Env;
pub use file::text as read_text;
pub use general::{GeneralSettings, split_list};
pub use inventory::KnownSettings;
pub use key_list::key_entries;
pub use problems::StartupError;
pub use schema::{SettingsSchema, Variable};
