//! Reddit's data API, as an app without a user.

mod link;
mod post;
mod token;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use reqwest::{
    Client, RequestBuilder, StatusCode,
    header::{HeaderValue, USER_AGENT},
};
use toolrack::{
    Secret, StartError,
    platform::{Instant, sleep_until},
};
use url::Url;

pub use link::Link;
pub use post::{Comment, Post};
use token::Tokens;

use super::{
    Http,
    http::Reply,
    service::{LONGEST_WAIT, Profile, Service},
};
use crate::{
    failure::{Code, Failure},
    settings::{BaseUrl, Settings},
};

/// The most comments that Reddit sends with a post.
pub const MAX_COMMENTS: usize = 500;
const CONCURRENCY: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HOPS: usize = 5;
const PROFILE: Profile = Profile {
    name: "Reddit",
    variables: "REDDIT_CLIENT_ID, REDDIT_CLIENT_SECRET",
    billed: false,
};

#[derive(Clone)]
pub struct Reddit {
    service: Service,
    site: BaseUrl,
    api: BaseUrl,
    user_agent: HeaderValue,
    tokens: Arc<Tokens>,
    /// When the next window opens, once Reddit has said that this one is spent.
    resume_at: Arc<Mutex<Instant>>,
}

impl Reddit {
    pub fn new(http: &Arc<Http>, settings: &Settings) -> Result<Option<Self>, StartError> {
        let (Some(id), Some(secret)) = (&settings.reddit_client_id, &settings.reddit_client_secret)
        else {
            return Ok(None);
        };
        let user_agent = HeaderValue::from_str(&settings.reddit_user_agent)
            .map_err(|_| StartError::new("REDDIT_USER_AGENT must be one line of text"))?;
        // The variable's name invites the token's whole address.
        let site = settings
            .reddit_auth_url
            .trim_end_matches("/api/v1/access_token");
        let site = BaseUrl::parse("REDDIT_AUTH_URL", site)?;
        Ok(Some(Self {
            service: Service::new(PROFILE, http, CONCURRENCY),
            tokens: Arc::new(Tokens::new(
                site.join(["api", "v1", "access_token"]),
                id.clone(),
                secret.clone(),
            )),
            site,
            api: BaseUrl::parse("REDDIT_API_URL", &settings.reddit_api_url)?,
            user_agent,
            resume_at: Mutex::new(Instant::now()).into(),
        }))
    }

    /// The post, with up to `comments` of its best comments.
    pub async fn post(&self, link: &Link, comments: usize) -> Result<Post, Failure> {
        let mut link = link.clone();
        for _ in 0..=MAX_HOPS {
            if link.is_share() {
                let share = &link;
                link = self.service.with_retries(|| self.follow(share)).await?;
                continue;
            }
            let mut url = self.api.join(link.path());
            url.query_pairs_mut()
                .append_pair("sort", "top")
                // 0 is not documented to mean none.
                .append_pair("limit", &comments.max(1).to_string())
                .append_pair("depth", "10")
                .append_pair("raw_json", "1");
            let post = self.service.with_retries(|| self.read_post(&url)).await;
            return post.map_err(with_way_out);
        }
        Err(unresolved("redirects too many times"))
    }

    async fn read_post(&self, url: &Url) -> Result<Post, Failure> {
        let token = self.tokens.current(&self.service, &self.user_agent).await?;
        let mut reply = self.get_data(url, &token).await?;
        if reply.status == StatusCode::UNAUTHORIZED {
            self.tokens.discard(&token).await;
            let token = self.tokens.current(&self.service, &self.user_agent).await?;
            reply = self.get_data(url, &token).await?;
        }
        Post::read(&self.service.json(&reply)?)
            .ok_or_else(|| self.service.unreadable("holds no post"))
    }

    /// One request to the data API, within its rate limit.
    async fn get_data(&self, url: &Url, token: &Secret) -> Result<Reply, Failure> {
        let resume_at = || {
            self.resume_at
                .lock()
                .expect("no code panics under this lock")
        };
        let resume = *resume_at();
        let wait = resume.saturating_duration_since(Instant::now());
        if wait > LONGEST_WAIT {
            let message = format!(
                "Reddit's rate limit is spent for another {} s.",
                wait.as_secs()
            );
            return Err(Failure::new(Code::RateLimited, message));
        }
        sleep_until(resume).await;

        let reply = self
            .service
            .call(|client| self.get(client, url).bearer_auth(token.expose()))
            .await?;
        let remaining = reply
            .header("x-ratelimit-remaining")
            .and_then(|count| count.parse::<f64>().ok());
        if remaining.is_some_and(|remaining| remaining < 1.0)
            && let Some(reset) = reply.seconds("x-ratelimit-reset")
        {
            *resume_at() = Instant::now() + reset;
        }
        Ok(reply)
    }

    /// One hop of a share link. The request is rebuilt from the link's checked parts and goes to
    /// the configured site, so neither a caller nor a redirect chooses the host.
    async fn follow(&self, share: &Link) -> Result<Link, Failure> {
        let url = self.site.join(share.path());
        let reply = self.service.send(|client| self.get(client, &url), 0).await;
        let reply = reply.map_err(|broken| self.service.unanswered(&broken))?;
        let status = reply.status.as_u16();
        match reply.header("location") {
            Some(target) if reply.status.is_redirection() => {
                Link::parse(target).map_err(|_| unresolved("does not lead to a Reddit post"))
            }
            _ if Code::of_status(status.into()).is_transient() => Err(self.service.refused(&reply)),
            _ => Err(unresolved(&format!(
                "got the answer {status} instead of a redirect"
            ))),
        }
    }

    fn get(&self, client: &Client, url: &Url) -> RequestBuilder {
        client
            .get(url.clone())
            .header(USER_AGENT, &self.user_agent)
            .timeout(TIMEOUT)
    }
}

fn with_way_out(mut failure: Failure) -> Failure {
    if failure.code.is_account() || failure.code == Code::Forbidden {
        failure.message.push_str(
            " If Reddit has closed its API to this app, search_reddit still finds posts, through Google.",
        );
    }
    failure
}

fn unresolved(problem: &str) -> Failure {
    let message = format!(
        "The share link {problem}. Give the post's full URL, the one with /comments/ in it."
    );
    Failure::new(Code::InvalidInput, message)
}
