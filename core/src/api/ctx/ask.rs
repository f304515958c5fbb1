//! Questions to the client. The future of a question that has no answer yet never resolves. Instead
//! the pipeline ends the round, sends the question, and runs the function again from the top once
//! the client has answered.

use std::{marker::PhantomData, panic::resume_unwind};

use futures_util::future::BoxFuture;
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    call_context::{InputRequest, SamplingRequest},
    context::Ctx,
    once,
};
use crate::api::{capabilities::Capability, content::Message};

/// What the user did with a question.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(tag = "action", content = "content")]
#[must_use]
pub enum Answer<T> {
    /// They filled in the form, or agreed to open the page.
    #[serde(rename = "accept")]
    Accepted(T),
    /// They said no.
    #[serde(rename = "decline")]
    Declined,
    /// They closed the question without choosing.
    #[serde(rename = "cancel")]
    Cancelled,
}

impl<T> Answer<T> {
    /// The form, if the user filled it in.
    pub fn accepted(self) -> Option<T> {
        match self {
            Self::Accepted(value) => Some(value),
            Self::Declined | Self::Cancelled => None,
        }
    }
}

/// A folder that the client lets servers work in.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Root {
    /// A `file://` URI.
    pub uri: String,
    /// A name to show.
    pub name: Option<String>,
}

/// A question to the client. Await it for the answer.
#[must_use = "a question is asked only when it is awaited"]
pub struct Ask<'a, T> {
    ctx: &'a Ctx,
    key: Option<String>,
    question: InputRequest,
    answer: PhantomData<fn() -> T>,
}

/// A request to the client's model. Await it for the reply's text.
pub type Sample<'a> = Ask<'a, String>;

impl<'a, T> Ask<'a, T> {
    fn new(ctx: &'a Ctx, question: InputRequest) -> Self {
        Self {
            ctx,
            key: None,
            question,
            answer: PhantomData,
        }
    }

    /// Names the question on the wire. By default its name is a digest of what it asks.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }
}

impl Sample<'_> {
    /// Sets the system prompt.
    pub fn system(mut self, prompt: impl Into<String>) -> Self {
        if let InputRequest::Sample(sampling) = &mut self.question {
            sampling.system = Some(prompt.into());
        }
        self
    }

    /// Bounds the reply. The default is 1,024 tokens.
    pub fn max_tokens(mut self, max_tokens: u32) -> Self {
        if let InputRequest::Sample(sampling) = &mut self.question {
            sampling.max_tokens = max_tokens;
        }
        self
    }
}

/// A request to open a page, which needs its [`message`](Self::message) before it can be awaited.
#[must_use = "give it a `message`, and await that"]
pub struct AskToOpen<'a> {
    ctx: &'a Ctx,
    url: String,
}

impl<'a> AskToOpen<'a> {
    /// Tells the user why they should open the page.
    pub fn message(self, message: impl Into<String>) -> Ask<'a, Answer<()>> {
        let question = InputRequest::Url {
            message: message.into(),
            url: self.url,
        };
        Ask::new(self.ctx, question)
    }
}

impl<'a, T: DeserializeOwned + Send + 'a> IntoFuture for Ask<'a, T> {
    type Output = T;
    type IntoFuture = BoxFuture<'a, T>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            // This would deadlock: the round waits for the step to finish, and the step would wait
            // for the next round.
            assert!(
                !once::is_inside_a_step(),
                "a question cannot be asked inside a `once` step: ask before or after it"
            );
            let mut answer = None;
            let mut accept = |value: Value| {
                answer = Some(serde_json::from_value(value).map_err(|why| format!("{why}."))?);
                Ok(())
            };
            let key = self.key.as_deref();
            self.ctx.call.answer(key, self.question, &mut accept);
            if let Some(answer) = answer {
                return answer;
            }
            // The function's own future is dropped when the round ends, but a task that it spawned
            // is not. No answer can come there, and none may be made up, so the task is ended.
            self.ctx.call.ended().await;
            resume_unwind(Box::new("the call ended before this question was answered"))
        })
    }
}

impl Ctx {
    /// Asks the user to fill in `T`, by elicitation. `T` is a struct of strings, numbers, booleans
    /// and enums, or one such value.
    ///
    /// **The function runs again from the top for each answer.** Ask before you act, or put the
    /// action in [`once`](Self::once). An answer counts only for the very question that was
    /// shown: if the message has changed by the next round, the user is asked again.
    ///
    /// If the client cannot be asked, the call ends with an error that says so.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # use toolrack::{Answer, Ctx, serde_json::json, testing::TestCtx};
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Delivery {
    ///     /// Street, number and town.
    ///     address: String,
    /// }
    ///
    /// async fn ship(ctx: &Ctx) -> String {
    ///     match ctx.ask::<Delivery>("Where should it go?").await {
    ///         Answer::Accepted(to) => format!("Shipping to {}.", to.address),
    ///         Answer::Declined | Answer::Cancelled => "Not shipped.".to_owned(),
    ///     }
    /// }
    ///
    /// let ctx = TestCtx::new().answering([json!({ "address": "1 Mill Lane" })]).build();
    /// assert_eq!(ship(&ctx).await, "Shipping to 1 Mill Lane.");
    /// # }
    /// ```
    pub fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        message: impl Into<String>,
    ) -> Ask<'_, Answer<T>> {
        let question = InputRequest::Form {
            message: message.into(),
            schema: SchemaGenerator::subschema_for::<T>,
        };
        Ask::new(self, question)
    }

    /// Asks the user for a yes or a no, under the rules of [`ask`](Self::ask).
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # let ctx = toolrack::testing::TestCtx::new().answering([false]).build();
    /// let is_agreed = ctx.confirm("Delete 3 orders?").await;
    /// # assert!(!is_agreed);
    /// # }
    /// ```
    pub async fn confirm(&self, message: impl Into<String>) -> bool {
        #[derive(Deserialize, JsonSchema)]
        struct Confirmation {
            /// Go ahead.
            confirm: bool,
        }
        let answer = self.ask::<Confirmation>(message).await;
        answer.accepted().is_some_and(|form| form.confirm)
    }

    /// Asks the user to open `url` in a browser, under the rules of [`ask`](Self::ask). This is how
    /// to collect a password or a payment, which must never pass through a form.
    ///
    /// `Accepted` means that they agreed to open the page, not that they have finished there.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # let ctx = toolrack::testing::TestCtx::new().answering([true]).build();
    /// let answer = ctx.ask_to_open("https://shop.example.com/pay/7").message("Pay for order 7.").await;
    /// assert!(answer.accepted().is_some());
    /// # }
    /// ```
    pub fn ask_to_open(&self, url: impl Into<String>) -> AskToOpen<'_> {
        AskToOpen {
            ctx: self,
            url: url.into(),
        }
    }

    /// Asks the client's model, by sampling, under the rules of [`ask`](Self::ask).
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # let ctx = toolrack::testing::TestCtx::new().answering(["Brew Crew"]).build();
    /// let name = ctx.sample("Name a tea shop.").system("Answer in two words.").max_tokens(20).await;
    /// # assert_eq!(name, "Brew Crew");
    /// # }
    /// ```
    pub fn sample(&self, prompt: impl Into<String>) -> Sample<'_> {
        self.sample_messages([Message::user(prompt.into())])
    }

    /// Asks the client's model for the next turn of a conversation, whose messages hold text,
    /// pictures or sound.
    pub fn sample_messages(&self, messages: impl IntoIterator<Item = Message>) -> Sample<'_> {
        let sampling = SamplingRequest {
            messages: messages.into_iter().collect(),
            system: None,
            max_tokens: 1024,
        };
        Ask::new(self, InputRequest::Sample(sampling))
    }

    /// Asks for the client's roots, under the rules of [`ask`](Self::ask).
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # let roots = toolrack::serde_json::json!([{ "uri": "file:///notes" }]);
    /// # let ctx = toolrack::testing::TestCtx::new().answering([roots]).build();
    /// let roots = if ctx.can_list_roots() { ctx.roots().await } else { Vec::new() };
    /// assert_eq!(roots[0].uri, "file:///notes");
    /// # }
    /// ```
    pub fn roots(&self) -> Ask<'_, Vec<Root>> {
        Ask::new(self, InputRequest::Roots)
    }

    /// Passes on another server's question, under the rules of [`ask`](Self::ask). `request` is one
    /// of its `inputRequests`, and the answer is the client's response to that, unchecked.
    pub fn ask_verbatim(&self, request: Value) -> Ask<'_, Value> {
        Ask::new(self, InputRequest::Verbatim(request))
    }

    /// Whether [`ask`](Self::ask) and [`confirm`](Self::confirm) work with this client.
    pub fn can_ask(&self) -> bool {
        self.call.capabilities().has(Capability::Form)
    }

    /// Whether [`ask_to_open`](Self::ask_to_open) works with this client.
    pub fn can_ask_to_open(&self) -> bool {
        self.call.capabilities().has(Capability::Url)
    }

    /// Whether [`sample`](Self::sample) works with this client.
    pub fn can_sample(&self) -> bool {
        self.call.capabilities().has(Capability::Sampling)
    }

    /// Whether [`roots`](Self::roots) works with this client.
    pub fn can_list_roots(&self) -> bool {
        self.call.capabilities().has(Capability::Roots)
    }
}
