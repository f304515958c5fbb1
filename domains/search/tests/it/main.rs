//! The five tools, called through the MCP endpoint, against stand-ins on loopback.

mod attachments;
mod comment_budget;
mod deep_research;
mod get_reddit_post;
mod limits;
mod models;
mod pages;
mod ranking;
mod route;
mod scrape_links;
mod search_reddit;
mod settings;
mod support;
mod web_search;

toolrack::link!(toolrack_search);
