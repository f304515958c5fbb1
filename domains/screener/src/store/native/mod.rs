//! Where the data is on a server: an S3 bucket or a folder.

mod bucket;
mod folder;
mod settings;
mod source;

pub use settings::Settings;
pub use source::Source;
