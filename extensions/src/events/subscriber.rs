//! One caller's interest in one event.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use serde_json::Value;
use toolrack_core::{
    Caller,
    extension::{EventFilter, Function},
    store::Topic,
};

use super::{
    error::EventError,
    format::{Entry, topics_of},
};

/// A subscription keeps its arguments for as long as it lasts.
const MAX_ARGUMENT_BYTES: usize = 4096;

pub(super) struct Subscriber {
    pub event: Arc<Function>,
    filter: Arc<dyn EventFilter>,
    pub caller: Caller,
    pub arguments: Value,
}

pub(super) enum Verdict {
    Deliver,
    Skip,
    /// The function could not decide, so the subscriber is told of a gap.
    Lost,
}

impl Subscriber {
    /// Checks the caller's right to the event, and their arguments.
    pub fn new(
        event: &Arc<Function>,
        caller: Caller,
        arguments: Value,
    ) -> Result<Self, EventError> {
        let name = event.name();
        if !event.allows(&caller) {
            return Err(EventError::Forbidden(match event.scope() {
                Some(scope) => format!("`{name}` needs the scope `{scope}`."),
                None => format!("`{name}` needs credentials."),
            }));
        }
        Self::without_access_check(event, caller, arguments)
    }

    pub fn without_access_check(
        event: &Arc<Function>,
        caller: Caller,
        mut arguments: Value,
    ) -> Result<Self, EventError> {
        let Some(filter) = event.event_filter().cloned() else {
            let why = event.why_disabled().unwrap_or_default();
            let message = format!("`{}` is disabled. {why}", event.name());
            return Err(EventError::NotFound("event", message));
        };
        if arguments.to_string().len() > MAX_ARGUMENT_BYTES {
            return Err(EventError::invalid(format!(
                "The arguments of a subscription may take {MAX_ARGUMENT_BYTES} bytes at most."
            )));
        }
        let checked = catch_unwind(AssertUnwindSafe(|| filter.check_arguments(&mut arguments)));
        let checked = checked.unwrap_or_else(|_| Err("They cannot be read.".to_owned()));
        checked.map_err(|why| EventError::invalid(format!("Invalid arguments. {why}")))?;
        arguments.sort_all_objects();
        Ok(Self {
            event: event.clone(),
            filter,
            caller,
            arguments,
        })
    }

    pub fn topics(&self) -> Vec<Topic> {
        topics_of(&self.event, &self.caller)
    }

    /// Goes on as who the subscriber's credentials are now, if that is the same owner with enough rights.
    pub fn continue_as(&mut self, caller: Caller) -> Result<(), EventError> {
        if caller.owner() != self.caller.owner() || !self.event.allows(&caller) {
            return Err(EventError::access_lost());
        }
        self.caller = caller;
        Ok(())
    }

    pub fn judge(&self, entry: &Entry) -> Verdict {
        let event = self.event.name();
        let decode = || {
            let body = entry.body.as_ref();
            let payload = body.and_then(|body| self.filter.decode(body.data.get()));
            if payload.is_none() {
                tracing::warn!(target: "toolrack", event, "an event in the store does not fit this version of the server, so its subscribers are told of a gap");
            }
            payload
        };
        let answer = catch_unwind(AssertUnwindSafe(|| {
            let payload = entry.payload.get_or_init(decode).as_deref()?;
            self.filter.accepts(payload, &self.caller, &self.arguments)
        }));
        match answer {
            Ok(Some(true)) => Verdict::Deliver,
            Ok(Some(false)) => Verdict::Skip,
            Ok(None) => Verdict::Lost,
            Err(_) => {
                tracing::error!(target: "toolrack", event, "an event's function panicked, so a subscriber is told of a gap");
                Verdict::Lost
            }
        }
    }
}
