//! The deployable Worker: every domain but the workbench, which needs a database.

#![cfg(target_family = "wasm")]

toolrack_workers::main!(toolrack_basics, toolrack_screener, toolrack_search);
