//! The page on which a person allows or denies one operation, or answers an agent's question.

use askama::Template;
use axum::{
    Form,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use longarm_protocol::{
    Approval, ApprovalId, Code, Decision, Fields, TaskId, fields_of,
    tools::{TaskApprove, TaskInput},
};
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::{
    Frame, Ids, act, words,
    work::{self, Work},
};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn},
};

#[derive(Template)]
#[template(path = "console/approval.html")]
struct ApprovalPage<'a> {
    frame: Frame,
    work: &'a Work,
    /// Absent if it lapsed unanswered.
    approval: Option<&'a Approval>,
    decision: Option<Decision>,
}

pub async fn show(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids((task, id)): Ids<(TaskId, ApprovalId)>,
) -> PageResult {
    let work = &work::get(&gateway, person.account_id, task).await?;
    let (answered, decision) = gateway.ledger.tasks.answered(&work.task, id).await?.unzip();
    let approval = answered.as_ref().or(work.task.pending_approval().filter(|pending| pending.id == id));
    let page = Frame::new(&person, "/").around(|frame| ApprovalPage { frame, work, approval, decision })?;
    Ok(if approval.is_some() { page } else { (StatusCode::NOT_FOUND, page).into_response() })
}

#[derive(Deserialize)]
pub struct Answer {
    decision: Decision,
}

pub async fn decide(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids((task, id)): Ids<(TaskId, ApprovalId)>,
    Form(Answer { decision }): Form<Answer>,
) -> PageResult {
    let work = work::get(&gateway, person.account_id, task).await?;
    let answer = TaskApprove { task_id: task, approval_id: id, decision, wait_seconds: None };
    match act(&gateway, &person, answer, Fields::new()).await {
        Ok(()) => Ok(Redirect::to(&work.page()).into_response()),
        Err(error) if error.code == Code::NotFound => show(State(gateway), person, Ids((task, id))).await,
        Err(error) => Err(error.into()),
    }
}

#[derive(Deserialize)]
pub struct Words {
    text: String,
}

pub async fn answer(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids((task, id)): Ids<(TaskId, ApprovalId)>,
    Form(Words { text }): Form<Words>,
) -> PageResult<Redirect> {
    let work = work::get(&gateway, person.account_id, task).await?;
    // The same answer sent twice is one task.
    let shared = fields_of(json!({ "retry_token": Uuid::new_v5(&id.0, text.as_bytes()) }));
    let answer = TaskInput { task_id: task, text: text.replace("\r\n", "\n"), question_id: Some(id) };
    act(&gateway, &person, answer, shared).await?;
    Ok(Redirect::to(&work.page()))
}
