//! A running task, as its tool sees it.

mod approval;
mod draft;
mod ending;
mod output;
mod parts;
mod pauses;
mod running;
mod steering;

use std::{
    convert::Infallible,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use longarm_protocol::{
    Access, Code, Error, Fact, Note, PeerId, Result, Status, TaskId, budget,
    frames::Operation,
    tools::{AgentFollowUp, Changes, Progress, Tool},
};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

pub use self::{approval::MAX_DETAIL_BYTES, output::Output, running::Running, steering::Steer};
use self::{approval::Questions, draft::Draft, steering::Steers};
use crate::{
    agent_slots::Slot,
    device::Device,
    policy::{Rules, Workspace},
};

/// How long news waits for more to join it. A task that ends sooner makes a single report.
const COALESCE: Duration = Duration::from_millis(40);

const MOST_TOLD: usize = 5;
const TOLD_WEIGHT: usize = 600;
const MOST_ADVICE: usize = 8;

#[derive(Clone)]
pub enum Stop {
    Cancelled,
    Disallowed(Error),
    Shutdown,
}

pub struct Job {
    pub id: TaskId,
    pub device: Arc<Device>,
    /// Those of the computer's own loopback that its sandboxes may reach.
    pub local_ports: OnceLock<Vec<u16>>,
    pub has_shell: bool,
    /// A repository's programs that a person has let it run without a sandbox.
    pub approved_programs: Mutex<Vec<String>>,
    /// Nobody is there to send it again.
    pub is_unattended: bool,
    /// For a task that the device began: what the gateway must hear before anything else of it.
    origin: Option<Fact>,
    agent_slot: Mutex<Option<Slot>>,
    questions: Questions,
    steers: Steers,
    peer_id: Option<PeerId>,
    draft: Mutex<Draft>,
    notices: Mutex<Vec<String>>,
    news: Notify,
    line_released: Notify,
    /// The workspaces that it uses, with the access that they had then.
    relies_on: Mutex<Vec<Workspace>>,
    stop_reason: OnceLock<Stop>,
    stopping: CancellationToken,
}

/// For tools.
impl Job {
    /// The workspace at a real path, if the rules give it at least the access `needed`. If that is lowered, the job
    /// is stopped.
    pub fn workspace_at(&self, path: &Path, needed: Access) -> Result<Workspace> {
        let mut relies_on = self.relies_on.lock();
        let workspace = self.device.policy.rules().workspace(path, needed)?;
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
        let limit = self.device.limits().output_bytes;
        let is_full = self.edit(|draft| {
            draft.say(text, limit);
            draft.holds_a_full_report()
        });
        if is_full {
            self.report(Status::Running, None);
            self.device.journal.caught_up().await;
        }
    }

    /// Says what it is doing.
    pub fn show_phase(&self, phase: impl Into<Option<String>>) {
        self.edit_progress(|progress| progress.phase = phase.into());
    }

    pub fn edit_progress(&self, change: impl FnOnce(&mut Progress)) {
        self.edit(|draft| change(draft.edit_progress()));
    }

    pub fn edit_changes(&self, change: impl FnOnce(&mut Changes)) {
        self.edit_progress(|progress| change(&mut progress.changes));
    }

    /// Adds a sentence to the result's `next`.
    pub fn advise(&self, sentence: String) {
        self.edit_progress(|Progress { advice, .. }| {
            if advice.len() < MOST_ADVICE && !advice.contains(&sentence) {
                advice.push(sentence);
            }
        });
    }

    pub fn list_as_told(&self, words: &str) {
        self.edit_progress(|Progress { told, .. }| {
            told.push(budget::brief(words, TOLD_WEIGHT));
            told.drain(..told.len().saturating_sub(MOST_TOLD));
        });
    }

    pub fn retract_advice(&self, sentence: &str) {
        self.edit_progress(|progress| progress.advice.retain(|given| given != sentence));
    }

    /// Adds to the result's `not_undoable`.
    pub fn cannot_undo(&self, what: String) {
        self.edit_changes(|changes| {
            if !changes.not_undoable.contains(&what) {
                changes.not_undoable.push(what);
            }
        });
    }

    /// Has its peer told these with the next message.
    pub fn tell_peer(&self, notices: Vec<String>) {
        self.notices.lock().extend(notices);
    }

    /// `message`, after whatever its peer has yet to be told.
    pub fn with_notices(&self, message: String) -> String {
        let notices = std::mem::take(&mut *self.notices.lock());
        notices.into_iter().rfold(message, |message, notice| format!("[Longarm: {notice}]\n\n{message}"))
    }

    pub fn has_untold_notices(&self) -> bool {
        !self.notices.lock().is_empty()
    }

    /// Adds an artifact to the result, unless that has no room for it.
    pub fn attach(&self, mime_type: &str, bytes: Vec<u8>) -> Result<()> {
        self.draft.lock().artifacts.add(mime_type, bytes)
    }

    /// From now on the tasks behind it in its line do not wait for its end. This is for a job that may go on
    /// indefinitely, such as one that waits for a person.
    pub fn release_line(&self) {
        self.line_released.notify_one();
    }

    pub fn note(&self, note: Note) {
        self.edit(|draft| draft.note(note));
    }

    pub fn fact(&self, fact: Fact) {
        self.edit(|draft| draft.fact(fact));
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
    pub fn new(device: Arc<Device>, id: TaskId, operation: Operation) -> Self {
        Self {
            id,
            device,
            local_ports: OnceLock::new(),
            has_shell: operation.has_shell,
            approved_programs: Mutex::default(),
            is_unattended: operation.is_unattended,
            origin: operation
                .peer_id
                .filter(|_| operation.tool == AgentFollowUp::NAME)
                .map(|id| Fact::PeerWentOn { id }),
            agent_slot: Mutex::default(),
            steers: Steers::default(),
            questions: Questions::asked_in(operation.workspace),
            peer_id: operation.peer_id,
            draft: Mutex::default(),
            notices: Mutex::default(),
            news: Notify::new(),
            line_released: Notify::new(),
            relies_on: Mutex::default(),
            stop_reason: OnceLock::new(),
            stopping: CancellationToken::new(),
        }
    }

    /// That it started is its first news.
    pub fn begin(&self, mark: i64) {
        self.edit(|draft| draft.mark = mark);
        if let Some(origin) = &self.origin {
            self.fact(origin.clone());
            self.report(Status::Running, None);
        }
    }

    async fn report_as_it_goes(&self) -> Infallible {
        loop {
            self.news.notified().await;
            tokio::time::sleep(COALESCE).await;
            // What came during the sleep is in this report.
            futures_util::FutureExt::now_or_never(self.news.notified());
            self.report(Status::Running, None);
        }
    }

    pub async fn line_released(&self) {
        self.line_released.notified().await;
    }

    pub fn mark_unstarted(&self) {
        self.edit_progress(|progress| progress.started = Some(false));
    }

    pub fn stop(&self, reason: Stop) {
        let _ = self.stop_reason.set(reason);
        self.stopping.cancel();
    }

    fn stop_reason(&self) -> Option<&Stop> {
        self.stop_reason.get()
    }

    fn works_in(&self, folder: &Path) -> bool {
        self.relies_on.lock().iter().any(|used| used.path.starts_with(folder))
    }

    fn stop_unless_allowed(&self, rules: &Rules) {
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

    fn edit<T>(&self, change: impl FnOnce(&mut Draft) -> T) -> T {
        let outcome = change(&mut self.draft.lock());
        self.news.notify_one();
        outcome
    }

    /// Empties the draft into the journal.
    pub fn report(&self, status: Status, error: Option<Error>) {
        if status.is_final() {
            self.steers.close();
            self.hold(None);
        }
        // The lock is held while they are queued, which keeps them in order.
        let mut draft = self.draft.lock();
        for (report, artifacts) in draft.reports(self.id, status, error) {
            self.device.journal.append(report, artifacts);
        }
    }
}
