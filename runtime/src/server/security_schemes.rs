//! Tells ChatGPT which tools need a sign-in, and with which scope.

use std::sync::Arc;

use serde_json::{Value, json};
use toolrack_core::{
    Primitive,
    internal::{CatalogHooks, Env, split_list},
};

use super::builder::Builder;

impl Builder {
    /// Whether clients are sent to an authorization server, which may be our own.
    pub(super) fn uses_oauth(&self, env: &Env) -> bool {
        #[cfg(feature = "sign-in")]
        if !self.sign_in.sign_ins.is_empty() {
            return true;
        }
        env.get("MCP_OAUTH_ISSUER").is_some() || env.get("MCP_SIGN_IN").is_some()
    }

    /// Gives tools their `securitySchemes`, in place of any that were written by hand. Without OAuth
    /// there is no choice to describe, so those lists stay short.
    pub(super) fn add_security_schemes(&self, env: &Env, hooks: &mut CatalogHooks) {
        if !self.uses_oauth(env) {
            return;
        }
        let public = env.get("MCP_PUBLIC_DOMAINS").map(str::to_owned);
        hooks.on_definition.push(Arc::new(move |definition| {
            let spec = definition.spec();
            let is_public =
                split_list(public.as_deref()).any(|it| it.eq_ignore_ascii_case(spec.domain()));
            if spec.primitive() == Primitive::Tool
                && let Some(schemes) = schemes(spec.scope(), is_public)
            {
                definition.set_meta("securitySchemes", schemes);
            }
            Ok(())
        }));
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
