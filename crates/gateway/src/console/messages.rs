//! A person's words to a peer: a new turn, a steer of the running one, or a comment on a line.

use axum::{
    Extension, Form,
    extract::State,
    response::{IntoResponse, Redirect},
};
use longarm_ledger::{
    peers::{Kind, Peer},
    tasks::history::Filter,
};
use longarm_protocol::{
    Code, PeerId, Result, Status, WorkspaceId,
    tools::{AgentSendPeer, SessionSend, TaskInput},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Ids, missing, tools};
use crate::{
    state::Gateway,
    web::{PageResult, Sent, SignedIn},
};

/// How long a steer is waited for, to learn whether its turn had just ended.
const STEER_SECONDS: u32 = 3;

#[derive(Deserialize)]
pub struct Message {
    message: String,
    /// The line of a diff that it is about, in words.
    about: Option<String>,
    /// Given if it should wait for the running turn to end.
    later: Option<String>,
    start_at: Option<String>,
}

pub async fn send(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<PeerId>,
    Extension(sent): Extension<Sent>,
    Form(form): Form<Message>,
) -> PageResult {
    let peer = gateway.ledger.peers.find(person.account_id, id).await?.ok_or_else(missing)?;
    check_words(&form.message)?;
    let message = form.about.map(|line| format!("{line}\n\n")).unwrap_or_default() + &form.message;
    let mut more = json!({ "retry_token": sent.retry_token, "ai_session_id": peer.ai_session_id });
    match (peer.kind, peer.workspace_id) {
        (Kind::Agent, Some(workspace_id)) => {
            let may_steer = form.later.is_none() && form.start_at.is_none() && sent.files.is_empty();
            if !may_steer || !steer(&gateway, &person, &peer, &message, &sent).await? {
                more["start_at"] = form.start_at.into();
                more["attachments"] = attachments(&gateway, &person, workspace_id, &sent).await?;
                let send = json!({ "workspace_id": workspace_id, "peer_id": id, "message": message, "workflow_id": peer.workflow_id });
                tools::act(&gateway, &person, tools::arguments::<AgentSendPeer>(send), more).await?;
            }
        }
        _ => {
            let send = tools::arguments::<SessionSend>(json!({ "session_id": id, "message": message }));
            tools::act(&gateway, &person, send, more).await?;
        }
    }
    Ok(Redirect::to(&format!("/peers/{id}")).into_response())
}

pub fn check_words(message: &str) -> Result<()> {
    if message.trim().is_empty() {
        Err(Code::InvalidArgument.because("Write what the agent should do."))
    } else {
        Ok(())
    }
}

pub async fn attachments(
    gateway: &Gateway,
    person: &SignedIn,
    workspace: WorkspaceId,
    sent: &Sent,
) -> Result<Value> {
    gateway.calls.stage(&tools::caller(person), workspace, &sent.retry_token, &sent.files).await
}

/// False if no turn took the words, so that they should start one.
async fn steer(gateway: &Gateway, person: &SignedIn, peer: &Peer, text: &str, sent: &Sent) -> Result<bool> {
    let open =
        Filter { peer_id: Some(peer.id), finished: Some(false), urgent_first: true, ..Filter::default() };
    let first = gateway.ledger.tasks.list(person.account_id, open, 1).await?.pop();
    let Some(turn) = first.filter(|turn| turn.status() != Status::Queued && !turn.cancel_requested) else {
        return Ok(false);
    };
    let device = gateway.ledger.devices.get(person.account_id, turn.device_id).await?;
    // By the time that it is back, the turn may have ended.
    if !gateway.ledger.links.is_online(&device).await {
        return Ok(false);
    }
    let input = TaskInput { task_id: turn.id, text: text.into(), question_id: None };
    let more = json!({ "retry_token": format!("{} steer", sent.retry_token), "wait_seconds": STEER_SECONDS });
    match tools::finish(gateway, person, input, more).await {
        Ok(task) => Ok(task.heading.status != Status::Failed),
        Err(error) if matches!(error.code, Code::Conflict | Code::InvalidArgument) => Ok(false),
        Err(error) => Err(error),
    }
}
