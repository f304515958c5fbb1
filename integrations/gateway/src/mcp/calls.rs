//! The calls that are open on one connection, so that the upstream's progress, log messages and
//! questions reach the right one.

use std::{
    collections::BTreeMap,
    future::pending,
    sync::{Arc, Mutex},
};

use rmcp::model::{NumberOrString, ProgressToken, RequestId};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use toolrack::Ctx;

use super::{capabilities::Capabilities, lock::lock};

#[derive(Default)]
pub(super) struct Calls(Mutex<OpenCalls>);

#[derive(Default)]
struct OpenCalls {
    /// The oldest first.
    by_number: BTreeMap<u64, Call>,
    count: u64,
}

struct Call {
    /// `None` while its caller is being asked a question.
    ctx: Option<Ctx>,
    request: Option<RequestId>,
    capabilities: Capabilities,
    /// `None` if the upstream cannot send it questions.
    questions: Option<mpsc::UnboundedSender<Question>>,
}

/// A request of a 2025 server to its client.
pub(super) struct Question {
    /// Its `method` and `params`.
    pub request: Value,
    /// Takes the answer, or `None` if there will be none. If it is dropped, its call had ended
    /// before the question was asked.
    pub answer: oneshot::Sender<Option<Value>>,
}

/// Keeps a call among the open ones, until it is dropped.
pub(super) struct CallGuard {
    calls: Arc<Calls>,
    number: u64,
    questions: Option<mpsc::UnboundedReceiver<Question>>,
}

impl Calls {
    pub fn open(self: &Arc<Self>, ctx: &Ctx, takes_questions: bool) -> CallGuard {
        let (sender, receiver) = takes_questions.then(mpsc::unbounded_channel).unzip();
        let call = Call {
            ctx: Some(ctx.clone()),
            request: None,
            capabilities: Capabilities::of(ctx),
            questions: sender,
        };
        let mut calls = lock(&self.0);
        calls.count += 1;
        let number = calls.count;
        calls.by_number.insert(number, call);
        CallGuard {
            calls: self.clone(),
            number,
            questions: receiver,
        }
    }

    /// Notes the id under which the request with this token goes out.
    pub fn set_request(&self, token: &ProgressToken, id: &RequestId) {
        let mut calls = lock(&self.0);
        if let Some(call) = number_of(token).and_then(|it| calls.by_number.get_mut(&it)) {
            call.request = Some(id.clone());
        }
    }

    pub fn with_token(&self, token: &ProgressToken) -> Option<Ctx> {
        lock(&self.0).by_number.get(&number_of(token)?)?.ctx.clone()
    }

    /// The latest call that wants log messages, which do not say which call they belong to.
    pub fn for_log(&self) -> Option<Ctx> {
        let calls = lock(&self.0);
        let mut running = (calls.by_number.values().rev()).filter_map(|call| call.ctx.as_ref());
        running.find(|ctx| ctx.log_level().is_some()).cloned()
    }

    /// Gives a question to the call whose stream it came on, or else to the latest call that can put
    /// it to its client. All calls on the connection are one caller's.
    pub fn ask(
        &self,
        request: &Value,
        origin: Option<&RequestId>,
    ) -> Option<oneshot::Receiver<Option<Value>>> {
        let calls = lock(&self.0);
        let all = || calls.by_number.values().rev();
        // A call whose caller is being asked may have been abandoned, so running calls come first.
        let is_any_running = all().any(|call| call.ctx.is_some());
        let call = all().find(|call| {
            let fits = match origin {
                Some(_) => call.request.as_ref() == origin,
                None => call.ctx.is_some() == is_any_running,
            };
            fits && call.capabilities.can_answer(request)
        })?;
        let (answer, answered) = oneshot::channel();
        let request = request.clone();
        let questions = call.questions.as_ref()?;
        questions.send(Question { request, answer }).ok()?;
        Some(answered)
    }
}

fn number_of(token: &ProgressToken) -> Option<u64> {
    match &token.0 {
        NumberOrString::String(text) => text.strip_prefix('p')?.parse().ok(),
        NumberOrString::Number(_) => None,
    }
}

impl CallGuard {
    /// In a request's extensions, it replaces the token that rmcp chooses while sending.
    pub fn token(&self) -> ProgressToken {
        ProgressToken(NumberOrString::String(format!("p{}", self.number).into()))
    }

    /// Each round of a call has a context of its own, and between rounds there is none.
    pub fn set_ctx(&self, ctx: Option<&Ctx>) {
        if let Some(call) = lock(&self.calls.0).by_number.get_mut(&self.number) {
            call.ctx = ctx.cloned();
        }
    }

    pub async fn next_question(&mut self) -> Question {
        if let Some(questions) = &mut self.questions
            && let Some(question) = questions.recv().await
        {
            return question;
        }
        pending().await
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        lock(&self.calls.0).by_number.remove(&self.number);
    }
}
