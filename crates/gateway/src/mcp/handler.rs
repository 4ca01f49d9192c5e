//! Turns MCP requests into tool calls.

use std::sync::Arc;

use axum::http::{header::USER_AGENT, request::Parts};
use longarm_calls::{Entry, Host, Outcome, Progress, catalogue, downloads::file_of_resource};
use longarm_protocol::{
    Fields, budget, fields_of,
    tools::{TaskStatus, Tool},
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CancelTaskParams, CustomRequest, CustomResult,
        GetTaskParams, GetTaskResult, Implementation, ListResourcesResult, ListToolsResult, MetaObject,
        PaginatedRequestParams, ProgressNotificationParam, ReadResourceRequestParams, ReadResourceResponse,
        ServerCapabilities, ServerConfig, UpdateTaskParams,
    },
    service::RequestContext,
};
use serde_json::{Value, json};

use super::{
    Exchange, card, events, files,
    results::{self, tool_result},
};
use crate::{oauth::challenge, state::Gateway};

/// Some hosts show only the first 512 characters.
const INSTRUCTIONS: &str = "Longarm runs coding agents, local models, commands and file tools on the user's own computers. \
    Call list_devices first: it gives the workspace_id that most tools take. To hand over a coding job use agent_send, and \
    agent_send_peer for follow-ups. Work that changes anything is a task: if it is queued or running, follow it with \
    task_status and never send it again. If it needs the user, show them its approval or question. Each result's next says what to do. \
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
        tool: &'static Entry,
        arguments: Fields,
        context: &Context,
    ) -> Result<Outcome, ErrorData> {
        let (request, exchange) = exchange(context)?;
        let conversation = context.meta.get("openai/session").and_then(Value::as_str);
        let conversation = conversation.or_else(|| request.headers.get("x-openai-session")?.to_str().ok());
        let host = Host {
            is_schedule: false,
            conversation: conversation.filter(|id| !id.is_empty()).map(Into::into),
            progress: exchange.accepts_stream.then(|| progress(context)).flatten(),
            hung_up: context.ct.clone(),
        };
        let call = self.0.calls.invoke(&exchange.caller, tool, arguments, host);
        // Boxed, since rmcp copies each request's future several times.
        Ok(Box::pin(self.0.observer.call(&request.headers, exchange.caller.account_id, tool.name, call))
            .await)
    }

    /// On this, ChatGPT offers to connect again and asks for the missing scopes.
    fn scope_challenge(&self, outcome: &Outcome, context: &Context) -> Option<MetaObject> {
        let missing = Some(outcome.error()?.missing_scopes).filter(|missing| !missing.is_empty())?;
        let challenge =
            challenge::insufficient_scope(&self.0, exchange(context).ok()?.1.caller.scopes, missing);
        Some(fields_of(json!({ "mcp/www_authenticate": [challenge] })).into())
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
        let Some(tool) = catalogue().get(&request.name).filter(|tool| !tool.is_inner) else {
            let message =
                format!("There is no tool {:?}. Refresh the tool list.", budget::brief(&request.name, 160));
            return Err(ErrorData::invalid_params(message, None));
        };
        let outcome = self.invoke(tool, request.arguments.unwrap_or_default(), &context).await?;
        if let Some(handle) = self.task_handle(tool, &outcome, &context) {
            return Ok(CallToolResponse::Task(handle));
        }
        let challenge = self.scope_challenge(&outcome, &context);
        let mut result = tool_result(outcome, tool.card || tool.name == TaskStatus::NAME);
        result.meta = challenge.or(result.meta);
        let user_agent = exchange(&context)?.0.headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok());
        results::fit_for(user_agent.unwrap_or_default(), &mut result);
        Ok(result.into())
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Result<GetTaskResult, ErrorData> {
        self.task_state(&request.task_id, &context).await
    }

    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Result<(), ErrorData> {
        // No task of ours asks the client for input: approvals are a person's act, on our own page.
        self.task_state(&request.task_id, &context).await.map(drop)
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Result<(), ErrorData> {
        self.cancel(&request.task_id, &context).await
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
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let (uri, caller) = (&request.uri, &exchange(&context)?.1.caller);
        match file_of_resource(uri) {
            Some(file) => Box::pin(files::read(&self.0, caller, uri, file)).await.map(Into::into),
            None => card::read(&self.0, uri).map(Into::into),
        }
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Context,
    ) -> Result<CustomResult, ErrorData> {
        Box::pin(events::answer(&self.0, &exchange(&context)?.1.caller, request)).await.map(CustomResult)
    }
}

fn exchange(context: &Context) -> Result<(&Parts, &Arc<Exchange>), ErrorData> {
    let request = context.extensions.get::<Parts>();
    request
        .and_then(|request| Some((request, request.extensions.get()?)))
        .ok_or_else(|| ErrorData::internal_error("No caller.", None))
}

fn progress(context: &Context) -> Option<Progress> {
    let (token, peer) = (context.meta.get_progress_token()?, context.peer.clone());
    Some(Box::new(move |seconds, message| {
        let (peer, notice) =
            (peer.clone(), ProgressNotificationParam::new(token.clone(), seconds).with_message(message));
        Box::pin(async move { drop(peer.notify_progress(notice).await) })
    }))
}
