//! Keeps a write of the console from running twice.
//!
//! When a kept-alive connection drops before the reply, browsers send the request again, even a
//! POST, and a page can neither prevent that nor see it. So the page gives each write an id.

use std::{collections::VecDeque, sync::Mutex};

use http::{HeaderMap, HeaderName};
use toolrack_core::{extension::RpcError, util::lock};

/// A random number of 128 bits in hexadecimal, so one caller cannot use up another's.
static WRITE_ID: HeaderName = HeaderName::from_static("toolrack-write-id");

const MAX_WRITE_IDS: usize = 4096;

static RECENT: Mutex<VecDeque<u128>> = Mutex::new(VecDeque::new());

/// Refuses a request whose id this process has seen lately.
pub(in crate::transport::http) fn refuse_repeat(headers: &HeaderMap) -> Option<RpcError> {
    let id = u128::from_str_radix(headers.get(&WRITE_ID)?.to_str().ok()?, 16).ok()?;
    let mut recent = lock(&RECENT);
    if recent.contains(&id) {
        let why = "This request came before and may have run, so it was not run again.";
        return Some(RpcError::with_http_status(409, why));
    }
    if recent.len() == MAX_WRITE_IDS {
        recent.pop_front();
    }
    recent.push_back(id);
    None
}
