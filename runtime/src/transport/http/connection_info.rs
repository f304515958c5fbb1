//! Where a request comes from: the other end of its connection, and any proxy on the way.

use std::net::{IpAddr, SocketAddr};

use http::{Extensions, HeaderMap, HeaderName, Version, request::Parts};

/// What is known of the other end of a connection.
#[derive(Clone, Copy, Default)]
pub(crate) struct ConnectionInfo {
    /// `None` if whoever accepted the connection has not said.
    pub address: Option<IpAddr>,
    /// Whether it is another machine, or another account of this one. The account is looked up only
    /// on a server that has a local user.
    pub is_other_user: bool,
}

impl ConnectionInfo {
    /// Whether the request comes straight from this machine's user, with no proxy between.
    pub fn is_local(self, head: &Parts) -> bool {
        let is_proxy_header = |name: &str| {
            name.starts_with("x-forwarded-")
                || name.starts_with("x-envoy-")
                || matches!(name, "forwarded" | "x-real-ip" | "via" | "cdn-loop")
        };
        // A bare nginx `proxy_pass` adds no header, but it speaks HTTP/1.0, which no MCP client does.
        !self.is_other_user
            && head.version >= Version::HTTP_11
            && !head.headers.keys().any(|it| is_proxy_header(it.as_str()))
    }
}

/// The last address in the header, which our own proxy added. The client may have written any others.
pub(super) fn forwarded_address(headers: &HeaderMap, name: &HeaderName) -> Option<IpAddr> {
    let value = headers.get_all(name).iter().next_back()?;
    let last = value.to_str().ok()?.rsplit(',').next()?.trim();
    last.parse()
        .or_else(|_| last.parse().map(|address: SocketAddr| address.ip()))
        .ok()
}

/// The address at the other end, if the app that accepted the connection has said.
pub(super) fn connected_address(extensions: &Extensions) -> Option<SocketAddr> {
    cfg_select! {
        target_family = "wasm" => {
            let _ = extensions;
            None
        }
        _ => {
            Some(extensions.get::<axum::extract::ConnectInfo<SocketAddr>>()?.0)
        }
    }
}
