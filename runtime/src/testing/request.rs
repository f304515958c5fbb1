use std::sync::Arc;

use http::{HeaderName, HeaderValue, Request, request::Parts};

/// The headers and extensions of a request that a test makes up. With neither, there is no request,
/// as on stdio.
#[derive(Clone, Default)]
pub(super) struct TestRequest(pub Option<Arc<Parts>>);

impl TestRequest {
    #[track_caller]
    pub fn set_header(&mut self, name: &str, value: &str) {
        let name = HeaderName::try_from(name).expect("a valid header name");
        let value = HeaderValue::try_from(value).expect("a valid header value");
        self.parts().headers.insert(name, value);
    }

    pub fn set_extension<T: Clone + Send + Sync + 'static>(&mut self, value: T) {
        self.parts().extensions.insert(value);
    }

    fn parts(&mut self) -> &mut Parts {
        let empty = || Arc::new(Request::new(()).into_parts().0);
        Arc::make_mut(self.0.get_or_insert_with(empty))
    }
}
