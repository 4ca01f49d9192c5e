//! The page on which a person allows or denies one operation, or answers an agent's question.

use askama::Template;
use axum::{
    Form,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use longarm_protocol::{
    Approval, ApprovalId, Code, Decision, Error, TaskId,
    tools::{TaskApprove, TaskInput},
};
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::{
    Frame, Ids, markdown, tools, words,
    work::{self, Work},
};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn},
};

/// How long an answer is waited for, to learn whether the agent takes it.
const ANSWER_SECONDS: u32 = 3;

#[derive(Template)]
#[template(path = "console/approval.html")]
struct ApprovalPage<'a> {
    frame: Frame,
    work: &'a Work,
    /// Absent if it lapsed unanswered.
    approval: Option<&'a Approval>,
    decision: Option<Decision>,
}

impl ApprovalPage<'_> {
    /// The heading, and what more must be said. An answer is nothing until the computer has it.
    fn state(&self, approval: &Approval) -> (&'static str, Option<&'static str>) {
        let task = &self.work.task;
        match (self.decision, approval.options.is_some()) {
            (None, true) => ("The agent asks", None),
            (None, false) => ("Allow this?", None),
            (Some(_), true) => ("Skipped", None),
            (Some(Decision::Deny), _) => ("Denied", None),
            _ if task.progress().lapsed_approvals.contains(&approval.id) => (
                "Too late",
                Some(
                    "Your yes did not reach the computer in time, so this did not run. Send the task again to be asked anew.",
                ),
            ),
            _ if task.is_still_asking(approval.id) => (
                "Your yes is on its way",
                Some("It counts only if the computer gets it before the request runs out."),
            ),
            (Some(Decision::Allow), _) => ("Allowed", None),
            (Some(Decision::AllowAlways), _) => ("Always allowed", None),
        }
    }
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
) -> PageResult<Redirect> {
    let work = work::get(&gateway, person.account_id, task).await?;
    let answer = TaskApprove { task_id: task, approval_id: id, decision, wait_seconds: None };
    match tools::act(&gateway, &person, answer, tools::nothing()).await {
        Ok(_) => Ok(Redirect::to(&work.page())),
        // Its page says what became of it.
        Err(error) if error.code == Code::NotFound => {
            Ok(Redirect::to(&format!("/tasks/{task}/approvals/{id}")))
        }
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
    let more = json!({ "retry_token": Uuid::new_v5(&id.0, text.as_bytes()), "wait_seconds": ANSWER_SECONDS });
    let closed = |error: Error| match error.code {
        Code::Conflict => error
            .code
            .because("That question is no longer open. Send your answer as a message if it still matters."),
        _ => error,
    };
    let input = TaskInput { task_id: task, text, question_id: Some(id) };
    let given = tools::finish(&gateway, &person, input, more).await.map_err(closed)?;
    if let Some(error) = given.heading.error {
        let unfit = Code::InvalidArgument
            .because("The agent takes only one of its options here, or the number that it asks for.");
        return Err(if error.code == unfit.code { unfit } else { closed(error) }.into());
    }
    Ok(Redirect::to(&work.page()))
}
