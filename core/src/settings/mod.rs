//! Settings. [`Env`] holds the variables from the builder, the environment and `.env`. A
//! [`SettingsSchema`] reads a settings struct from them, and [`KnownSettings`] finds misspelled
//! names and the values that are secret.

mod env;
mod error;
mod file;
mod general;
mod known;
mod schema;
mod secrets;

pub use env::Env;
pub use error::StartupError;
pub use file::text as read_text;
pub use general::{GeneralSettings, split_list};
pub use known::KnownSettings;
pub use schema::{SettingsSchema, Variable};
pub use secrets::key_entries;
