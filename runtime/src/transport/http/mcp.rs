//! `POST /mcp` and `POST /<domain>/mcp`.

use std::{mem::take, net::IpAddr, sync::Arc};

use axum::response::Response;
use http::{HeaderMap, StatusCode, header, request::Parts};

use super::{
    App, IncomingBody, body, mirror,
    response::{self, refusal},
    stream::{Answer, Delivery, hold},
};
use crate::{
    api::Caller,
    call::Lease,
    protocol::{Dispatched, Endpoint, Message, Packet, Peer, Reply, RpcError, Session, Verdict},
};

/// One POST, once its caller is known.
struct Post<'a> {
    app: &'a App,
    endpoint: &'a Endpoint,
    head: Arc<Parts>,
    caller: Caller,
    peer: Option<IpAddr>,
}

#[expect(
    clippy::large_enum_variant,
    reason = "a box would cost a call an allocation"
)]
enum Work {
    Nothing,
    Reply(Reply),
    Pending(Answer),
}

pub(super) async fn post(
    app: &App,
    endpoint: &Endpoint,
    head: Parts,
    body: impl IncomingBody,
    peer: Option<IpAddr>,
) -> Response {
    let config = &app.config;
    let caller = match config.auth.admit(&head, peer, endpoint).await {
        Ok(caller) => caller,
        Err(rejection) => return config.auth.refuse(rejection, endpoint),
    };
    // Browsers send other types across sites without a preflight.
    if !is_json(&head.headers) {
        return refusal(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Send Content-Type: application/json.",
        );
    }
    let post = Post {
        app,
        endpoint,
        head: Arc::new(head),
        caller,
        peer,
    };
    let streams = accepts_events(&post.head.headers);

    let mut lease = None;
    let limits = &app.protocol.limits;
    let work = match body::read(
        body,
        &post.head.headers,
        limits,
        config.body_timeout,
        &mut lease,
    )
    .await
    {
        Ok(bytes) => post.work(Packet::parse(&bytes, limits, &mut lease), streams),
        Err(error) => Work::Reply(error.reply(None)),
    };
    match work {
        Work::Nothing => response::accepted(),
        Work::Reply(reply) => post.respond(reply, None),
        Work::Pending(answer) => match answer.deliver(config.keep_alive, lease).await {
            Delivery::Whole(reply, lease) => post.respond(reply, lease),
            Delivery::Streamed(stream) => stream.into_response(streams),
        },
    }
}

impl Post<'_> {
    fn work(&self, packet: Packet<'_>, streams: bool) -> Work {
        match packet {
            Packet::One(message) => match self.dispatch(message, streams) {
                None => Work::Nothing,
                Some(Dispatched::Ready(reply)) => Work::Reply(reply),
                Some(Dispatched::Running(exchange)) => Work::Pending(Answer::one(exchange)),
            },
            Packet::Batch(messages) => self.batch(messages),
        }
    }

    fn batch(&self, messages: Vec<Message<'_>>) -> Work {
        if let Err(error) =
            mirror::revision(&self.head.headers).and_then(|revision| revision.allow_batch())
        {
            return Work::Reply(error.reply(None));
        }
        let mut items = Vec::new();
        for message in messages {
            match self.dispatch(message, false) {
                // Nothing has run yet, so the client can send the whole batch again.
                Some(Dispatched::Ready(reply))
                    if matches!(reply.verdict, Verdict::Denied { .. }) =>
                {
                    return Work::Reply(reply);
                }
                item => items.extend(item),
            }
        }
        if items.is_empty() {
            Work::Nothing
        } else {
            Work::Pending(Answer::batch(items))
        }
    }

    fn dispatch(&self, message: Message<'_>, streams: bool) -> Option<Dispatched> {
        let Self {
            app,
            endpoint,
            head,
            caller,
            peer,
        } = self;
        let request = match message {
            Message::Request(request) => request,
            Message::Notification { .. } => return None,
            Message::Invalid { id, error } => return Some(error.reply(id).into()),
            Message::Response { .. } => {
                let error = RpcError::invalid_request(
                    "This server sends no requests over HTTP, so it takes no responses.",
                );
                return Some(error.reply(None).into());
            }
        };
        let registry = &app.protocol.pipeline.registry;
        let admitted = app.config.rate.admit(caller, &head.headers, *peer);
        Some(
            match admitted
                .and_then(|()| mirror::check(&head.headers, &request, registry, endpoint, caller))
            {
                Ok(revision) => {
                    let session = &mut Session::new(revision);
                    app.protocol.dispatch(
                        request,
                        Peer {
                            endpoint,
                            caller,
                            http: Some(head),
                            streams,
                            session,
                        },
                    )
                }
                Err(error) => error.reply(Some(request.id)).into(),
            },
        )
    }

    fn respond(mut self, reply: Reply, lease: Option<Lease>) -> Response {
        // A task that the tool started may still read the head.
        let spent = Arc::get_mut(&mut self.head).map(|head| take(&mut head.headers));
        let status = response::status_of(reply.verdict);
        let response =
            response::json_reusing(spent.unwrap_or_default(), status, hold(reply.json, lease));
        match reply.verdict {
            Verdict::Denied { scope } => {
                self.app
                    .config
                    .auth
                    .deny(response, &self.caller, scope, self.endpoint)
            }
            _ => response,
        }
    }
}

fn is_json(headers: &HeaderMap) -> bool {
    let content_type = headers
        .get(header::CONTENT_TYPE)
        .map_or(&[][..], |value| value.as_bytes());
    let essence = content_type
        .split(|&byte| byte == b';')
        .next()
        .unwrap_or_default();
    essence
        .trim_ascii()
        .eq_ignore_ascii_case(b"application/json")
}

/// Only a client that names event streams gets one; `*/*` gets JSON.
fn accepts_events(headers: &HeaderMap) -> bool {
    let values = headers.get_all(header::ACCEPT).into_iter();
    let mut ranges = values.flat_map(|value| value.as_bytes().rsplit(|&byte| byte == b','));
    let events = b"text/event-stream";
    ranges.any(|range| {
        range
            .trim_ascii()
            .get(..events.len())
            .is_some_and(|name| name.eq_ignore_ascii_case(events))
    })
}
