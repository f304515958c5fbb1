//! The methods `events/*`.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{
    Map, Value, json,
    value::{RawValue, to_raw_value},
};
use toolrack_core::{
    Extension, Primitive,
    extension::{ClientRequest, Function, NotificationSender, ServerHandle},
    platform::Instant,
    util::excerpt,
};

use super::{
    error::EventError,
    feed::Feed,
    follower::Follower,
    format::{Cursor, Occurrence},
    log::Start,
    stream::EventStream,
    subscriber::{Subscriber, Verdict},
    webhooks::{WebhookRequest, Webhooks},
};

const DEFAULT_POLL_EVENTS: u64 = 100;
const MAX_POLL_EVENTS: u64 = 1000;
const MAX_POLL_BYTES: usize = 512 * 1024;
const NEXT_POLL: Duration = Duration::from_secs(2);
const MIN_HEARTBEAT: Duration = Duration::from_secs(1);
const MAX_HEARTBEAT: Duration = Duration::from_secs(30);
/// The first revision that the extension is specified for. Earlier clients follow its draft.
const FIRST_REVISION: &str = "2026-07-28";

pub(super) struct Methods {
    pub server: ServerHandle,
    pub feed: Arc<Feed>,
    /// Or why the server has none.
    pub webhooks: Result<Arc<Webhooks>, &'static str>,
}

/// The params of all methods but `events/list`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    name: String,
    arguments: Option<Map<String, Value>>,
    cursor: Option<String>,
    max_age_ms: Option<f64>,
    max_events: Option<f64>,
    heartbeat_ms: Option<f64>,
    ttl_ms: Option<f64>,
    delivery: Option<Delivery>,
}

#[derive(Deserialize)]
struct Delivery {
    mode: Option<String>,
    url: String,
    secret: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PollResult<'a> {
    events: Vec<Occurrence<'a>>,
    cursor: Cursor,
    truncated: bool,
    has_more: bool,
    next_poll_ms: u128,
}

type Reply = Result<Box<RawValue>, EventError>;

impl Methods {
    pub fn add_to(self, mut extension: Extension) -> Extension {
        let methods = Arc::new(self);
        for name in [
            "events/list",
            "events/poll",
            "events/subscribe",
            "events/unsubscribe",
        ] {
            let methods = methods.clone();
            let name_param = (name != "events/list").then_some("name");
            extension = extension.bare_method(name, name_param, move |request, params| {
                let methods = methods.clone();
                async move {
                    let reply = match name {
                        "events/list" => methods.list(&request, &params),
                        "events/poll" => methods.poll(&request, params).await,
                        "events/subscribe" => methods.subscribe(&request, params).await,
                        _ => methods.unsubscribe(&request, params).await,
                    };
                    reply.map_err(|error| error.into_rpc(is_draft(&request)))
                }
            });
        }
        extension.stream_method(
            "events/stream",
            Some("name"),
            move |request, params, sender| {
                let methods = methods.clone();
                async move {
                    let ended = methods.stream(&request, params, sender).await;
                    ended.map_err(|error| error.into_rpc(is_draft(&request)))
                }
            },
        )
    }

    fn list(&self, request: &ClientRequest, params: &Map<String, Value>) -> Reply {
        if params
            .get("cursor")
            .is_some_and(|it| !it.is_null() && it != "")
        {
            return Err(EventError::invalid(
                "Unknown cursor: this list comes in one page.",
            ));
        }
        let mut delivery = vec!["poll", "push"];
        if self.webhooks.is_ok() && !request.caller().is_anonymous() {
            delivery.push("webhook");
        }
        let endpoint = self.server.endpoint(request.endpoint_domain());
        let events = endpoint.iter().flat_map(|it| it.all(Primitive::Event));
        let events = events.filter(|it| it.is_enabled() && it.allows(request.caller()));
        let items = events.map(|event| {
            let mut item = json!({
                "name": event.name(),
                "description": event.description(),
                "delivery": delivery,
                "inputSchema": event.input_schema(),
                "payloadSchema": event.output_schema(),
            });
            if let Some(meta) = event.meta() {
                item["_meta"] = meta.clone();
            }
            item
        });
        reply(&json!({ "events": items.collect::<Value>() }))
    }

    fn find(&self, request: &ClientRequest, name: &str) -> Result<Arc<Function>, EventError> {
        let endpoint = self.server.endpoint(request.endpoint_domain());
        let event = endpoint.and_then(|it| it.find(Primitive::Event, name).cloned());
        let unknown =
            || EventError::NotFound("event", format!("Unknown event `{}`.", excerpt(name)));
        event.ok_or_else(unknown)
    }

    fn subscriber(
        &self,
        request: &ClientRequest,
        params: &mut Params,
    ) -> Result<Subscriber, EventError> {
        let event = self.find(request, &params.name)?;
        Subscriber::new(&event, request.caller().clone(), params.take_arguments())
    }

    async fn poll(&self, request: &ClientRequest, params: Map<String, Value>) -> Reply {
        let mut params = Params::parse(params)?;
        let subscriber = self.subscriber(request, &mut params)?;
        let max_events = params
            .max_events
            .map_or(DEFAULT_POLL_EVENTS, |it| it as u64);
        let max_events = max_events.clamp(1, MAX_POLL_EVENTS) as usize;
        let topics = subscriber.topics();
        let read = self
            .feed
            .log
            .read(&topics, params.start()?, max_events, MAX_POLL_BYTES);
        let batch = read.await?;
        let mut result = PollResult {
            events: Vec::new(),
            cursor: batch.end,
            truncated: batch.is_truncated,
            has_more: batch.complete_at.is_none(),
            next_poll_ms: NEXT_POLL.as_millis(),
        };
        for entry in &batch.entries {
            match subscriber.judge(entry) {
                Verdict::Deliver => result.events.push(entry.occurrence(&params.name, None)),
                Verdict::Skip => {}
                Verdict::Lost => result.truncated = true,
            }
        }
        reply(&result)
    }

    async fn stream(
        &self,
        request: &ClientRequest,
        params: Map<String, Value>,
        sender: NotificationSender,
    ) -> Result<(), EventError> {
        let mut params = Params::parse(params)?;
        let subscriber = self.subscriber(request, &mut params)?;
        let heartbeat = params.heartbeat_ms.map_or(MAX_HEARTBEAT, millis);
        let mut follower = Follower::new(&self.feed, subscriber.topics(), params.start()?);
        let first = follower.next().await?;
        let mut stream = EventStream {
            server: &self.server,
            request,
            subscriber,
            sender,
            heartbeat: heartbeat.clamp(MIN_HEARTBEAT, MAX_HEARTBEAT),
            cursor: first.start,
            sent_at: Instant::now(),
            authenticated_at: Instant::now(),
        };
        stream.run(first, follower, is_draft(request)).await;
        Ok(())
    }

    async fn subscribe(&self, request: &ClientRequest, params: Map<String, Value>) -> Reply {
        let wants_no_expiry = params.get("ttlMs").is_some_and(Value::is_null);
        let mut params = Params::parse(params)?;
        let subscriber = self.subscriber(request, &mut params)?;
        let webhooks = self
            .webhooks
            .as_ref()
            .map_err(|why| EventError::NoWebhooks(why))?;
        let start = params.start()?;
        let (url, secret) = match params.delivery {
            Some(Delivery {
                mode: Some(mode),
                url,
                secret: Some(secret),
            }) if mode == "webhook" => (url, secret),
            _ => {
                let why = r#"`delivery` needs "mode": "webhook", a `url` and a `secret`."#;
                return Err(EventError::invalid(why));
            }
        };
        let ttl = params.ttl_ms.map(millis);
        let wanted = WebhookRequest {
            subscriber,
            url,
            secret,
            start,
            ttl: ttl.or(wants_no_expiry.then_some(Duration::MAX)),
        };
        reply(&webhooks.subscribe(wanted).await?)
    }

    async fn unsubscribe(&self, request: &ClientRequest, params: Map<String, Value>) -> Reply {
        let mut params = Params::parse(params)?;
        let event = self.find(request, &params.name)?;
        let caller = request.caller().clone();
        // Somebody who has lost a scope can still end what is theirs.
        let subscriber = Subscriber::without_access_check(&event, caller, params.take_arguments())?;
        let webhooks = self
            .webhooks
            .as_ref()
            .map_err(|why| EventError::NoWebhooks(why))?;
        let delivery = params.delivery;
        let delivery = delivery.ok_or_else(|| EventError::invalid("`delivery` needs a `url`."))?;
        // The draft, in which `delivery` has a `mode` here too, makes this method idempotent.
        if !webhooks.unsubscribe(&subscriber, &delivery.url).await? && delivery.mode.is_none() {
            let message = "There is no such subscription.".to_owned();
            return Err(EventError::NotFound("subscription", message));
        }
        reply(&Map::new())
    }
}

impl Params {
    fn parse(params: Map<String, Value>) -> Result<Self, EventError> {
        // serde's message may quote a value, and a misplaced secret must not come back in an error.
        let is_about_delivery = params.get("delivery").is_some_and(Value::is_string);
        serde_json::from_value(params.into()).map_err(|error| {
            if is_about_delivery {
                return EventError::invalid("`delivery` must be an object.");
            }
            EventError::invalid(format!("Invalid params: {}", excerpt(&error.to_string())))
        })
    }

    fn take_arguments(&mut self) -> Value {
        self.arguments.take().unwrap_or_default().into()
    }

    fn start(&self) -> Result<Start, EventError> {
        let unknown = || {
            EventError::invalid(
                "The cursor is not one of this server's. Leave it out to start now.",
            )
        };
        let cursor = self
            .cursor
            .as_deref()
            .map(|it| Cursor::parse(it).ok_or_else(unknown));
        Ok(Start {
            cursor: cursor.transpose()?,
            max_age: self.max_age_ms.map(millis),
        })
    }
}

fn is_draft(request: &ClientRequest) -> bool {
    request.protocol_version() < FIRST_REVISION
}

/// A negative number counts as zero.
fn millis(number: f64) -> Duration {
    Duration::from_millis(number as u64)
}

fn reply(result: &impl Serialize) -> Reply {
    Ok(to_raw_value(result).expect("a result is JSON"))
}
