//! Runs the scaffolder as a user would.

mod building;
mod dev;
mod editing;
mod folder;
mod refusals;
