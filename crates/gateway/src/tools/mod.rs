//! The tools, and the one path that every call takes through them.

mod agents;
mod arguments;
mod call;
mod catalogue;
mod commands;
mod devices;
mod diagnostics;
mod entry;
mod models;
mod plan;
mod reference;
mod schema;
mod sessions;
mod tasks;
mod waiting;
mod workspaces;

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

pub use arguments::count_values;
pub use call::{Call, Host, Progress};
pub use catalogue::catalogue;
pub use entry::Entry;
use longarm_protocol::{Fields, Result, fields, refuse};
pub use reference::reference;
use serde_json::Value;

use crate::{Gateway, audit, grants::Caller};

/// A refusal waits this many milliseconds, so that a caller who repeats at once costs the others little. With one
/// fixed delay, a flood's connections would all come back together.
const OVER_RATE_DELAY: Range<u64> = 50..350;

/// A call that outlasts the longest wait by this much is stuck on a silent database.
const OVERTIME: Duration = Duration::from_secs(30);

/// Runs a tool and records that it did. A refusal is a result with an `error` field.
pub async fn invoke(
    gateway: &Gateway,
    caller: Arc<Caller>,
    entry: &'static Entry,
    arguments: Fields,
    host: Host,
) -> Fields {
    let (id, at, started) = (uuid::Uuid::now_v7(), chrono::Utc::now(), Instant::now());
    let (account_id, grant_id) = (caller.account_id, caller.grant_id);
    let result = match check_rate(gateway, &caller) {
        // Calls over the limit are not recorded, or a flood would fill the audit log as fast as it came.
        Err(error) => {
            tokio::time::sleep(Duration::from_millis(rand::random_range(OVER_RATE_DELAY))).await;
            return fields! { "error": error };
        }
        Ok(()) => run(gateway, caller, entry, arguments, host)
            .await
            .unwrap_or_else(|error| fields! { "error": error }),
    };
    let text = |name: &str| result.get(name).and_then(Value::as_str);
    gateway.audit.add(audit::Record {
        id,
        account_id,
        grant_id,
        device_id: text("device_id").and_then(|id| id.parse().ok()),
        task_id: text("task_id").and_then(|id| id.parse().ok()),
        task_status: result.get("status").and_then(|status| serde::Deserialize::deserialize(status).ok()),
        at,
        micros: started.elapsed().as_micros() as i64,
        tool: entry.name,
        error_code: result.get("error").and_then(|error| serde_json::from_value(error["code"].clone()).ok()),
    });
    result
}

pub fn check_rate(gateway: &Gateway, caller: &Caller) -> Result<()> {
    if gateway.call_rate.as_ref().is_some_and(|rate| rate.check_key(&caller.account_id).is_err()) {
        let limit = gateway.settings.limits.rate_limit;
        refuse!(
            RateLimited,
            "This account is over its limit of {limit} calls a second. Wait a moment, then repeat the call."
        );
    }
    Ok(())
}

async fn run(
    gateway: &Gateway,
    caller: Arc<Caller>,
    entry: &'static Entry,
    arguments: Fields,
    host: Host,
) -> Result<Fields> {
    let arguments =
        arguments::normalise(&entry.parameters, arguments, gateway.settings.limits.max_message_bytes);
    catalogue::check_scopes(entry, arguments.as_ref().ok(), caller.scopes)?;
    let arguments = arguments?;
    let call = Call::new(gateway.clone(), caller, host, &arguments)?;
    let limit = Duration::from_secs(gateway.settings.limits.max_wait_seconds.max(50).into()) + OVERTIME;
    match tokio::time::timeout(limit, (entry.handler)(call, arguments)).await {
        Ok(result) => result,
        Err(_) => refuse!(
            Unavailable,
            "The gateway's database stopped answering. Repeat the call, with the same retry_token if it had one."
        ),
    }
}

/// Whether the tool takes `wait_seconds`.
pub fn waits(tool: &str) -> bool {
    catalogue()
        .get(tool)
        .is_some_and(|entry| entry.parameters.iter().any(|parameter| parameter.name == "wait_seconds"))
}
