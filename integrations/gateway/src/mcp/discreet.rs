//! rmcp logs the errors of its HTTP client. Those name the URL or quote the server, and either may
//! hold a secret.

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

/// These three methods of reqwest's client apply rmcp's usual limits of 16 MiB.
#[derive(Clone)]
pub(super) struct Discreet(pub reqwest::Client, pub Redactor);

impl Discreet {
    fn hush(&self, error: Error) -> Error {
        match error {
            Error::Client(error) => Error::Client(error.without_url()),
            Error::UnexpectedServerResponse(said) => {
                let said = self.1.redact(said.into_owned());
                Error::UnexpectedServerResponse(shortened(&said, 500).into())
            }
            other => other,
        }
    }
}

impl StreamableHttpClient for Discreet {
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
        response.await.map_err(|error| self.hush(error))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let response = self.0.delete_session(uri, session, token, headers);
        response.await.map_err(|error| self.hush(error))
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
        response.await.map_err(|error| self.hush(error))
    }
}
