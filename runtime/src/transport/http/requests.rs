//! Whether a connection is between requests, which hyper does not say.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use axum::body::Body;
use bytes::Bytes;
use http_body::{Frame, SizeHint};

/// The requests of one connection.
#[derive(Default)]
pub(super) struct Requests {
    has_begun: Arc<AtomicBool>,
}

/// A request is open from the end of its headers to the end of its reply.
pub(super) struct Open {
    _requests: Arc<AtomicBool>,
}

/// The body of a reply, which keeps its request open.
pub(super) struct ReplyBody {
    body: Body,
    _request: Open,
}

impl Requests {
    pub fn open(&self) -> Open {
        self.has_begun.store(true, Relaxed);
        Open {
            _requests: self.has_begun.clone(),
        }
    }

    pub fn is_one_open(&self) -> bool {
        Arc::strong_count(&self.has_begun) > 1
    }

    /// Since this was last asked.
    pub fn has_one_begun(&self) -> bool {
        let has_begun = self.has_begun.load(Relaxed);
        self.has_begun.store(false, Relaxed);
        has_begun
    }
}

impl Open {
    pub fn until_the_end_of(self, body: Body) -> ReplyBody {
        ReplyBody {
            body,
            _request: self,
        }
    }
}

impl http_body::Body for ReplyBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
