//! `connection_diagnostics`: each link of the chain from the host to an agent, and the first that is broken.

use std::time::{Duration, Instant};

use longarm_identity::grants;
use longarm_ledger::devices::Device;
use longarm_protocol::{
    Code, Result, Scope, budget,
    frames::Operation,
    refuse,
    tools::{ChainCheck, ConnectionDiagnostics, Diagnosis},
};

use crate::{audit::search, call::Call, handlers::Handle};

const LINK_PATIENCE: Duration = Duration::from_secs(5);
const RECENT_CALLS: i64 = 10;

impl Handle for ConnectionDiagnostics {
    async fn handle(self, call: &Call<'_>) -> Result<Diagnosis> {
        let mut checks = vec![
            check("token", token(call).await),
            check("scopes", scopes(call)),
            check("ai_session", ai_session(call).await),
        ];
        let device = call.choose_device().await;
        match &device {
            Ok(device) => checks.extend([
                check("device", paired(device)),
                check("link", link(call, device, &self).await),
                check("folders", folders(device)),
                check("agents", agents(device)),
            ]),
            Err(error) => checks.push(check("device", Err(error.clone()))),
        }
        call.services.audit.flush().await;
        let (broken, device) = (checks.iter().find(|check| !check.ok), device.ok());
        let all_well = "Every link works. A call that is missing from recent_calls never reached Longarm: the host stopped it.";
        Ok(Diagnosis {
            ok: broken.is_none(),
            first_broken: broken.map(|check| check.check),
            next: broken.map_or(all_well, |check| &check.detail).into(),
            checks,
            scopes: call.caller.scopes.iter().map(Scope::name).collect(),
            device_id: device.as_ref().map(|device| device.id),
            device_name: device.map(|device| device.name.clone()),
            recent_calls: search::of_last_day(&call.services.db, call.caller, RECENT_CALLS).await?,
        })
    }
}

fn check(name: &'static str, outcome: Result<String>) -> ChainCheck {
    let ok = outcome.is_ok();
    ChainCheck {
        check: name,
        ok,
        detail: budget::brief(&outcome.unwrap_or_else(|error| error.message), 3_000),
    }
}

async fn token(call: &Call<'_>) -> Result<String> {
    let in_force = grants::list(&call.services.db, Some(call.account())).await?;
    let Some(grant) = in_force.into_iter().find(|grant| Some(grant.id) == call.caller.grant_id) else {
        refuse!(NotAllowed, "The token has just been revoked. The user must connect again.");
    };
    let kind = if grant.is_token { "long-lived token" } else { "OAuth grant of" };
    Ok(format!("The {kind} {:?} is valid, for the account {:?}.", grant.name, grant.account))
}

fn scopes(call: &Call<'_>) -> Result<String> {
    let held = call.caller.scopes;
    if held.is_empty() {
        refuse!(
            NotAllowed,
            "No scope was granted, so no work can start. The user must connect again and tick some."
        );
    }
    Ok(format!(
        "Granted: {held}. Tools of other scopes are hidden until the user connects again and grants them."
    ))
}

async fn ai_session(call: &Call<'_>) -> Result<String> {
    Ok(match (call.task.ai_session_id, call.conversation()) {
        (Some(stated), _) => {
            call.ledger.sessions.check(call.account(), stated).await?;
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

async fn link(call: &Call<'_>, device: &Device, arguments: &ConnectionDiagnostics) -> Result<String> {
    let started = Instant::now();
    let echo = call.ledger.ask(device, Operation::new(arguments));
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
