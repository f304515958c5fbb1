//! The one server of this isolate, which its first request starts.

use std::{cell::RefCell, rc::Rc};

use toolrack::{Builder, StartupError, axum::Router, tokio::sync::OnceCell};
use wasm_bindgen::prelude::*;
use worker::{
    Env,
    js_sys::{Array, JSON, Object},
};

use super::logging;
use crate::bindings::ENV;

/// Lower limits than a native server's, because an isolate has only 128 MB. The Worker's own
/// variables override them.
const DEFAULTS: [(&str, &str); 4] = [
    ("MCP_MAX_BUFFERED_BYTES", "41943040"),
    ("MCP_MAX_IN_FLIGHT", "256"),
    ("MCP_MAX_WAITING", "256"),
    // Cloudflare sets it, whatever the client sent.
    ("MCP_CLIENT_IP_HEADER", "CF-Connecting-IP"),
];

struct Deployment {
    variables: Vec<(String, String)>,
    router: OnceCell<Router>,
}

thread_local! {
    static CURRENT: RefCell<Option<Rc<Deployment>>> = const { RefCell::new(None) };
}

/// `None` if startup fails. The next request then tries again.
pub(super) async fn router(env: Env, builder: fn() -> Builder) -> Option<Router> {
    let deployment = deployment(env);
    let start = async || {
        logging::install(&deployment.variables);
        let defaults = DEFAULTS.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let variables = defaults.into_iter().chain(deployment.variables.clone());
        let server = builder().environment(variables).start().await?;
        logging::on_panic(Some(server.redactor()));
        Ok(server.router())
    };
    let report = |problems: StartupError| tracing::error!(target: "toolrack", "{problems}");
    let started = deployment.router.get_or_try_init(start).await;
    started.map_err(report).ok().cloned()
}

/// Returns the current deployment, or a new one if the variables have changed. Cloudflare may keep
/// an isolate when only its bindings change, and a revoked key must stop working at once.
fn deployment(env: Env) -> Rc<Deployment> {
    let is_same = (ENV.replace(Some(env.clone()))).is_some_and(|last| Object::is(&last, &env));
    CURRENT.with_borrow_mut(|current| {
        if !is_same {
            let variables = variables(&env);
            if current.as_ref().is_none_or(|it| it.variables != variables) {
                let router = OnceCell::new();
                *current = Some(Rc::new(Deployment { variables, router }));
            }
        }
        current.clone().expect("the first request has set it")
    })
}

fn variables(env: &Env) -> Vec<(String, String)> {
    let entries = Object::entries(env.unchecked_ref::<Object>()).into_iter();
    let variables = entries.filter_map(|entry| {
        let entry: Array = entry.unchecked_into();
        Some((entry.get(0).as_string()?, text_of(&entry.get(1))?))
    });
    variables.collect()
}

/// A variable's value as the text of a setting. `wrangler.toml` allows any JSON, and a list becomes
/// its items, separated by commas. A binding, which is an instance of a class, gives `None`.
fn text_of(value: &JsValue) -> Option<String> {
    if let Some(items) = value.dyn_ref::<Array>() {
        let items: Option<Vec<_>> = items.iter().map(|item| text_of(&item)).collect();
        return Some(items?.join(","));
    }
    let is_plain = || Object::get_prototype_of(value) == Object::get_prototype_of(&Object::new());
    let is_json = value.as_f64().is_some() || value.as_bool().is_some();
    if is_json || (value.is_object() && is_plain()) {
        JSON::stringify(value).ok()?.as_string()
    } else {
        value.as_string()
    }
}
