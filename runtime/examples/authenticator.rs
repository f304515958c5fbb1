//! An authenticator with a scheme and a challenge of its own: `Authorization: Badge <code>`.
//! Run it with `BADGE_CODE=$(openssl rand -hex 32) cargo run --example authenticator`.

use std::{collections::HashMap, env, process::ExitCode};

use toolrack::extension::{AuthError, Authenticator, Challenge, Denial};
use toolrack::{Server, http::request::Parts, prelude::*};

/// Tells you about yourself.
#[mcp_domain]
struct Office;

/// Says who you are.
#[mcp_tool(domain = Office, read_only)]
async fn show_badge(caller: &Caller) -> String {
    caller.id().unwrap_or_default().to_owned()
}

/// The name of each badge's holder, by its code.
struct Badges(HashMap<String, &'static str>);

impl Authenticator for Badges {
    async fn authenticate(&self, request: &Parts) -> Result<Caller, AuthError> {
        let header = request.headers.get("authorization");
        let code = header.and_then(|value| value.to_str().ok()?.strip_prefix("Badge "));
        match self.0.get(code.ok_or(AuthError::Missing)?) {
            Some(holder) => Ok(Caller::authenticated("badge", holder)),
            None => Err(AuthError::Invalid("No badge has this code.")),
        }
    }

    fn challenge(&self, denial: &Denial<'_>) -> Option<Challenge> {
        Some(Challenge::new("Badge").with("problem", denial.reason))
    }
}

fn main() -> ExitCode {
    let code = env::var("BADGE_CODE").expect("BADGE_CODE holds Ada's code");
    let badges = Badges([(code, "ada")].into());
    Server::builder().authenticator(badges).run_main()
}

#[cfg(test)]
mod tests {
    use toolrack::tokio::{self, io::*, net::*};

    use super::*;

    async fn call_with(authorization: &str) -> String {
        let badges = Badges([("7-7-7".to_owned(), "ada")].into());
        let builder = Server::builder().without_environment();
        let server = builder.authenticator(badges).start().await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move { server.serve_http(listener).await });

        let body =
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"show_badge"}}"#;
        let request = format!(
            "POST /mcp HTTP/1.0\r\nAuthorization: {authorization}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        response
    }

    #[tokio::test]
    async fn a_known_badge_gets_in_and_any_other_is_challenged() {
        assert!(call_with("Badge 7-7-7").await.contains("badge:ada"));
        let refusal = call_with("Badge 1-2-3").await;
        assert!(refusal.contains(r#"Badge problem="No badge has this code.""#));
    }
}
