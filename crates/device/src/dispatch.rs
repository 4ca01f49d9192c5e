//! Which function runs each tool.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use longarm_protocol::{
    Code, Result,
    frames::{Operation, Reply},
    refuse,
    tools::*,
};

use crate::{agents, models, query::Query, tasks::Job, workspaces};

pub fn task(operation: &Operation) -> Result<Work> {
    match operation.tool.as_str() {
        AgentCreatePeer::NAME => work(operation, agents::create_peer).map(Work::in_agent_slot),
        AgentSend::NAME => work(operation, agents::send).map(Work::in_agent_slot),
        AgentSendPeer::NAME => work(operation, agents::send_peer).map(Work::in_agent_slot),
        AgentClosePeer::NAME => work(operation, agents::close_peer),
        // Files and git.
        WorkspaceOpen::NAME => work(operation, workspaces::open_worktree),
        WorkspaceClose::NAME => work(operation, workspaces::close),
        FileWrite::NAME => work(operation, crate::files::write),
        FileEdit::NAME => work(operation, crate::files::edit),
        GitPublish::NAME => work(operation, crate::git::publish),
        AgentRunLoop::NAME => work(operation, crate::run_loop::run).map(Work::in_agent_slot),
        // Commands and local MCP servers.
        ShellRun::NAME => work(operation, crate::commands::shell_run),
        TaskInput::NAME => work(operation, crate::commands::type_in),
        McpCallTool::NAME => work(operation, crate::mcp::call_tool),
        // Local models.
        SessionStart::NAME => work(operation, models::sessions::start),
        SessionSend::NAME => work(operation, models::sessions::send),
        SessionCompact::NAME => work(operation, models::sessions::compact),
        SessionDelete::NAME => work(operation, models::sessions::delete),
        TaskStart::NAME => work(operation, models::sessions::start_task),
        Chat::NAME => work(operation, models::sessions::chat),
        Embed::NAME => work(operation, models::catalogue::embed),
        ServerStart::NAME => work(operation, models::admin::start),
        ServerStop::NAME => work(operation, models::admin::stop),
        LoadModel::NAME => work(operation, models::admin::load),
        UnloadModel::NAME => work(operation, models::admin::unload),
        ModelDefaults::NAME => work(operation, models::admin::defaults),
        DownloadModel::NAME => work(operation, models::admin::download),
        other => unknown(other),
    }
}

pub async fn query(query: Query, operation: &Operation) -> Result<Reply> {
    match operation.tool.as_str() {
        ConnectionDiagnostics::NAME => Ok(Reply::default()),
        AgentListPeers::NAME => agents::list_resumable(query, arguments(operation)?).await,
        WorkspaceOpen::NAME => workspaces::open(query, arguments(operation)?).await,
        // Files and git.
        FileRead::NAME => crate::files::read(query, arguments(operation)?).await,
        FileSearch::NAME => crate::files::search(query, arguments(operation)?).await,
        GitReview::NAME => Box::pin(crate::git::review(query, arguments(operation)?)).await,
        // Commands and local MCP servers.
        McpListTools::NAME => crate::mcp::list_tools(query, arguments(operation)?).await,
        // Local models.
        ListModels::NAME => models::catalogue::list(query, arguments(operation)?).await,
        SessionGet::NAME => models::transcript::get(query, arguments(operation)?).await,
        ServerStatus::NAME => models::admin::status(query, arguments(operation)?).await,
        EstimateLoad::NAME => models::admin::estimate(query, arguments(operation)?).await,
        DownloadStatus::NAME => models::admin::download_status(query, arguments(operation)?).await,
        other => unknown(other),
    }
}

/// A task with its arguments read, not yet begun.
pub struct Work {
    /// It stays queued until fewer agents are busy than may be alive.
    pub needs_agent_slot: bool,
    pub begin: Box<dyn FnOnce(Arc<Job>) -> BoxFuture<'static, Result<()>> + Send>,
}

impl Work {
    fn in_agent_slot(self) -> Self {
        Self { needs_agent_slot: true, ..self }
    }
}

fn work<T: Tool, F>(operation: &Operation, run: fn(Arc<Job>, T) -> F) -> Result<Work>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let arguments = arguments(operation)?;
    Ok(Work { needs_agent_slot: false, begin: Box::new(move |job| Box::pin(run(job, arguments))) })
}

fn arguments<T: Tool>(operation: &Operation) -> Result<T> {
    let mismatch = |_| {
        Code::InvalidArgument.because(format!(
            "The computer cannot read these {} arguments. The user must upgrade Longarm there.",
            T::NAME
        ))
    };
    serde_json::from_str(operation.arguments.get()).map_err(mismatch)
}

fn unknown<T>(tool: &str) -> Result<T> {
    refuse!(Unavailable, "This computer's Longarm does not know {tool}. The user must upgrade it there.")
}
