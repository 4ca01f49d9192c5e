//! What a person does with changes: undo, commit, open a pull request, merge, update, close. Each leads to its task's page.

use axum::{Extension, Form, extract::State, response::Redirect};
use longarm_protocol::{
    Code, TaskId, WorkspaceId,
    tools::{GitMerge, GitPublish, GitReview, GitSync, Review, Tool, WorkspaceClose, WorkspaceUndo},
};
use serde::Deserialize;
use serde_json::json;

use super::{Ids, missing, new_task, tools, work};
use crate::{
    state::Gateway,
    web::{PageResult, Sent, SignedIn},
};

pub async fn undo(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(task_id): Ids<TaskId>,
    Extension(sent): Extension<Sent>,
    Form(fields): Form<Vec<(String, String)>>,
) -> PageResult<Redirect> {
    let workspace_id =
        work::get(&gateway, person.account_id, task_id).await?.workspace().ok_or_else(missing)?;
    let must_choose = fields.iter().any(|(name, _)| name == "choose");
    let paths = Vec::from_iter(fields.into_iter().filter(|(name, _)| name == "path").map(|(_, path)| path));
    if must_choose && paths.is_empty() {
        return Err(Code::InvalidArgument.because("Tick the files to take back.").into());
    }
    run(&gateway, &person, workspace_id, WorkspaceUndo { workspace_id, task_id, paths }, sent).await
}

#[derive(Deserialize)]
pub struct Branch {
    branch: String,
}

/// Gives the branch of one of a loop's attempts a worktree again.
pub async fn reopen(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<TaskId>,
    Extension(sent): Extension<Sent>,
    Form(Branch { branch }): Form<Branch>,
) -> PageResult<Redirect> {
    let source = work::get(&gateway, person.account_id, id).await?.task.workspace_id.ok_or_else(missing)?;
    let source = tools::workspace(&gateway, &person, source).await?;
    let workspace = new_task::open_worktree(&gateway, &person, &source, &branch, &sent).await?;
    Ok(Redirect::to(&format!("/workspaces/{workspace}/changes")))
}

#[derive(Deserialize)]
pub struct Commit {
    message: String,
    reach: Reach,
    /// Of the diff that the person saw.
    version: Option<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reach {
    Commit,
    Push,
    PullRequest,
}

pub async fn publish(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<WorkspaceId>,
    Extension(sent): Extension<Sent>,
    Form(Commit { message, reach, version }): Form<Commit>,
) -> PageResult<Redirect> {
    // With a path, no hosting service is asked.
    let look = tools::arguments::<GitReview>(json!({ "workspace_id": id, "path": "." }));
    if version.is_some()
        && tools::ask::<Review>(&gateway, &person, look, tools::nothing()).await?.version != version
    {
        return Err(Code::Conflict.because("The files have changed since you looked, so nothing was committed. This is how they stand now.").into());
    }
    let (push, pull_request) = (reach != Reach::Commit, reach == Reach::PullRequest);
    let publish =
        json!({ "workspace_id": id, "message": message, "push": push, "pull_request": pull_request });
    run(&gateway, &person, id, tools::arguments::<GitPublish>(publish), sent).await
}

pub async fn merge(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<WorkspaceId>,
    Extension(sent): Extension<Sent>,
) -> PageResult<Redirect> {
    run(&gateway, &person, id, GitMerge { workspace_id: id, base: None }, sent).await
}

pub async fn sync(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<WorkspaceId>,
    Extension(sent): Extension<Sent>,
) -> PageResult<Redirect> {
    run(&gateway, &person, id, GitSync { workspace_id: id, base: None }, sent).await
}

pub async fn close(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<WorkspaceId>,
    Extension(sent): Extension<Sent>,
) -> PageResult<Redirect> {
    run(&gateway, &person, id, WorkspaceClose { workspace_id: id, discard: true }, sent).await
}

async fn run(
    gateway: &Gateway,
    person: &SignedIn,
    workspace: WorkspaceId,
    arguments: impl Tool,
    sent: Sent,
) -> PageResult<Redirect> {
    tools::workspace(gateway, person, workspace).await?;
    let task = tools::act(gateway, person, arguments, json!({ "retry_token": sent.retry_token })).await?;
    Ok(Redirect::to(&format!("/tasks/{task}")))
}
