//! The limits as typed methods of the builder.

use std::time::Duration;

use super::builder::Builder;

macro_rules! counts {
    ($($(#[$doc:meta])* $method:ident($value:ident: $ty:ty) => $setting:literal;)*) => {$(
        $(#[$doc])*
        #[doc = concat!("It sets `", $setting, "`.")]
        pub fn $method(self, $value: $ty) -> Self {
            self.setting($setting, $value.to_string())
        }
    )*};
}

macro_rules! durations {
    ($($(#[$doc:meta])* $method:ident => $setting:literal;)*) => {$(
        $(#[$doc])*
        #[doc = concat!("It sets `", $setting, "`, rounded up to whole seconds.")]
        pub fn $method(self, duration: Duration) -> Self {
            self.setting($setting, duration.as_nanos().div_ceil(1_000_000_000).to_string())
        }
    )*};
}

/// Limits. Each is a [`setting`](Builder::setting), so it wins over the environment, and a value
/// that is out of range stops startup.
///
/// ```
/// use std::time::Duration;
///
/// let builder = toolrack::Server::builder().max_in_flight(64).shutdown_timeout(Duration::from_secs(5));
/// ```
impl Builder {
    counts! {
        /// The requests that each caller may make in a second, where 0 is no limit.
        rate_limit(per_second: u32) => "MCP_RATE_LIMIT";
        /// The size of the largest request.
        max_body_bytes(bytes: usize) => "MCP_MAX_BODY_BYTES";
        /// The deepest nesting of JSON in a request.
        max_depth(levels: usize) => "MCP_MAX_DEPTH";
        /// The most calls that run at once.
        max_in_flight(calls: usize) => "MCP_MAX_IN_FLIGHT";
        /// The most open questions and listeners.
        max_waiting(count: usize) => "MCP_MAX_WAITING";
        /// The memory that large requests and large replies may take together.
        max_buffered_bytes(bytes: usize) => "MCP_MAX_BUFFERED_BYTES";
        /// The most open connections, where the server accepts them itself.
        #[cfg(feature = "http")]
        max_connections(connections: usize) => "MCP_MAX_CONNECTIONS";
    }

    durations! {
        /// How long calls in flight get to finish at shutdown.
        shutdown_timeout => "MCP_SHUTDOWN_TIMEOUT_SECS";
        /// How long a client may take to send its headers.
        #[cfg(feature = "http")]
        header_timeout => "MCP_HEADER_TIMEOUT_SECS";
        /// How long a client may take to send its body, or stall in reading the reply.
        #[cfg(feature = "http")]
        body_timeout => "MCP_BODY_TIMEOUT_SECS";
        /// How long a connection stays open between requests.
        #[cfg(feature = "http")]
        idle_timeout => "MCP_IDLE_TIMEOUT_SECS";
    }
}
