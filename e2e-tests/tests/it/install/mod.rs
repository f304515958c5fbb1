//! `install`, `uninstall`, `bundle` and `server-json`. The real clients, the bundle library and the
//! registry's schema are in `.ci/checks/installing`.

mod dev;
mod entries;
mod files;
mod home;
mod shipping;
