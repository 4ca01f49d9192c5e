//! The page that gives an agent a job.

use std::{collections::HashMap, sync::Arc};

use askama::Template;
use axum::{
    Extension, Form,
    extract::{Query, State},
    response::{IntoResponse, Redirect},
};
use longarm_ledger::{devices::Device, workspaces::Workspace};
use longarm_protocol::{
    Access, Result, Status, WorkspaceId, refuse,
    tools::{AgentSend, GitSync, Tool, WorkspaceOpen},
};
use serde::Deserialize;
use serde_json::json;

use super::{Frame, messages, tools, words, work};
use crate::{
    state::Gateway,
    web::{PageResult, Sent, SignedIn},
};

/// Two steps stay under the minute at which proxies cut a request.
const STEP_SECONDS: u32 = 25;

#[derive(Deserialize)]
pub struct Wanted {
    workspace: Option<WorkspaceId>,
}

#[derive(Template)]
#[template(path = "console/new_task.html")]
struct NewTask {
    frame: Frame,
    workspace: Arc<Workspace>,
    device: Arc<Device>,
    is_online: bool,
    branch: String,
}

impl NewTask {
    fn is_read_only(&self) -> bool {
        self.device
            .inventory
            .folders
            .iter()
            .any(|folder| folder.path == self.workspace.root && folder.access == Access::Read)
    }
}

/// With no workspace named, it is for the one that was used last.
pub async fn show(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Query(wanted): Query<Wanted>,
) -> PageResult {
    let ledger = &gateway.ledger;
    let id = match wanted.workspace {
        Some(id) => id,
        None => {
            let known = ledger.workspaces.by_last_use(person.account_id).await?;
            // A worktree is one job's.
            let Some(last) = known.iter().find(|workspace| workspace.branch.is_none()) else {
                return Ok(Redirect::to("/projects").into_response());
            };
            last.id
        }
    };
    let workspace = tools::workspace(&gateway, &person, id).await?;
    let device = ledger.devices.get(person.account_id, workspace.device_id).await?;
    let (is_online, branch) =
        (ledger.links.is_online(&device).await, format!("longarm/{:06x}", rand::random::<u32>() >> 8));
    Frame::new(&person, "/new").around(|frame| NewTask { frame, workspace, device, is_online, branch })
}

#[derive(Deserialize)]
pub struct Job {
    workspace: WorkspaceId,
    message: String,
    #[serde(default)]
    agent: String,
    // A ticked box is sent, and another is not.
    plan_first: Option<String>,
    worktree: Option<String>,
    update_first: Option<String>,
    #[serde(default)]
    branch: String,
    /// `model-AGENT` and `effort-AGENT`, for every agent.
    #[serde(flatten)]
    choices: HashMap<String, String>,
}

pub async fn start(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Extension(sent): Extension<Sent>,
    Form(job): Form<Job>,
) -> PageResult<Redirect> {
    let project = tools::workspace(&gateway, &person, job.workspace).await?;
    messages::check_words(&job.message)?;
    if job.update_first.is_some() {
        let sync = GitSync { workspace_id: project.id, base: None };
        prepare(&gateway, &person, &project, sync, "The update", &sent).await?;
    }
    let workspace_id = match job.worktree {
        Some(_) => open_worktree(&gateway, &person, &project, job.branch.trim(), &sent).await?,
        None => project.id,
    };
    let [model, effort] =
        ["model", "effort"].map(|choice| job.choices.get(&format!("{choice}-{}", job.agent)));
    let send = tools::arguments::<AgentSend>(json!({
        "workspace_id": workspace_id, "message": job.message, "agent": job.agent, "model": model, "effort": effort,
        "plan_first": job.plan_first.is_some(),
    }));
    let attachments = messages::attachments(&gateway, &person, workspace_id, &sent).await?;
    let task = tools::act(
        &gateway,
        &person,
        send,
        json!({ "retry_token": sent.retry_token, "attachments": attachments }),
    )
    .await?;
    Ok(Redirect::to(&work::get(&gateway, person.account_id, task).await?.page()))
}

pub async fn open_worktree(
    gateway: &Gateway,
    person: &SignedIn,
    project: &Workspace,
    branch: &str,
    sent: &Sent,
) -> Result<WorkspaceId> {
    if branch.is_empty() {
        refuse!(InvalidArgument, "Give the worktree's branch a name.");
    }
    let open = WorkspaceOpen { path: project.path.clone(), branch: Some(branch.into()), setup_command: None };
    prepare(gateway, person, project, open, "The worktree", sent).await
}

/// A step that must be done before the next. Gives the workspace that it ends in.
async fn prepare(
    gateway: &Gateway,
    person: &SignedIn,
    project: &Workspace,
    step: impl Tool,
    name: &str,
    sent: &Sent,
) -> Result<WorkspaceId> {
    let device = gateway.ledger.devices.get(person.account_id, project.device_id).await?;
    if !gateway.ledger.links.is_online(&device).await {
        refuse!(
            DeviceOffline,
            "{name} needs the computer, which is offline, so nothing was sent. Go without it, or wait."
        );
    }
    let token = format!("{} {name}", sent.retry_token);
    let more = json!({ "device_id": device.id, "retry_token": token, "wait_seconds": STEP_SECONDS });
    let task = tools::finish(gateway, person, step, more).await?;
    match (task.heading.status, task.heading.workspace_id) {
        (Status::Completed, Some(id)) => Ok(id),
        (status, _) if status.is_final() => {
            let cause = task.standing.cause.unwrap_or(task.standing.label.into());
            refuse!(Conflict, "{name} failed, so nothing was sent. {cause}")
        }
        _ => refuse!(
            Unavailable,
            "{name} is not ready, so nothing was sent. It stands at “{}”: see Home, and start again once it is done.",
            task.standing.label
        ),
    }
}
