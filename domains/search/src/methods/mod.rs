//! What the tools do with the services' answers.

pub mod attachments;
pub mod comments;
pub mod extraction;
pub mod page;
mod private_files;
pub mod ranking;
pub mod research;
pub mod scraping;
mod text;
