//! The path of a call: its rate, its scopes, its arguments, its handler and its record.

use std::{
    num::NonZeroU32,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use longarm_identity::Caller;
use longarm_ledger::Ledger;
use longarm_protocol::{
    AccountId, Code, Fields, Result, WorkspaceId, fields_of, refuse,
    tools::{FileDownload, Tool, arguments},
};
use longarm_store::Workers;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::PgPool;
use tokio_util::sync::CancellationToken;

use crate::{
    audit,
    call::{Call, Front, Host, Limits, Reached, Services},
    catalogue::{Entry, catalogue},
    dispatch,
    downloads::RemoteFile,
    outcome::{Ended, Outcome},
    uploads,
};

/// A refusal waits this many milliseconds, so that a caller who repeats at once costs the others little. With one
/// fixed delay, a flood's connections would all come back together.
const OVER_RATE_DELAY: Range<u64> = 50..350;

/// A call that outlasts the longest wait by this much is stuck on a silent database.
const OVERTIME: Duration = Duration::from_secs(30);

pub struct Calls {
    services: Services,
    rate: Option<DefaultKeyedRateLimiter<AccountId>>,
}

impl Calls {
    pub fn start(
        db: &PgPool,
        ledger: Arc<Ledger>,
        front: Front,
        limits: Limits,
        workers: &Workers,
        stopping: CancellationToken,
    ) -> Self {
        let audit = Arc::new(audit::Log::new(db));
        workers.spawn("audit", &audit, |audit| async move { audit.write_behind().await });
        Self {
            services: Services { db: db.clone(), ledger, audit, limits, front, stopping },
            rate: NonZeroU32::new(limits.calls_a_second)
                .map(|rate| RateLimiter::keyed(Quota::per_second(rate))),
        }
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.services.ledger
    }

    pub fn audit(&self) -> &audit::Log {
        &self.services.audit
    }

    /// Runs a tool on arguments as a host sent them, and records that it did.
    pub async fn invoke(
        &self,
        caller: &Caller,
        entry: &'static Entry,
        arguments: Fields,
        host: Host,
    ) -> Ended {
        let (id, at, started) = (uuid::Uuid::now_v7(), chrono::Utc::now(), Instant::now());
        // Calls over the limit are not recorded, or a flood would fill the audit log as fast as it came.
        if let Err(error) = self.check_rate(caller) {
            tokio::time::sleep(Duration::from_millis(rand::random_range(OVER_RATE_DELAY))).await;
            return Ended { outcome: Outcome::Refused(error), device_id: None, took: started.elapsed() };
        }
        let reached = Reached::default();
        let outcome = match (self.run(caller, entry, arguments, host, &reached).await, reached.task_id.get()) {
            (Ok(outcome), _) => outcome,
            (Err(error), None) => Outcome::Refused(error),
            (Err(_), Some(&task_id)) => Outcome::Unreadable {
                task_id,
                error: Code::Unavailable.because(
                    "The task is stored, but the gateway cannot read it just now. Follow it with task_status; do not send it again.",
                ),
            },
        };
        let ended = Ended { outcome, device_id: reached.device_id.into_inner(), took: started.elapsed() };
        // Looking at a task that failed is no failure, and repeating its call is no second one.
        let (began, only_looked) = match &ended.outcome {
            Outcome::Task(view) if entry.starts_task() && !view.replayed => {
                (Some(view.heading.status), false)
            }
            outcome => (None, matches!(outcome, Outcome::Task(_))),
        };
        self.services.audit.add(audit::Record {
            id,
            account_id: caller.account_id,
            grant_id: caller.grant_id,
            device_id: ended.device_id,
            task_id: ended.outcome.task_id(),
            task_status: ended.outcome.task_status(),
            at,
            micros: ended.took.as_micros() as i64,
            tool: entry.name,
            is_open: began.is_some_and(|status| !status.is_final()),
            error_code: ended.outcome.error().filter(|_| !only_looked).map(|error| error.code),
        });
        ended
    }

    /// The same for the gateway's own code, which knows the tool. `shared` holds such arguments as `retry_token`.
    pub async fn invoke_typed<T: Tool>(
        &self,
        caller: &Caller,
        arguments: T,
        shared: Fields,
        host: Host,
    ) -> Ended {
        let arguments = fields_of(arguments).into_iter().chain(shared).collect();
        self.invoke(caller, catalogue().of::<T>(), arguments, host).await
    }

    /// For a tool that starts no task. Its answer is read as `A`.
    pub async fn query<A: DeserializeOwned>(
        &self,
        caller: &Caller,
        arguments: impl Tool,
        shared: Fields,
    ) -> Result<A> {
        match self.invoke_typed(caller, arguments, shared, Host::default()).await.outcome {
            Outcome::Answer(answer) => A::deserialize(answer.fields).map_err(|_| {
                Code::Unavailable.because("The gateway cannot read the computer's answer. Upgrade both.")
            }),
            other => Err(other.error().expect("a query is answered or refused").clone()),
        }
    }

    /// Stores files that came with a form, and gives them as the file parameters of a call with this retry token.
    pub async fn stage(
        &self,
        caller: &Caller,
        workspace: WorkspaceId,
        retry_token: &str,
        files: &[(String, Bytes)],
    ) -> Result<Value> {
        uploads::stage(&self.services, caller.account_id, workspace, retry_token, files).await
    }

    /// Asks the device about a file whose bytes are wanted.
    pub async fn open_file(&self, caller: &Caller, file: FileDownload) -> Result<RemoteFile> {
        let Services { ledger, .. } = &self.services;
        let facts = self.query(caller, file.clone(), Fields::new()).await?;
        let workspace = ledger.workspaces.get(caller.account_id, file.workspace_id).await?;
        let device = ledger.devices.get(caller.account_id, workspace.device_id).await?;
        let (workspace, links) = (workspace.path.clone(), ledger.links.clone());
        Ok(RemoteFile { facts, path: file.path, workspace, device, links })
    }

    pub fn check_rate(&self, caller: &Caller) -> Result<()> {
        if self.rate.as_ref().is_some_and(|rate| rate.check_key(&caller.account_id).is_err()) {
            let limit = self.services.limits.calls_a_second;
            refuse!(
                RateLimited,
                "This account is over its limit of {limit} calls a second. Wait a moment, then repeat the call."
            );
        }
        Ok(())
    }

    /// Frees the rate limits of accounts that have been quiet.
    pub fn forget_idle(&self) {
        self.rate.iter().for_each(|rate| rate.retain_recent());
    }

    async fn run(
        &self,
        caller: &Caller,
        entry: &Entry,
        arguments: Fields,
        host: Host,
        reached: &Reached,
    ) -> Result<Outcome> {
        let limits = self.services.limits;
        let arguments = arguments::normalise(&entry.parameters, arguments, limits.max_message_bytes);
        entry.check_scopes(arguments.as_ref().ok(), caller.scopes)?;
        let arguments = arguments?;
        let call = Call::new(&self.services, caller, host, reached, &arguments)?;
        let limit = Duration::from_secs(limits.max_wait_seconds.max(50).into()) + OVERTIME;
        match tokio::time::timeout(limit, dispatch::run(&call, entry, arguments)).await {
            Ok(outcome) => outcome,
            Err(_) => refuse!(
                Unavailable,
                "The gateway's database or the computer stopped answering. Repeat the call, with the same retry_token if it had one."
            ),
        }
    }
}
