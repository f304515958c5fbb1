//! The server as an OAuth client: of the identity provider, and of each account's service.

use std::{borrow::Cow, io, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use http::{StatusCode, header};
use oauth2::{
    AsyncHttpClient, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointNotSet, EndpointSet, ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope, StandardRevocableToken,
    StandardTokenResponse, TokenResponse, TokenUrl,
    basic::{
        BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
        BasicTokenType,
    },
};
use reqwest::{RequestBuilder, Response, redirect::Policy};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use toolrack_core::{
    Secret,
    util::{decode, excerpt},
};
use url::Url;

use super::{config::Account, failure::Failure};
use crate::{cipher::random_text, oauth::is_secure};

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);
pub(super) const MAX_RESPONSE_BYTES: usize = 512 * 1024;
/// The errors that mean that a code or a refresh token is dead. The last two are GitHub's.
const DEAD_GRANT_ERRORS: [&str; 4] = [
    "invalid_grant",
    "interaction_required",
    "bad_verification_code",
    "bad_refresh_token",
];
pub(super) const TOKEN_REFUSED: Failure =
    Failure::Refused("The provider no longer accepts this sign-in. Sign in again.");

#[derive(Debug, Serialize, Deserialize)]
struct IdToken {
    id_token: Option<String>,
}

impl ExtraTokenFields for IdToken {}

type Answer = StandardTokenResponse<IdToken, BasicTokenType>;
type TokenError = RequestTokenError<io::Error, BasicErrorResponse>;
type Client<Endpoint> = oauth2::Client<
    BasicErrorResponse,
    Answer,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    Endpoint,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    Endpoint,
>;

/// What a token endpoint has given.
pub(super) struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub id_token: Option<String>,
    pub expires_in: Option<Duration>,
}

pub(super) struct Upstream {
    /// Tells this service and app from any other that has had the same name, whose tokens it must not get.
    pub identity: String,
    pub scopes: Vec<String>,
    parameters: Vec<(String, String)>,
    client: Client<EndpointSet>,
    http: Http,
}

impl Upstream {
    pub fn new(account: &Account, http: Http) -> Result<Self, &'static str> {
        let parse = |text| {
            let url = Url::parse(text).ok().filter(is_secure);
            url.ok_or("its endpoints must be https:// addresses (http:// only on loopback)")
        };
        let (id, secret) = (account.client.as_ref()).ok_or("it needs .client(id, secret)")?;
        let auth_type = if account.has_secret_in_body {
            AuthType::RequestBody
        } else {
            AuthType::BasicAuth
        };
        let token_url = parse(&account.token_url)?;
        let identity = format!("{} {id}", token_url.origin().ascii_serialization());
        let client = Client::<EndpointNotSet>::new(ClientId::new(id.clone()))
            .set_client_secret(ClientSecret::new(secret.expose().to_owned()))
            .set_auth_type(auth_type)
            .set_auth_uri(AuthUrl::from_url(parse(&account.authorization_url)?))
            .set_token_uri(TokenUrl::from_url(token_url));
        Ok(Self {
            identity,
            scopes: account.scopes.clone(),
            parameters: account.parameters.clone(),
            client,
            http,
        })
    }

    pub fn host(&self) -> &str {
        self.client.auth_uri().url().authority()
    }

    pub fn authorization_url(
        &self,
        callback: &Url,
        state: &str,
        verifier: &str,
        nonce: Option<&str>,
    ) -> Url {
        let verifier = PkceCodeVerifier::new(verifier.to_owned());
        let mut request = (self.client)
            .authorize_url(|| CsrfToken::new(state.to_owned()))
            .add_scopes(self.scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier))
            .set_redirect_uri(Cow::Owned(RedirectUrl::from_url(callback.clone())));
        let parameters = self.parameters.iter().map(|(name, it)| (&**name, &**it));
        for (name, value) in parameters.chain(nonce.map(|nonce| ("nonce", nonce))) {
            request = request.add_extra_param(name, value);
        }
        request.url().0
    }

    pub async fn redeem(
        &self,
        code: &str,
        callback: &Url,
        verifier: &str,
    ) -> Result<Tokens, Failure> {
        self.tokens_in(self.send_code(code, callback, verifier).await)
    }

    /// Sends the provider a made-up code, which shows whether it knows the app.
    pub async fn check(&self, callback: &Url) -> Result<(), Failure> {
        let made_up = random_text::<32>();
        let answer = self.send_code(&made_up, callback, &made_up).await;
        let advice = match answer {
            Err(RequestTokenError::ServerResponse(_)) => {
                "Check MCP_SIGN_IN_CLIENT_ID and MCP_SIGN_IN_CLIENT_SECRET"
            }
            _ => "Check that the provider is up, and that this machine reaches it at that address",
        };
        match self.tokens_in(answer) {
            Ok(_) | Err(Failure::Refused(_)) => Ok(()),
            Err(Failure::Unavailable(why)) => {
                Err(Failure::Unavailable(format!("{why}. {advice}.")))
            }
        }
    }

    async fn send_code(
        &self,
        code: &str,
        callback: &Url,
        verifier: &str,
    ) -> Result<Answer, TokenError> {
        let request = (self.client)
            .exchange_code(AuthorizationCode::new(code.to_owned()))
            .set_pkce_verifier(PkceCodeVerifier::new(verifier.to_owned()))
            .set_redirect_uri(Cow::Owned(RedirectUrl::from_url(callback.clone())));
        request.request_async(&self.http).await
    }

    pub async fn refresh(&self, token: &str) -> Result<Tokens, Failure> {
        let token = RefreshToken::new(token.to_owned());
        let request = self.client.exchange_refresh_token(&token);
        self.tokens_in(request.request_async(&self.http).await)
    }

    /// An error names only its code, because a description or a body may quote a secret.
    fn tokens_in(&self, answer: Result<Answer, TokenError>) -> Result<Tokens, Failure> {
        let why = match answer {
            Ok(answer) => {
                return Ok(Tokens {
                    access_token: answer.access_token().secret().clone(),
                    refresh_token: answer.refresh_token().map(|it| it.secret().clone()),
                    id_token: answer.extra_fields().id_token.clone(),
                    expires_in: answer.expires_in().filter(|it| !it.is_zero()),
                });
            }
            Err(RequestTokenError::ServerResponse(error)) => match error.error().as_ref() {
                code if DEAD_GRANT_ERRORS.contains(&code) => return Err(TOKEN_REFUSED),
                code => format!("it answered {:?}", excerpt(code)),
            },
            Err(RequestTokenError::Request(error)) => error.to_string(),
            Err(RequestTokenError::Parse(..)) => "its answer is not an OAuth response".to_owned(),
            Err(RequestTokenError::Other(why)) => why,
        };
        let url = self.client.token_uri().as_str();
        Err(Failure::Unavailable(format!("{url} failed: {why}")))
    }
}

/// The HTTP client for addresses that the operator chose.
#[derive(Clone)]
pub(super) struct Http(reqwest::Client);

impl Http {
    /// A client for the service at `url`. Plain HTTP is allowed only on loopback, so it takes no proxy.
    pub fn for_service(url: &str) -> Result<Self, String> {
        let client = reqwest::Client::builder()
            .user_agent(concat!("toolrack/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            // Other crates may turn on HTTP/2, where one dead connection would fail every request.
            .http1_only()
            .timeout(REQUEST_TIMEOUT);
        let client = if url.starts_with("http:") {
            client.no_proxy()
        } else {
            client.https_only(true)
        };
        let client = client.build().map_err(|it| Failure::from(it).into_text());
        client.map(Self)
    }

    pub fn get(&self, url: &str, token: Option<&Secret>) -> RequestBuilder {
        let request = self.0.get(url).header(header::ACCEPT, "application/json");
        match token {
            Some(token) => request.bearer_auth(token.expose()),
            None => request,
        }
    }

    async fn post_to_token_endpoint(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let response = self.0.execute(request.try_into()?).await?;
        let status = response.status();
        let body = read_body(response, MAX_RESPONSE_BYTES).await?;
        // GitHub reports its errors with the status 200.
        let is_error = decode::<Value>(&body).is_ok_and(|json| json["error"].is_string());
        let mut response = HttpResponse::new(body);
        *response.status_mut() = if is_error {
            StatusCode::BAD_REQUEST
        } else {
            status
        };
        Ok(response)
    }
}

impl<'a> AsyncHttpClient<'a> for Http {
    type Error = io::Error;
    type Future = BoxFuture<'a, io::Result<HttpResponse>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        let response = self.post_to_token_endpoint(request);
        let to_error = |failure: Failure| io::Error::other(failure.into_text());
        response.map(move |it| it.map_err(to_error)).boxed()
    }
}

/// The JSON in a successful response. A 401 means that the person's token is dead.
pub(super) async fn read_json<T: DeserializeOwned>(response: Response) -> Result<T, Failure> {
    let url = response.url().clone();
    match response.status() {
        StatusCode::OK => {}
        StatusCode::UNAUTHORIZED => return Err(TOKEN_REFUSED),
        status => return Err(Failure::Unavailable(format!("{url} answered {status}"))),
    }
    let body = read_body(response, MAX_RESPONSE_BYTES).await?;
    decode(&body).map_err(|_| Failure::Unavailable(format!("{url} gave an unexpected answer")))
}

pub(super) async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            let why = format!("{} is larger than {limit} bytes", response.url());
            return Err(Failure::Unavailable(why));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
