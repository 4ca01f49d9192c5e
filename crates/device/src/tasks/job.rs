//! A running task, as its tool sees it.

use std::{
    convert::Infallible,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use longarm_protocol::{
    Access, Code, Error, Fact, Fields, Note, PeerId, Result, Status, TaskId, frames::Order,
};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{approval::Approvals, draft::Draft};
use crate::{
    daemon::Daemon,
    policy::{Rules, Workspace},
};

/// How long news waits for more to join it. A task that ends sooner makes a single report.
const COALESCE: Duration = Duration::from_millis(40);

#[derive(Clone)]
pub enum Stop {
    Cancelled,
    Disallowed(Error),
    Shutdown,
}

pub struct Job {
    pub id: TaskId,
    pub daemon: Arc<Daemon>,
    pub(super) workspace_path: Option<String>,
    pub(super) approvals: Approvals,
    peer_id: Option<PeerId>,
    draft: Mutex<Draft>,
    news: Notify,
    /// The workspaces that it uses, with the access that they had then.
    relies_on: Mutex<Vec<Workspace>>,
    stop_reason: OnceLock<Stop>,
    stopping: CancellationToken,
}

/// For tools.
impl Job {
    /// The call's workspace, if the rules give it at least the access `needed`. If that is lowered, the job is stopped.
    pub fn workspace(&self, needed: Access) -> Result<Workspace> {
        self.workspace_at(Path::new(self.workspace_path.as_deref().unwrap_or_default()), needed)
    }

    /// The same for another real path, such as a worktree that the job made.
    pub fn workspace_at(&self, path: &Path, needed: Access) -> Result<Workspace> {
        let mut relies_on = self.relies_on.lock();
        let workspace = self.daemon.policy.rules().workspace(path, needed)?;
        relies_on.push(workspace.clone());
        Ok(workspace)
    }

    /// The peer that it opens or speaks to.
    pub fn peer_id(&self) -> Result<PeerId> {
        self.peer_id.ok_or_else(|| {
            Code::InvalidArgument.because("The gateway named no peer. The user must upgrade it.")
        })
    }

    /// Adds to the output. It waits while the journal is behind, and has taken `text` even if dropped meanwhile.
    pub async fn say(&self, text: &str) {
        let limit = self.daemon.limits().output_bytes;
        let is_full = self.edit(|draft| {
            draft.say(text, limit);
            draft.holds_a_full_report()
        });
        if is_full {
            self.report(Status::Running, None);
            self.daemon.journal.caught_up().await;
        }
    }

    /// Sets fields of the result. A null removes one. `phase` is also shown as progress.
    pub fn set(&self, fields: Fields) {
        self.edit(|draft| {
            draft.details.extend(fields);
            draft.details.retain(|_, value| !value.is_null());
            draft.details_changed = true;
        });
    }

    pub fn note(&self, note: Note) {
        self.edit(|draft| draft.note(note));
    }

    pub fn fact(&self, fact: Fact) {
        self.edit(|draft| draft.facts.push(fact));
    }

    /// Resolves when the job must stop. The tool ends its work and then returns this error.
    ///
    /// A tool that returns `Ok` has completed, whether or not it was asked to stop.
    pub async fn stopped(&self) -> Error {
        self.stopping.cancelled().await;
        self.stop_error()
    }

    pub fn check_stop(&self) -> Result<()> {
        if self.stopping.is_cancelled() { Err(self.stop_error()) } else { Ok(()) }
    }

    /// Drops `work` if the job must stop first.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.stopping.run_until_cancelled(work).await.unwrap_or_else(|| Err(self.stop_error()))
    }

    fn stop_error(&self) -> Error {
        match self.stop_reason.get() {
            Some(Stop::Disallowed(error)) => error.clone(),
            _ => Code::Unavailable.because("The task was stopped."),
        }
    }
}

/// For the runner.
impl Job {
    pub(super) fn new(daemon: Arc<Daemon>, order: Order) -> Self {
        Self {
            id: order.id,
            daemon,
            workspace_path: order.operation.workspace,
            approvals: Approvals::default(),
            peer_id: order.operation.peer_id,
            draft: Mutex::default(),
            news: Notify::new(),
            relies_on: Mutex::default(),
            stop_reason: OnceLock::new(),
            stopping: CancellationToken::new(),
        }
    }

    /// That it started is its first news.
    pub(super) fn begin(&self, mark: i64) {
        self.edit(|draft| draft.mark = mark);
    }

    pub(super) async fn report_as_it_goes(&self) -> Infallible {
        loop {
            self.news.notified().await;
            tokio::time::sleep(COALESCE).await;
            // What came during the sleep is in this report.
            futures_util::FutureExt::now_or_never(self.news.notified());
            self.report(Status::Running, None);
        }
    }

    pub(super) fn finish(&self, status: Status, error: Option<Error>) {
        self.edit(|draft| draft.details_changed |= draft.details.shift_remove("phase").is_some());
        self.report(status, error);
    }

    pub(super) fn stop(&self, reason: Stop) {
        let _ = self.stop_reason.set(reason);
        self.stopping.cancel();
    }

    pub(super) fn stop_reason(&self) -> Option<&Stop> {
        self.stop_reason.get()
    }

    pub(super) fn works_in(&self, folder: &Path) -> bool {
        self.relies_on.lock().iter().any(|used| used.path.starts_with(folder))
    }

    pub(super) fn stop_unless_allowed(&self, rules: &Rules) {
        if let Some(error) =
            self.relies_on.lock().iter().find_map(|used| rules.check_level_at(&used.path, used.access).err())
        {
            self.stop(Stop::Disallowed(
                error
                    .code
                    .because(format!("The task was stopped because the user narrowed its access. {error}")),
            ));
        }
    }

    pub(super) fn edit<T>(&self, change: impl FnOnce(&mut Draft) -> T) -> T {
        let outcome = change(&mut self.draft.lock());
        self.news.notify_one();
        outcome
    }

    fn report(&self, status: Status, error: Option<Error>) {
        // The lock is held while they are queued, which keeps them in order.
        let mut draft = self.draft.lock();
        draft
            .reports(self.id, status, error)
            .into_iter()
            .for_each(|report| self.daemon.journal.append(report));
    }
}
