//! `Upload` and `Download`. Every address that a test names is a server of its own, on loopback.
//! `.ci/checks/files` has what needs MinIO, a browser, a process to kill or the official clients.

mod arguments;
mod downloads;
mod fetching;
mod links;
mod local_files;
mod slow_senders;
mod startup;
mod storage;
mod support;
mod tools;
