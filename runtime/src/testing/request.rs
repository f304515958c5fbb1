//! The headers and extensions of a request that a test makes up. With neither, there is no request,
//! as on stdio.

use std::sync::Arc;

use http::{HeaderName, HeaderValue, Request, request::Parts};

#[track_caller]
pub(super) fn set_header(request: &mut Option<Arc<Parts>>, name: &str, value: &str) {
    let name = HeaderName::try_from(name).expect("a valid header name");
    let value = HeaderValue::try_from(value).expect("a valid header value");
    parts_mut(request).headers.insert(name, value);
}

/// The request's parts, which are made if there are none yet.
pub(super) fn parts_mut(request: &mut Option<Arc<Parts>>) -> &mut Parts {
    let empty = || Arc::new(Request::new(()).into_parts().0);
    Arc::make_mut(request.get_or_insert_with(empty))
}
