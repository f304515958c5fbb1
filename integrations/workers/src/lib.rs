//! Serves Toolrack's tools from a Cloudflare Worker.
//!
//! ```
//! use toolrack::prelude::*;
//!
//! /// Small arithmetic helpers.
//! #[mcp_domain]
//! struct Math;
//!
//! /// Adds two numbers.
//! #[mcp_tool(domain = "math", read_only)]
//! async fn add_numbers(a: f64, b: f64) -> f64 {
//!     a + b
//! }
//!
//! toolrack_workers::main!();
//! # fn main() {}
//! ```
//!
//! The settings are the Worker's variables and secrets, and a tool reaches its other bindings
//! through `Bindings`. The manual's recipe for Workers says what differs from a native server.

#[cfg(any(target_family = "wasm", feature = "bindings"))]
mod bindings;
#[cfg(target_family = "wasm")]
mod host;

#[cfg(any(target_family = "wasm", feature = "bindings"))]
pub use {bindings::Bindings, worker};

/// Makes this crate, a `cdylib`, a Worker. It names other crates of tools as `toolrack::link!` does,
/// and may end in a builder of your own:
///
/// ```
/// toolrack_workers::main!(#[exclude] wiki; toolrack::Server::builder().base_path("/ai"));
/// # fn main() {}
/// ```
///
/// Natively it only links the tools, so that they can be tested with `cargo test`.
#[macro_export]
macro_rules! main {
    ($($(#[$treatment:meta])* $name:ident $(as $prefix:ident)?),* $(,)?) => {
        $crate::main!($($(#[$treatment])* $name $(as $prefix)?),*; $crate::__toolrack::Server::builder());
    };
    ($($(#[$treatment:meta])* $name:ident $(as $prefix:ident)?),* $(,)?; $builder:expr) => {
        $crate::__toolrack::link!($($(#[$treatment])* $name $(as $prefix)?),*);

        #[cfg(not(target_family = "wasm"))]
        const _: fn() -> $crate::__toolrack::Builder = || $builder;

        #[cfg(target_family = "wasm")]
        const _: () = {
            use $crate::worker::{js_sys, wasm_bindgen, web_sys};

            const __BUILDER: fn() -> $crate::__toolrack::Builder = || $builder;

            #[wasm_bindgen::prelude::wasm_bindgen(wasm_bindgen = wasm_bindgen, start, private)]
            pub fn __start() {
                $crate::__start(__BUILDER);
            }

            #[wasm_bindgen::prelude::wasm_bindgen(wasm_bindgen = wasm_bindgen, js_name = fetch)]
            pub fn __fetch(
                request: web_sys::Request,
                env: $crate::worker::Env,
                context: $crate::worker::worker_sys::Context,
            ) -> js_sys::Promise {
                $crate::__fetch(request, env, context, __BUILDER)
            }
        };
    };
}

#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub use host::{fetch as __fetch, start as __start};
// The user's `Cargo.toml` may give it another name.
#[doc(hidden)]
pub use toolrack as __toolrack;
