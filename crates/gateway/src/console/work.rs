//! Tasks as the console shows them: each with what it was asked and the names of what it involves.

use std::collections::{HashMap, hash_map::Entry};

use chrono::{DateTime, Utc};
use longarm_calls::{catalogue, standing, view};
use longarm_ledger::tasks::{
    Task,
    history::{Context, Filter},
};
use longarm_protocol::{
    AccountId, Approval, Fields, Result, TaskId, WorkspaceId, budget,
    tools::{
        AgentAttempt, AgentFollowUp, AgentInput, FileParameter, GitPublish, Highlights, PeerTurn, Standing,
        Summary, Tool, WorkspaceOpen,
    },
};
use serde::Deserialize;

use super::{missing, words};
use crate::state::Gateway;

const TITLE_WEIGHT: usize = 280;

pub struct Work {
    pub task: Task,
    pub context: Context,
    pub highlights: Highlights,
    pub standing: Standing,
    summary: Option<Summary>,
}

/// Newest first.
pub async fn list(gateway: &Gateway, account: AccountId, filter: Filter, limit: usize) -> Result<Vec<Work>> {
    describe(gateway, gateway.ledger.tasks.list(account, filter, limit as i64).await?).await
}

pub async fn describe(gateway: &Gateway, tasks: Vec<Task>) -> Result<Vec<Work>> {
    let (ledger, mut online, mut list) = (&gateway.ledger, HashMap::new(), Vec::new());
    for (task, context) in ledger.tasks.with_context(tasks).await? {
        if task.finished_at.is_none()
            && let Entry::Vacant(unknown) = online.entry(task.device_id)
        {
            unknown.insert(
                ledger.links.is_online(&*ledger.devices.get(task.account_id, task.device_id).await?).await,
            );
        }
        let (highlights, summary) = (view::highlights(&task), view::summary(&context));
        let standing = standing::of(&task, &highlights, online.get(&task.device_id) != Some(&false));
        list.push(Work { task, context, highlights, standing, summary });
    }
    Ok(list)
}

pub async fn get(gateway: &Gateway, account: AccountId, id: TaskId) -> Result<Work> {
    list(gateway, account, Filter { id: Some(id), ..Filter::default() }, 1).await?.pop().ok_or_else(missing)
}

/// Shortens a list to `limit`, and says whether it was longer.
pub fn cut<T>(list: &mut Vec<T>, limit: usize) -> bool {
    list.drain(list.len().min(limit)..).next().is_some()
}

impl Work {
    /// Absent if they are too large for a page.
    pub fn arguments(&self) -> Option<Fields> {
        serde_json::from_str(self.context.operation.as_ref()?.arguments.get()).ok()
    }

    /// Its message or command.
    pub fn request(&self) -> Option<&str> {
        if let Some(Summary::Request(request)) = &self.summary { Some(request) } else { None }
    }

    /// Empty unless it is an agent's turn.
    pub fn turn(&self) -> PeerTurn {
        self.task
            .details
            .as_deref()
            .and_then(|details| PeerTurn::deserialize(details).ok())
            .unwrap_or_default()
    }

    pub fn is_unprompted(&self) -> bool {
        self.task.tool == AgentFollowUp::NAME
    }

    /// A step of another task, such as an answer, which a list need not show once it is done.
    pub fn is_a_step(&self) -> bool {
        [AgentInput::NAME, AgentAttempt::NAME, WorkspaceOpen::NAME].contains(&self.task.tool.as_str())
    }

    pub fn tool_title(&self) -> &str {
        match self.task.tool.as_str() {
            GitPublish::NAME => match self.arguments().and_then(|it| GitPublish::deserialize(it).ok()) {
                Some(GitPublish { pull_request: true, .. }) => "Open a pull request",
                Some(GitPublish { push: false, .. }) => "Commit",
                _ => GitPublish::DECLARATION.title,
            },
            tool => catalogue().title(tool),
        }
    }

    /// The names of the files that came with its message.
    pub fn attachments(&self) -> Vec<String> {
        let files = self
            .arguments()
            .and_then(|mut it| Vec::<FileParameter>::deserialize(it.remove("attachments")?).ok());
        files.iter().flatten().map(|file| budget::brief(file.name(), TITLE_WEIGHT)).collect()
    }

    /// `.git`, which stands for a move of the branch, is no file.
    pub fn changed_files(&self) -> Vec<String> {
        self.task
            .progress()
            .changes
            .changed_files
            .into_iter()
            .flatten()
            .filter(|name| name != ".git")
            .collect()
    }

    pub fn title(&self) -> String {
        match &self.summary {
            Some(Summary::Request(request)) => budget::brief(request.trim(), TITLE_WEIGHT),
            Some(Summary::Object(object)) => {
                format!("{}: {}", self.tool_title(), budget::brief(object, TITLE_WEIGHT))
            }
            None => self.tool_title().into(),
        }
    }

    pub fn sender(&self) -> &str {
        self.context.app.as_deref().unwrap_or("You")
    }

    pub fn folder_name(&self) -> Option<&str> {
        self.context.folder.as_deref().map(words::folder_name)
    }

    /// Where the approval is asked, and where allowing it for always would hold.
    pub fn folder_of<'a>(&'a self, approval: &'a Approval) -> Option<&'a str> {
        approval.workspace.as_deref().or(self.context.folder.as_deref())
    }

    /// Where to follow it: in its conversation, if it has one.
    pub fn page(&self) -> String {
        self.task.peer_id.map_or_else(|| format!("/tasks/{}", self.task.id), |peer| format!("/peers/{peer}"))
    }

    /// Where it works, which for a loop is a worktree of its own.
    pub fn workspace(&self) -> Option<WorkspaceId> {
        view::workspace(&self.task)
    }

    /// Its `start_at`, or when its agent's limit is lifted.
    pub fn goes_on_at(&self) -> Option<DateTime<Utc>> {
        self.task.held_until.or(self.task.progress().waits_until).filter(|_| self.task.finished_at.is_none())
    }

    pub fn time_taken(&self) -> Option<String> {
        Some(words::duration(self.task.finished_at? - self.task.created_at))
    }
}
