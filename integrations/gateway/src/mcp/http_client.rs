//! An HTTP client for rmcp that redacts its own errors. rmcp logs them, and they name the URL or
//! quote the server, either of which may hold a secret.

use std::{collections::HashMap, sync::Arc};

use futures_util::stream::BoxStream;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    model::ClientJsonRpcMessage,
    transport::streamable_http_client::{
        SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
    },
};
use sse_stream::Sse;
use toolrack::Redactor;

use crate::text::shortened;

type Headers = HashMap<HeaderName, HeaderValue>;
type Error = StreamableHttpError<reqwest::Error>;

/// Delegates to rmcp's implementation for reqwest, which limits a response to 16 MiB.
#[derive(Clone)]
pub(super) struct RedactingHttpClient(pub reqwest::Client, pub Redactor);

impl RedactingHttpClient {
    fn redact(&self, error: Error) -> Error {
        match error {
            Error::Client(error) => Error::Client(error.without_url()),
            Error::UnexpectedServerResponse(text) => {
                let text = self.1.redact(text.into_owned());
                Error::UnexpectedServerResponse(shortened(&text, 500).into())
            }
            other => other,
        }
    }
}

impl StreamableHttpClient for RedactingHttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let response = self.0.post_message(uri, message, session, token, headers);
        response.await.map_err(|error| self.redact(error))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let response = self.0.delete_session(uri, session, token, headers);
        response.await.map_err(|error| self.redact(error))
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, Error> {
        let response = self.0.get_stream(uri, session, last_event, token, headers);
        response.await.map_err(|error| self.redact(error))
    }
}
