//! The function behind each tool. A tool's kind decides which of the two traits here its arguments implement.

mod agents;
mod commands;
mod devices;
mod file_changes;
mod files;
mod git_merge;
mod git_publish;
mod git_review;
mod git_sync;
mod mcp_call;
mod mcp_listing;
mod model_admin;
mod model_sessions;
mod model_transcript;
mod models;
mod previews;
mod projects;
mod run_loop;
mod undo;
mod workspaces;

use std::sync::Arc;

use longarm_protocol::{
    Code, Fact, Result,
    tools::{
        TaskOutput, Tool,
        kind::{Asks, ReplyTo},
    },
};

use crate::{
    artifacts::Artifacts,
    job::{Job, Output},
    lines::{Line, Precedence},
    policy::Workspace,
    services::Services,
};

#[diagnostic::on_unimplemented(
    message = "the daemon cannot answer `{Self}`, whose declared kind sends it queries",
    label = "no function answers this tool",
    note = "write `impl AnswerQuery for {Self}` in a file of crates/device/src/tools"
)]
pub trait AnswerQuery: Tool<Kind: Asks<Self>> {
    fn answer(self, query: &mut Query<'_>) -> impl Future<Output = Result<ReplyTo<Self>>> + Send;
}

#[diagnostic::on_unimplemented(
    message = "the daemon cannot run `{Self}`, whose declared kind sends it tasks",
    label = "no function runs this tool",
    note = "write `impl RunTask for {Self}` in a file of crates/device/src/tools"
)]
pub trait RunTask: Tool<Output: TaskOutput> {
    /// It stays queued until fewer agents are busy than may be alive.
    const NEEDS_AGENT_SLOT: bool = false;

    /// What changes in its workspace while it runs is listed in its result, and can be undone.
    const IS_CHECKPOINTED: bool = true;

    /// Its line, if that is not the one of its workspace or, having none, of its scope.
    fn line(&self) -> Option<Line> {
        None
    }

    fn precedence(&self) -> Precedence {
        Precedence::Usual
    }

    fn run(self, task: Task<'_, Self>) -> impl Future<Output = Result<()>> + Send;
}

pub struct Query<'a> {
    pub services: &'a Services,
    pub workspace: Option<Workspace>,
    pub has_shell: bool,
    /// These two go with the reply.
    pub facts: Vec<Fact>,
    pub artifacts: Artifacts,
}

pub struct Task<'a, T: Tool> {
    pub job: &'a Arc<Job>,
    pub output: Output<T::Output>,
    pub services: &'a Services,
    pub workspace: Option<Workspace>,
}

impl Query<'_> {
    /// The call's workspace, which has the level that the tool declares.
    pub fn workspace(&self) -> Result<&Workspace> {
        named(&self.workspace)
    }
}

impl<T: Tool> Task<'_, T> {
    /// The call's workspace, which has the level that the tool declares. If that is lowered, the job is stopped.
    pub fn workspace(&self) -> Result<&Workspace> {
        named(&self.workspace)
    }
}

fn named(workspace: &Option<Workspace>) -> Result<&Workspace> {
    let unnamed =
        || Code::InvalidArgument.because("The gateway named no workspace. The user must upgrade it.");
    workspace.as_ref().ok_or_else(unnamed)
}
