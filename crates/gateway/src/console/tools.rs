//! Calls tools as the person, by the same path as an app does.

use std::sync::Arc;

use longarm_calls::{Host, Outcome, standing};
use longarm_identity::Caller;
use longarm_ledger::workspaces::Workspace;
use longarm_protocol::{
    Code, Error, Fields, Result, Scopes, TaskId, WorkspaceId, fields_of,
    tools::{TaskView, Tool},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::or_missing;
use crate::{state::Gateway, web::SignedIn};

pub fn caller(person: &SignedIn) -> Caller {
    Caller { account_id: person.account_id, grant_id: None, scopes: Scopes::all() }
}

/// It never waits: the page shows the rest, and an open page is no caller who saw the end. `more` holds such arguments
/// as `retry_token`.
pub async fn act(gateway: &Gateway, person: &SignedIn, arguments: impl Tool, more: Value) -> Result<TaskId> {
    let host = Host::default();
    host.hung_up.cancel();
    match gateway.calls.invoke_typed(&caller(person), arguments, fields_of(more), host).await.outcome {
        // A task's own error is shown on its page.
        Outcome::Task(view) => Ok(view.heading.task_id),
        Outcome::Unreadable { task_id, .. } => Ok(task_id),
        other => Err(refusal(&other)),
    }
}

/// For a quick step on which the next depends.
pub async fn finish(
    gateway: &Gateway,
    person: &SignedIn,
    arguments: impl Tool,
    more: Value,
) -> Result<Box<TaskView>> {
    match gateway
        .calls
        .invoke_typed(&caller(person), arguments, fields_of(more), Host::default())
        .await
        .outcome
    {
        Outcome::Task(view) => Ok(view),
        other => Err(refusal(&other)),
    }
}

pub async fn ask<A: DeserializeOwned>(
    gateway: &Gateway,
    person: &SignedIn,
    arguments: impl Tool,
    more: Value,
) -> Result<A> {
    gateway.calls.query(&caller(person), arguments, fields_of(more)).await.map_err(for_person)
}

/// A tool's arguments from those that matter here. The rest keep their defaults.
pub fn arguments<T: Tool>(given: Value) -> T {
    T::deserialize(Fields::from_iter(fields_of(given).into_iter().filter(|(_, value)| !value.is_null())))
        .expect("they are the tool's own")
}

pub fn nothing() -> Value {
    json!({})
}

pub async fn workspace(gateway: &Gateway, person: &SignedIn, id: WorkspaceId) -> Result<Arc<Workspace>> {
    let workspace = gateway.ledger.workspaces.get(person.account_id, id).await;
    workspace.map_err(or_missing)
}

fn refusal(outcome: &Outcome) -> Error {
    for_person(outcome.error().cloned().unwrap_or_else(|| Code::Internal.because("That started no task.")))
}

/// These name a tool as their mend.
fn for_person(error: Error) -> Error {
    error.code.because(match error.code {
        Code::PeerClosed => "This conversation is closed. Start a new task.",
        Code::DeviceOffline => "The computer is offline. Try again when it is back.",
        _ => return Error { message: standing::in_plain_words(&error.message), ..error },
    })
}
