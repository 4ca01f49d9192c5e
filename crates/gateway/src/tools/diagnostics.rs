//! `connection_diagnostics`: each link of the chain from the host to an agent, and the first that is broken.

use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use longarm_protocol::{
    Code, Fields, Result, Scope, TaskId, budget, fields, frames::Operation, refuse,
    tools::ConnectionDiagnostics,
};
use serde::Serialize;

use super::Call;
use crate::{
    db,
    devices::{self, Device, choice},
    sessions,
};

const LINK_PATIENCE: Duration = Duration::from_secs(5);
const RECENT_CALLS: i64 = 10;

#[derive(Serialize)]
struct Check {
    check: &'static str,
    ok: bool,
    detail: String,
}

#[derive(Serialize, sqlx::FromRow)]
struct RecentCall {
    at: DateTime<Utc>,
    tool: String,
    milliseconds: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_code: Option<String>,
}

fn check(name: &'static str, outcome: Result<String>) -> Check {
    let ok = outcome.is_ok();
    Check { check: name, ok, detail: budget::brief(&outcome.unwrap_or_else(|error| error.message), 3_000) }
}

pub async fn diagnose(call: Call, arguments: ConnectionDiagnostics) -> Result<Fields> {
    let mut checks = vec![
        check("token", token(&call).await),
        check("scopes", scopes(&call)),
        check("ai_session", ai_session(&call).await),
    ];
    let device = choice::choose(&call.gateway, call.account(), call.stated_device()).await;
    match &device {
        Ok(device) => checks.extend([
            check("device", paired(device)),
            check("link", link(&call, device, &arguments).await),
            check("folders", folders(device)),
            check("agents", agents(device)),
        ]),
        Err(error) => checks.push(check("device", Err(error.clone()))),
    }
    let broken = checks.iter().find(|check| !check.ok);
    let all_well = "Every link works. A call that is missing from recent_calls never reached Longarm: the host stopped it.";
    Ok(fields! {
        "ok": broken.is_none(),
        "first_broken": broken.map(|check| check.check),
        "checks": checks,
        "scopes": Vec::from_iter(call.caller.scopes.iter().map(Scope::name)),
        "device_id": device.as_ref().ok().map(|device| device.id),
        "device_name": device.as_ref().ok().map(|device| &device.name),
        "recent_calls": recent_calls(&call).await?,
        "next": broken.map_or(all_well, |check| check.detail.as_str()),
    })
}

async fn token(call: &Call) -> Result<String> {
    let find = sqlx::query_as(
        "SELECT g.name, a.name, token_hash IS NULL FROM grants g JOIN accounts a ON a.id = account_id WHERE g.id = $1",
    );
    let (name, account, is_app): (String, String, bool) =
        find.bind(call.caller.grant_id).fetch_one(&call.gateway.db).await?;
    let kind = if is_app { "OAuth grant of" } else { "long-lived token" };
    Ok(format!("The {kind} {name:?} is valid, for the account {account:?}."))
}

fn scopes(call: &Call) -> Result<String> {
    let held = call.caller.scopes;
    if held.iter().next().is_none() {
        refuse!(
            NotAllowed,
            "No scope was granted, so no work can start. The user must connect again and tick some."
        );
    }
    Ok(format!(
        "Granted: {held}. Tools of other scopes are hidden until the user connects again and grants them."
    ))
}

async fn ai_session(call: &Call) -> Result<String> {
    Ok(match (call.task.ai_session_id, call.conversation()) {
        (Some(stated), _) => {
            sessions::check(&call.gateway, call.account(), stated).await?;
            format!("The AI session {stated} exists.")
        }
        (None, Some(own)) => format!("The host names this chat, so its AI session is {own}."),
        (None, None) => "The host names no chat. That is fine: each new peer is given an AI session.".into(),
    })
}

fn paired(device: &Device) -> Result<String> {
    if device.removed_at.is_some() {
        refuse!(
            NotFound,
            "{:?} was removed. The user must pair it again with `longarm device pair`.",
            device.name
        );
    }
    Ok(format!("{:?} is paired.", device.name))
}

async fn link(call: &Call, device: &Device, arguments: &ConnectionDiagnostics) -> Result<String> {
    let started = Instant::now();
    let echo = devices::ask(&call.gateway, device, Operation::new(arguments));
    tokio::time::timeout(LINK_PATIENCE, echo).await.map_err(|_| {
        Code::DeviceOffline.because(format!(
            "{:?} is linked but does not answer. The user must wake it, or check its network.",
            device.name
        ))
    })??;
    Ok(format!(
        "Longarm {} there answered in {} ms.",
        device.inventory.version,
        started.elapsed().as_millis()
    ))
}

fn folders(device: &Device) -> Result<String> {
    let inventory = &device.inventory;
    match (&inventory.problem, inventory.folders.len()) {
        (Some(problem), _) => refuse!(Unavailable, "The user must mend this on the computer: {problem}"),
        (None, 0) => refuse!(
            NotAllowed,
            "No folder is allowed. The user must run `longarm device allow FOLDER` there."
        ),
        (None, count) => Ok(format!("Allowed folders: {count}. Sandbox: {}.", inventory.sandbox)),
    }
}

fn agents(device: &Device) -> Result<String> {
    if device.inventory.agents.is_empty() {
        refuse!(
            AgentUnavailable,
            "No coding agent was found. The user must install one, or use `longarm device agent add`."
        );
    }
    Ok(format!(
        "Found: {}. `longarm doctor` on the computer starts each one.",
        device.inventory.agents.join(", ")
    ))
}

/// What arrived with this grant in the last day, newest first.
async fn recent_calls(call: &Call) -> Result<Vec<RecentCall>> {
    let gateway = &call.gateway;
    gateway.audit.flush(&gateway.db).await;
    Ok(sqlx::query_as(
        "SELECT at, tool, micros / 1000 AS milliseconds, task_id, error_code FROM audit
         WHERE account_id = $1 AND grant_id = $2 AND id > $3 ORDER BY id DESC LIMIT $4",
    )
    .bind(call.account())
    .bind(call.caller.grant_id)
    .bind(db::first_id_at(Utc::now() - TimeDelta::days(1)))
    .bind(RECENT_CALLS)
    .fetch_all(&gateway.db)
    .await?)
}
