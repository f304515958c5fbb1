//! Tells ChatGPT which tools need a sign-in, and with which scope.

use std::sync::Arc;

use serde_json::{Value, json};
use toolrack_core::{
    Definition, Primitive,
    internal::{CatalogHooks, Env, split_list},
};

use super::builder::Builder;

const KEY: &str = "securitySchemes";

impl Builder {
    /// Whether clients are sent to an authorization server, which may be our own.
    pub(super) fn uses_oauth(&self, env: &Env) -> bool {
        #[cfg(feature = "sign-in")]
        if !self.sign_in.sign_ins.is_empty() {
            return true;
        }
        env.get("MCP_OAUTH_ISSUER").is_some() || env.get("MCP_SIGN_IN").is_some()
    }

    /// Gives tools their `securitySchemes`. Those that were written by hand stay, since they may name
    /// a scope that only the tool's code asks for. Without OAuth there is no choice to describe.
    pub(super) fn add_security_schemes(&self, env: &Env, hooks: &mut CatalogHooks) {
        if !self.uses_oauth(env) {
            return;
        }
        let public = env.get("MCP_PUBLIC_DOMAINS").map(str::to_owned);
        let derive = move |definition: &mut Definition| {
            let spec = definition.spec();
            let is_public =
                split_list(public.as_deref()).any(|it| it.eq_ignore_ascii_case(spec.domain()));
            let is_written = spec.meta().is_some_and(|meta| meta.get(KEY).is_some());
            if spec.primitive() == Primitive::Tool
                && !is_written
                && let Some(schemes) = schemes(spec.scope(), is_public)
            {
                definition.set_meta(KEY, schemes);
            }
            Ok(())
        };
        // The first hook runs last, and so sees what the extensions have made of the tool.
        hooks.on_definition.insert(0, Arc::new(derive));
    }
}

fn schemes(scope: Option<&str>, is_public: bool) -> Option<Value> {
    match scope {
        Some(scope) => Some(json!([{ "type": "oauth2", "scopes": [scope] }])),
        None if is_public => {
            Some(json!([{ "type": "noauth" }, { "type": "oauth2", "scopes": [] }]))
        }
        // Such a tool takes the server's default, which the endpoint's 401 has announced.
        None => None,
    }
}
