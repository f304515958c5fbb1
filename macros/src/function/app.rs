//! A tool's options for MCP Apps.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{LitStr, Result};

use crate::{
    errors::{Errors, fail},
    options::{GivenOption, KnownOption, Options},
    runtime::TOOLRACK,
};

pub const OPTIONS: &[KnownOption] = &[
    ("ui", r#"ui = "table.html""#),
    (
        "connect_domains",
        r#"connect_domains = ["https://api.example.com"]"#,
    ),
    (
        "resource_domains",
        r#"resource_domains = ["https://cdn.example.com"]"#,
    ),
    (
        "frame_domains",
        r#"frame_domains = ["https://maps.example.com"]"#,
    ),
    ("app_only", "app_only"),
];

/// The fields of the tool's `Options` that these set.
pub fn fields(options: &Options, errors: &mut Errors) -> Vec<TokenStream> {
    let [connect, resource, frame] =
        ["connect_domains", "resource_domains", "frame_domains"].map(|name| {
            if let (Some(given), None, true) = (
                options.get(name),
                options.get("ui"),
                options.all_understood(),
            ) {
                errors.add(
                    &given.key,
                    format!(r#"`{name}` is for a tool's page; add one, as in `ui = "table.html"`"#),
                );
            }
            options.read(name, errors, origins).unwrap_or_default()
        });
    let app = options.read("ui", errors, GivenOption::string).map(|path| {
        let page = quote_spanned!(path.span()=> ::core::include_str!(#path));
        quote! {
            app: ::core::option::Option::Some(&#TOOLRACK::__private::AppEntry {
                page: #page,
                connect_domains: &[#(#connect),*],
                resource_domains: &[#(#resource),*],
                frame_domains: &[#(#frame),*],
            })
        }
    });
    let app_only = options.read("app_only", errors, GivenOption::flag);
    app.into_iter()
        .chain(app_only.map(|flag| quote!(app_only: #flag)))
        .collect()
}

/// Reads and checks a list of origins, which hosts paste into a Content-Security-Policy.
fn origins(given: &GivenOption) -> Result<Vec<LitStr>> {
    let is_origin = |text: &str| {
        text.split_once("://").is_some_and(|(scheme, host)| {
            let host = host.strip_prefix("*.").unwrap_or(host);
            ["https", "http", "wss", "ws"].contains(&scheme)
                && !host.is_empty()
                && host
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | ':'))
        })
    };
    let origins = given.strings()?;
    match origins.iter().find(|origin| !is_origin(&origin.value())) {
        Some(bad) => fail(
            bad,
            "an origin is a scheme and a host, with no path, such as `https://api.example.com` or `https://*.example.com`",
        ),
        None => Ok(origins),
    }
}
