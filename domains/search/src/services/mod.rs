//! One client for each outside service, all on one HTTP client and one retry policy.

mod client;
mod http;
mod model;
pub mod openrouter;
pub mod reddit;
pub mod scrapedo;
pub mod serper;
mod service;

pub use http::Http;
pub use openrouter::OpenRouter;
pub use reddit::Reddit;
pub use scrapedo::ScrapeDo;
pub use serper::Serper;
