//! Turns MCP requests into tool calls, and their results into MCP's shapes.

use std::sync::Arc;

use axum::http::request::Parts;
use longarm_protocol::{Fields, budget, tools::IMAGES_FIELD};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams, ContentBlock,
        CustomRequest, CustomResult, GetTaskParams, GetTaskResult, Implementation, ListResourcesResult,
        ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ReadResourceRequestParams,
        ReadResourceResponse, ServerCapabilities, ServerConfig, UpdateTaskParams,
    },
    service::RequestContext,
};
use serde_json::Value;

use super::{Exchange, card, events, task_extension};
use crate::{
    Gateway,
    tools::{self, Host, Progress, catalogue},
};

/// Some hosts show only the first 512 characters.
const INSTRUCTIONS: &str = "Longarm runs coding agents, local models, commands and file tools on the user's own computers. \
    Call list_devices first: it gives the workspace_id that most tools take. To hand over a coding job use agent_send, and \
    agent_send_peer for follow-ups. Work that changes anything is a task: if it is queued or running, follow it with \
    task_status and never send it again. If it needs_approval, show the user approval.url. Each result's next says what to do. \
    Give each task a fresh UUID as retry_token, and reuse one only to retry the same call. A task waits wait_seconds \
    (default 25, at most 50). A workspace, peer or session fixes its computer; otherwise, with several computers, pass \
    device_id or device_name. To carry on work from another chat, use list_ai_sessions and resume_ai_session.";

const TOOL_LIST_TTL_MS: u64 = 300_000;

pub type Context = RequestContext<RoleServer>;

#[derive(Clone)]
pub struct Handler(pub Gateway);

impl Handler {
    pub(super) async fn invoke(
        &self,
        name: &str,
        arguments: Fields,
        context: &Context,
    ) -> Result<Fields, ErrorData> {
        let unknown = || {
            ErrorData::invalid_params(
                format!("There is no tool {:?}. Refresh the tool list.", budget::brief(name, 160)),
                None,
            )
        };
        let entry = catalogue().get(name).ok_or_else(unknown)?;
        let (request, exchange) = exchange(context)?;
        let conversation = context.meta.get("openai/session").and_then(Value::as_str);
        let conversation = conversation.or_else(|| request.headers.get("x-openai-session")?.to_str().ok());
        let host = Host {
            conversation: conversation.filter(|id| !id.is_empty()).map(Into::into),
            progress: exchange.accepts_stream.then(|| progress(context)).flatten(),
            hung_up: context.ct.clone(),
        };
        let call = tools::invoke(&self.0, exchange.caller.clone(), entry, arguments, host);
        // Boxed, since rmcp copies each request's future several times.
        Ok(Box::pin(crate::observe::call(&self.0, request, exchange.caller.account_id, entry.name, call))
            .await)
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities =
            ServerCapabilities::builder().enable_tools().enable_resources().enable_tasks().build();
        capabilities.extra.insert("events".into(), Fields::new().into());
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("longarm", env!("CARGO_PKG_VERSION")).with_title("Longarm"))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let _ = exchange(&context)?.1.lists_tools.set(());
        Ok(ListToolsResult {
            ttl_ms: Some(TOOL_LIST_TTL_MS),
            cache_scope: Some(CacheScope::Private),
            ..Default::default()
        })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = self.invoke(&request.name, request.arguments.unwrap_or_default(), &context).await?;
        Ok(match task_extension::handle_for(self, &request.name, &result, &context).await {
            Some(handle) => CallToolResponse::Task(handle),
            None => {
                let meta = scope_challenge(&self.0, &result, &context);
                tool_result(result).with_meta(meta).into()
            }
        })
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Result<GetTaskResult, ErrorData> {
        task_extension::get(self, &request.task_id, &context).await
    }

    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Result<(), ErrorData> {
        // No task of ours asks the client for input: approvals are a person's act, on our own page.
        task_extension::get(self, &request.task_id, &context).await.map(drop)
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Result<(), ErrorData> {
        task_extension::cancel(self, &request.task_id, &context).await
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(card::list())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        card::read(&self.0, &request.uri).map(Into::into)
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Context,
    ) -> Result<CustomResult, ErrorData> {
        Box::pin(events::answer(&self.0, &exchange(&context)?.1.caller, request)).await.map(CustomResult)
    }
}

pub(super) fn exchange(context: &Context) -> Result<(&Parts, &Arc<Exchange>), ErrorData> {
    let request = context.extensions.get::<Parts>();
    request
        .and_then(|request| Some((request, request.extensions.get()?)))
        .ok_or_else(|| ErrorData::internal_error("No caller.", None))
}

/// On this, ChatGPT offers to connect again and asks for the missing scope.
fn scope_challenge(gateway: &Gateway, result: &Fields, context: &Context) -> Option<rmcp::model::MetaObject> {
    // A task's error can quote an agent, whose words must not ask the user for a scope.
    let refusal = result.get("error").filter(|_| !result.contains_key("task_id"))?["message"].as_str()?;
    let held = exchange(context).ok()?.1.caller.scopes;
    let challenge = crate::oauth::challenge::insufficient_scope(gateway, held, refusal)?;
    Some(longarm_protocol::fields! { "mcp/www_authenticate": [challenge] }.into())
}

fn progress(context: &Context) -> Option<Progress> {
    let (token, peer) = (context.meta.get_progress_token()?, context.peer.clone());
    Some(Box::new(move |seconds, message| {
        let (peer, notice) =
            (peer.clone(), ProgressNotificationParam::new(token.clone(), seconds).with_message(message));
        Box::pin(async move { drop(peer.notify_progress(notice).await) })
    }))
}

/// Hosts show the model either the text or the structured content, so each is complete alone.
pub(super) fn tool_result(mut fields: Fields) -> CallToolResult {
    let images = fields.shift_remove(IMAGES_FIELD);
    let is_error = fields.contains_key("error");
    let mut content = vec![ContentBlock::text(serde_json::to_string(&fields).unwrap_or_default())];
    for image in images.iter().filter_map(Value::as_array).flatten() {
        if let (Some(data), Some(mime_type)) = (image["data"].as_str(), image["mime_type"].as_str()) {
            content.push(ContentBlock::image(data, mime_type));
        }
    }
    let mut result = if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.structured_content = Some(fields.into());
    result
}
