//! Stands in for this folder when the `oauth` feature is off.

use toolrack_core::{Caller, StartupError, extension::Endpoint};

use super::{
    layout::Layout,
    visitor::{Rejection, Visitor},
};
use crate::settings::HttpSettings;

pub(super) enum OAuth {}

impl OAuth {
    pub fn new(_: &HttpSettings, _: &Layout<'_>, problems: &mut StartupError) -> Option<Self> {
        problems.add("MCP_OAUTH_ISSUER needs the `oauth` feature of toolrack, which this server was built without");
        None
    }

    pub fn document_path(&self, _: Option<&str>) -> String {
        match *self {}
    }

    pub fn document_at(&self, _: &str) -> Option<String> {
        match *self {}
    }

    pub fn directions_to(&self, _: &Endpoint) -> (String, String) {
        match *self {}
    }

    pub fn warm_up(&self) {
        match *self {}
    }

    pub fn scopes_to_ask_for(&self, _: &Caller, _: &str) -> Option<String> {
        match *self {}
    }

    pub async fn check_provider(&self) -> anyhow::Result<Vec<&'static str>> {
        match *self {}
    }

    pub async fn explain(&self, _: &str) -> Result<Vec<String>, Vec<String>> {
        match *self {}
    }

    pub fn recall(&self, _: &[u8]) -> Option<Visitor> {
        match *self {}
    }

    pub async fn verify(&self, _: &[u8]) -> Result<Visitor, Rejection> {
        match *self {}
    }
}
