//! Signing in: the server as its own OAuth authorization server, and tools that act as their caller.
//!
//! A client registers (`clients`) or names its metadata document (`client_documents`), and sends the
//! person's browser to the consent page (`authorize`). After approval the browser goes to the `provider`
//! and comes back (`callback`), and the `rules` decide what the person may do. That makes one of the
//! `grants`, whose code and refresh tokens the `token_endpoint` trades for access tokens.
//!
//! Nothing that an anonymous request does is stored, so a flood fills nothing and evicts nobody. A
//! registration is encoded in its client id, and a pending sign-in is sealed in its `browser`.
//!
//! An access token is the sealed caller, so the `authenticator` needs only the key and a copy of the
//! `revocations`. The provider's own tokens stay in the store (`user_tokens`). Tools get them from
//! `access_token`, which sends a caller who has none to the page in `connect`.

mod access_token;
mod authenticator;
mod authorize;
mod browser;
mod callback;
mod client_documents;
mod clients;
mod config;
mod connect;
mod failure;
mod grants;
mod issuer;
mod messages;
mod operator;
mod pages;
mod provider;
mod records;
mod revocations;
mod rules;
mod settings;
mod single_flight;
mod start;
mod token_endpoint;
mod upstream;
mod user_tokens;

pub use self::{
    access_token::AccessToken,
    config::{Account, Profile, Setup, SignIn},
    operator::{GrantInfo, Operator},
    rules::check_allowed_scopes,
    start::{extension, local_extension},
};
