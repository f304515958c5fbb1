//! Settings: where they come from, how they are typed, and the server's own.

mod env;
mod file;
mod inventory;
mod key_list;
mod oauth;
mod own;
mod problems;
mod schema;
mod secrets;
mod server;
mod traces;

pub use env::Env;
pub use inventory::Inventory;
pub use oauth::OAuthSettings;
pub use problems::StartupError;
pub use schema::{SettingsSchema, Variable};
pub use server::{
    AddressSettings, ConnectionSettings, GeneralSettings, HttpSettings, LogFormat, LogSettings,
    Transport, documented_forms, split_list,
};
pub use traces::TraceSettings;
pub use {file::text as read_text, key_list::key_entries};
