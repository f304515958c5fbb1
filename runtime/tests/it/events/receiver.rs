//! A receiver of webhooks on loopback, which checks each signature by itself.

use std::sync::{Arc, Mutex};

use aws_lc_rs::hmac;
use axum::{Router, body::Bytes, routing::post};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

pub const SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

pub struct Received {
    pub headers: HeaderMap,
    pub body: Value,
    bytes: Bytes,
    pub status: u16,
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub fn is_signed_with(&self, secret: &str) -> bool {
        let key = BASE64_STANDARD.decode(&secret["whsec_".len()..]).unwrap();
        let head = format!(
            "{}.{}.",
            self.header("webhook-id"),
            self.header("webhook-timestamp")
        );
        let key = hmac::Key::new(hmac::HMAC_SHA256, &key);
        let tag = hmac::sign(&key, &[head.as_bytes(), &self.bytes].concat());
        let expected = format!("v1,{}", BASE64_STANDARD.encode(tag));
        self.header("webhook-signature")
            .split(' ')
            .any(|it| it == expected)
    }
}

pub struct Receiver {
    pub origin: String,
    /// Gives the status for each body that is not a challenge. With `None` it never answers.
    answer: Arc<Mutex<Answer>>,
    received: mpsc::UnboundedReceiver<Received>,
}

type Answer = Box<dyn FnMut(&Value) -> Option<u16> + Send>;

impl Receiver {
    /// It answers challenges at `/hook`, and with a wrong value at `/deaf`.
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let answer = Arc::new(Mutex::new(Box::new(|_: &Value| Some(204_u16)) as Answer));
        let (sender, received) = mpsc::unbounded_channel();
        let decide = answer.clone();
        let hook = move |headers, bytes: Bytes| async move {
            let body: Value = serde_json::from_slice(&bytes).unwrap();
            if body["type"] == "verification" {
                return (
                    StatusCode::OK,
                    json!({ "challenge": body["challenge"] }).to_string(),
                );
            }
            let answered = decide.lock().unwrap()(&body);
            let status = answered.unwrap_or_default();
            let _ = sender.send(Received {
                headers,
                body,
                bytes,
                status,
            });
            if answered.is_none() {
                std::future::pending::<()>().await;
            }
            (StatusCode::from_u16(status).unwrap(), String::new())
        };
        let deaf = post(async || r#"{"challenge": "what the receiver keeps to itself"}"#);
        let app = Router::new()
            .route("/hook", post(hook))
            .route("/deaf", deaf);
        tokio::spawn(async { axum::serve(listener, app).await });
        Self {
            origin,
            answer,
            received,
        }
    }

    pub fn answer_with(&self, answer: impl FnMut(&Value) -> Option<u16> + Send + 'static) {
        *self.answer.lock().unwrap() = Box::new(answer);
    }

    pub fn url(&self) -> String {
        format!("{}/hook", self.origin)
    }

    /// The params of `events/subscribe`.
    pub fn subscription(&self, event: &str) -> Value {
        json!({ "name": event, "delivery": { "mode": "webhook", "url": self.url(), "secret": SECRET } })
    }

    /// The first attempt that is `wanted`. A slow machine may cause further attempts, so others are skipped.
    pub async fn until(&mut self, mut wanted: impl FnMut(&Received) -> bool) -> Received {
        loop {
            let next = timeout(super::PATIENCE, self.received.recv()).await;
            let next = next.expect("a webhook comes").unwrap();
            if wanted(&next) {
                return next;
            }
        }
    }

    /// The attempt in which the parcel with this id was acknowledged.
    pub async fn parcel(&mut self, id: u32) -> Received {
        self.until(|it| it.body["data"]["id"] == id && it.status == 204)
            .await
    }
}
