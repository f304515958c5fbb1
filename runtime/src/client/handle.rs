use std::{fmt, sync::Arc};

use futures_util::FutureExt;
use http::request::Parts;
use serde_json::{Value, json};
use toolrack_core::{
    Answer, Caller, Primitive,
    platform::{MaybeSend, assume_send},
    util::catch_panic,
};

use super::{
    error::{ClientError, ErrorKind},
    format::{ToolFormat, is_for_model, name_for_model},
    question::{Question, result_of},
    result::ToolResult,
};
use crate::{
    server::Server,
    transport::memory::{Answerers, LocalClient, Progress, Success, respond, unanswered},
};

/// A client in the server's own process, from [`Server::client_as`]. It is cheap to make and to clone.
///
/// Its requests pass the checks, limits, middleware and observers that a remote client's do. Every
/// failure is a [`ClientError`], even a panic in a tool or in a callback. Dropping a request's
/// future cancels it.
#[derive(Clone)]
pub struct Client {
    pub(crate) server: Server,
    pub(crate) local: LocalClient,
    pub(crate) answerers: Answerers,
    on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl Server {
    /// A client in this process, who calls as `caller`. Nothing authenticates them, so take them
    /// from your own login. Any caller but the [local](Caller::local) one is held to the rate limit.
    pub fn client_as(&self, caller: Caller) -> Client {
        Client {
            server: self.clone(),
            local: LocalClient {
                caller,
                ..LocalClient::new(self.driver().clone())
            },
            answerers: Answerers::default(),
            on_progress: None,
        }
    }
}

impl Client {
    /// Lets functions read this request's [headers](crate::Ctx::headers) and
    /// [extensions](crate::Ctx::extension). It does not change the caller.
    #[must_use]
    pub fn with_request(mut self, request: Parts) -> Self {
        self.local.http = Some(Arc::new(request));
        self
    }

    /// Answers the questions that functions put to the user. Without this, a call that asks one
    /// fails with [`ErrorKind::CannotAsk`].
    ///
    /// ```
    /// # use toolrack::{Answer, Client, client::Question};
    /// fn agreeing(client: Client) -> Client {
    ///     client.on_question(async |question: Question| {
    ///         eprintln!("Agreed to: {}", question.message());
    ///         Answer::Accepted(true.into())
    ///     })
    /// }
    /// ```
    #[must_use]
    pub fn on_question<Fut>(mut self, ask: impl Fn(Question) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Answer<Value>> + MaybeSend + 'static,
    {
        self.answerers.elicitation = Some(Arc::new(move |request| {
            let answer = assume_send(ask(Question::of(&request)));
            async move { Ok(result_of(&request, answer.await)) }.boxed()
        }));
        self
    }

    /// Answers [`Ctx::sample`](crate::Ctx::sample). `sample` gets the params of MCP's
    /// `sampling/createMessage`, and gives the text of the model's reply. `None` ends the call with
    /// [`ErrorKind::CannotAsk`].
    #[must_use]
    pub fn on_sample<Fut>(mut self, sample: impl Fn(Value) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Option<String>> + MaybeSend + 'static,
    {
        self.answerers.sampling = Some(Arc::new(move |mut request| {
            let reply = assume_send(sample(request["params"].take()));
            Box::pin(async move {
                let text = reply.await;
                let text = text.ok_or_else(|| unanswered("The model gave no reply."))?;
                Ok(respond(&request, &text.into()))
            })
        }));
        self
    }

    /// Answers [`Ctx::roots`](crate::Ctx::roots) with these `file://` URIs.
    #[must_use]
    pub fn with_roots(mut self, uris: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let roots = uris.into_iter().map(|uri| json!({ "uri": uri.into() }));
        let roots: Value = roots.collect();
        self.answerers.roots = Some(Arc::new(move |request| {
            std::future::ready(Ok(respond(&request, &roots))).boxed()
        }));
        self
    }

    /// Hears of each call's [progress](crate::Ctx::progress).
    #[must_use]
    pub fn on_progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.on_progress = Some(Arc::new(report));
        self
    }

    /// Calls a tool, and waits for its result even if it is a task. `tool` is its own name, or the
    /// one from [`tools_for`](Self::tools_for).
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<ToolResult, ClientError> {
        let tool = self.own_name(tool);
        let on_notification = &mut |notification| self.report(notification);
        self.call_exactly(&tool, arguments, on_notification).await
    }

    /// The tools that this caller is shown, as in `tools/list`.
    pub async fn tools(&self) -> Result<Vec<Value>, ClientError> {
        let mut listed = self.request("tools/list", json!({})).await?;
        let tools = listed["tools"].as_array_mut();
        Ok(tools.map(std::mem::take).unwrap_or_default())
    }

    /// The tools that this caller's model may use, as the `tools` of a request to that API. A `.` in
    /// a name becomes `-`, since the APIs refuse it.
    pub async fn tools_for(&self, format: ToolFormat) -> Result<Vec<Value>, ClientError> {
        let tools = self.tools().await?;
        let for_model = tools.iter().filter(|tool| is_for_model(tool));
        Ok(for_model.map(|tool| format.convert(tool)).collect())
    }

    /// Sends any request of MCP, such as `prompts/get` or `resources/read`, and returns its result.
    /// The keys of a `_meta` in `params` replace the usual ones.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, ClientError> {
        let on_notification = &mut |notification| self.report(notification);
        let reply = self.send(&self.local, method, params, on_notification);
        Ok(reply.await?.result)
    }

    pub(crate) async fn call_exactly(
        &self,
        name: &str,
        arguments: Value,
        on_notification: &mut (dyn FnMut(Value) + Send),
    ) -> Result<ToolResult, ClientError> {
        let endpoint = self.local.driver.pipeline.registry.everything();
        let tool = endpoint.find(Primitive::Tool, name);
        // A built-in tool of tool search returns the result of the tool that its `name` argument
        // names.
        let returning = match (tool, arguments["name"].as_str()) {
            (Some(tool), Some(named)) if tool.is_built_in() => {
                endpoint.find(Primitive::Tool, named)
            }
            _ => tool,
        };
        let waiting = LocalClient {
            has_timeout: false,
            ..self.local.clone()
        };
        let mut params = json!({ "name": name });
        params["arguments"] = arguments;
        let is_unknown =
            || tool.is_none_or(|tool| endpoint.is_filtered_out(tool, &self.local.caller));
        let reply = self.send(&waiting, "tools/call", params, on_notification);
        match reply.await {
            Ok(reply) if reply.result["isError"] == true => {
                Err(ClientError::of_result(reply.result))
            }
            Ok(reply) => {
                let is_wrapped = returning.is_some_and(|tool| tool.wraps_result());
                Ok(ToolResult::new(reply, is_wrapped))
            }
            Err(error) if error.rpc_code() == Some(-32602) && is_unknown() => {
                Err(error.with_kind(ErrorKind::UnknownTool))
            }
            Err(error) => Err(error),
        }
    }

    async fn send(
        &self,
        client: &LocalClient,
        method: &str,
        params: Value,
        on_notification: &mut (dyn FnMut(Value) + Send),
    ) -> Result<Success, ClientError> {
        let request = client.request(method, params, &self.answerers, on_notification);
        // The panic's own message is left to the panic hook, since it may hold anything.
        let reply = catch_panic(request).await.map_err(|_| {
            ClientError::internal("A callback panicked. The call may have taken effect.")
        })?;
        reply.map_err(ClientError::of_rpc)
    }

    /// Undoes `name_for_model`. It looks only at what this caller may call, so that no error names a
    /// tool that is hidden from them.
    fn own_name(&self, name: &str) -> String {
        let endpoint = self.local.driver.pipeline.registry.everything();
        if endpoint.find(Primitive::Tool, name).is_some() {
            return name.to_owned();
        }
        let own = endpoint.all(Primitive::Tool).find(|tool| {
            name_for_model(tool.name()) == name && endpoint.is_visible_to(tool, &self.local.caller)
        });
        own.map_or(name, |tool| tool.name()).to_owned()
    }

    fn report(&self, mut notification: Value) {
        if let Some(on_progress) = &self.on_progress
            && notification["method"] == "notifications/progress"
            && let Ok(progress) = serde_json::from_value(notification["params"].take())
        {
            on_progress(progress);
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("server", &self.server)
            .field("caller", &self.local.caller)
            .finish_non_exhaustive()
    }
}
