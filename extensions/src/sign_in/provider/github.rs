//! GitHub, which has no ID token, so its API says who somebody is.

use http::{StatusCode, header};
use serde::Deserialize;
use serde_json::Value;
use toolrack_core::{Secret, extension::Claims};
use url::Url;

use crate::sign_in::{
    config::Profile,
    failure::Failure,
    rules::Condition,
    upstream::{Http, MAX_RESPONSE_BYTES, read_body, read_json},
};

pub(super) struct GitHub {
    pub issuer: String,
    api: String,
    http: Http,
}

#[derive(Deserialize)]
struct Email {
    email: String,
    verified: bool,
}

impl GitHub {
    pub fn new(origin: &str, http: Http) -> Self {
        let api = match origin.strip_prefix("https://") {
            Some(host) if host == "github.com" || host.ends_with(".ghe.com") => {
                format!("https://api.{host}")
            }
            _ => format!("{origin}/api/v3"),
        };
        Self {
            issuer: format!("{origin}/login/oauth"),
            api,
            http,
        }
    }

    /// Why a rule cannot be checked here, if it cannot.
    pub fn objection_to(condition: &Condition) -> Option<&'static str> {
        let is_name = |name: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
            !name.is_empty() && name.chars().all(is_allowed)
        };
        let is_team = |(org, team)| is_name(org) && is_name(team);
        match condition {
            Condition::User(id) if id.parse::<u64>().is_err() => Some(
                "user: takes GitHub's numeric id, since a login can pass to somebody else. It is the `id` at api.github.com/users/LOGIN",
            ),
            Condition::Org(name) if !is_name(name) => Some("org: takes the name in its URL"),
            Condition::Group(name) if !name.split_once('/').is_some_and(is_team) => {
                Some("group: takes a team, as ORGANIZATION/TEAM")
            }
            _ => None,
        }
    }

    pub async fn profile(&self, token: Secret, needs_emails: bool) -> Result<Profile, Failure> {
        let get = |path| self.http.get(&format!("{}{path}", self.api), Some(&token));
        let claims: Claims = read_json(get("/user").send().await?).await?;
        let id = claims.get("id").and_then(Value::as_u64);
        let id = id.ok_or_else(|| Failure::Unavailable("GitHub's /user has no id".into()))?;
        // The address in `/user` is the one that the person chose to show, so it does not count.
        let mut emails: Vec<Email> = Vec::new();
        if needs_emails {
            emails = read_json(get("/user/emails?per_page=100").send().await?).await?;
        }
        let verified = emails.iter().filter(|email| email.verified);
        Ok(Profile {
            id: id.to_string(),
            emails: verified.map(|it| it.email.to_ascii_lowercase()).collect(),
            claims,
            access_token: token,
        })
    }

    pub async fn is_in_org(&self, profile: &Profile, org: &str) -> Result<bool, Failure> {
        (self.is_member(profile, &["user", "memberships", "orgs", org])).await
    }

    pub async fn is_in_team(&self, profile: &Profile, team: &str) -> Result<bool, Failure> {
        let (org, team) = team.split_once('/').unwrap_or_default();
        let login = profile.claims.text("login").unwrap_or_default();
        (self.is_member(
            profile,
            &["orgs", org, "teams", team, "memberships", &login],
        ))
        .await
    }

    async fn is_member(&self, profile: &Profile, path: &[&str]) -> Result<bool, Failure> {
        let mut url = Url::parse(&self.api).expect("the origin has been checked");
        let segments = url.path_segments_mut();
        segments.expect("it has a host").pop_if_empty().extend(path);
        let request = self.http.get(url.as_str(), Some(&profile.access_token));
        let response = request.send().await?;
        let headers = response.headers();
        // GitHub also answers 403 when it limits the rate, which must sign nobody out.
        let is_rate_limited = headers.contains_key(header::RETRY_AFTER)
            || (headers.get("x-ratelimit-remaining")).is_some_and(|left| left == "0");
        match response.status() {
            StatusCode::NOT_FOUND => Ok(false),
            StatusCode::FORBIDDEN if !is_rate_limited => {
                // A secondary rate limit may show only in the message.
                let body = read_body(response, MAX_RESPONSE_BYTES).await?;
                if String::from_utf8_lossy(&body).contains("rate limit") {
                    return Err(Failure::Unavailable("GitHub is limiting the rate".into()));
                }
                tracing::warn!(target: "toolrack", url = url.as_str(), "GitHub hides this membership; the organization may have to approve the app");
                Ok(false)
            }
            // An invitation that has not been accepted is a membership too, in the state `pending`.
            _ => Ok(read_json::<Value>(response).await?["state"] == "active"),
        }
    }
}
