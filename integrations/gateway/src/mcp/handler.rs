//! Answers the requests that a 2025 server sends to its client.

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleClient, Service,
    model::{ClientConfig, ClientResult, CustomResult, ServerNotification, ServerRequest},
    service::{InboundStreamOrigin, NotificationContext, RequestContext},
};
use serde_json::{Value, json};
use toolrack::Redactor;

use super::{calls::Calls, json::redact};

pub(super) struct RequestHandler {
    pub config: ClientConfig,
    pub calls: Arc<Calls>,
    pub secrets: Redactor,
}

impl RequestHandler {
    async fn ask(&self, mut request: Value, context: &RequestContext<RoleClient>) -> Option<Value> {
        if let Some(Value::Object(params)) = request.get_mut("params") {
            // These name things on the upstream's connection.
            params.retain(|key, _| !matches!(&**key, "_meta" | "elicitationId" | "task"));
            params.values_mut().for_each(|it| redact(it, &self.secrets));
        }
        let origin = match context.extensions.get() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => Some(id),
            _ => None,
        };
        loop {
            if let Ok(answer) = self.calls.ask(&request, origin)?.await {
                return answer;
            }
        }
    }
}

impl Service<RoleClient> for RequestHandler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let answer = match request.method() {
            "ping" => Some(json!({})),
            "roots/list" => Some(json!({ "roots": [] })),
            "elicitation/create" | "sampling/createMessage" => {
                let asked = self.ask(json!(request), &context);
                context.ct.run_until_cancelled(asked).await.flatten()
            }
            _ => return self.config.handle_request(request, context).await,
        };
        let answer = answer.map(|it| ClientResult::CustomResult(CustomResult(it)));
        let message = "The caller's client cannot be asked this, or has not answered.";
        answer.ok_or_else(|| ErrorData::invalid_request(message, None))
    }

    /// `ObservedTransport` has handled it already.
    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        self.config.clone()
    }
}
