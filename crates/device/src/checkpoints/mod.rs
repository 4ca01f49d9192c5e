//! Records what each task changes in its workspace, so that it can be shown and undone.

mod batch;
mod shelf;
mod summary;
mod upkeep;

use std::{
    collections::HashMap,
    path::PathBuf,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use longarm_checkpoints::{Checkpoints as Store, Ending, Location, Recorded, Recording};
use longarm_protocol::{Access, Code, Error, Result, TaskId, budget, refuse};
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedMutexGuard, oneshot::Receiver},
    time::timeout,
};

use self::batch::{Answer, Batch};
pub use self::{
    shelf::remove_denied,
    summary::{Reach, with_reason},
};
use crate::{blocking::blocking, device::Device, job::Job, policy::Workspace};

/// A shorter wait for the checkpoint is not worth a phase.
const NOTICEABLE: Duration = Duration::from_millis(200);

const KEPT_DAYS: u64 = 7;

pub struct Checkpoints {
    device: Arc<Device>,
    /// By their workspaces' paths.
    open: Mutex<HashMap<PathBuf, (Slot, Instant)>>,
    /// Each running task's workspace, and whether another has overlapped it.
    running: Mutex<HashMap<TaskId, (PathBuf, bool)>>,
}

#[derive(Clone, Default)]
struct Slot {
    /// Empty until it is opened, which blocks.
    store: Arc<tokio::sync::Mutex<Option<Store>>>,
    waiting: Arc<Mutex<Batch>>,
}

/// A task's checkpoint, from before its work until [`Self::end`].
pub struct Checkpoint<'a> {
    checkpoints: &'a Checkpoints,
    job: &'a Job,
    workspace: Workspace,
    /// `None` if it could not be made.
    pub recording: Option<Recording>,
    /// What undos have done since the task's peer last heard.
    notices: Vec<String>,
}

impl Checkpoints {
    pub fn new(device: Arc<Device>) -> Self {
        Self { device, open: Mutex::default(), running: Mutex::default() }
    }

    /// Does `work` between two checkpoints.
    pub async fn around<T>(
        &self,
        job: &Job,
        workspace: &Workspace,
        reach: Reach,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut checkpoint = self.begin(job, workspace).await?;
        job.tell_peer(std::mem::take(&mut checkpoint.notices));
        let rules = self.device.policy.rules();
        let top = matches!(reach, Reach::Anywhere).then(|| rules.top_above(workspace, Access::Ask)).flatten();
        let outcome = match top {
            Some(top) => Box::pin(self.around_top(job, workspace, top, work)).await,
            None => work.await,
        };
        let peer_heard = outcome.is_ok() && !job.has_untold_notices();
        checkpoint.end(reach, Ending { peer_heard, ..Ending::default() }).await;
        outcome
    }

    /// Work in a repository's subfolder can change the rest too, such as a lock file at its top.
    async fn around_top<T>(
        &self,
        job: &Job,
        workspace: &Workspace,
        top: Workspace,
        work: impl Future<Output = T>,
    ) -> T {
        let begun = self.in_batch(&top, |batch| batch.begin(job.id, None)).await;
        let outcome = work.await;
        let beside =
            Reach::Beside(workspace.path.strip_prefix(&top.path).unwrap_or(&workspace.path).to_owned());
        let ended = async {
            let ((recording, _), ending) = (begun?, Ending { needs_paths: true, ..Ending::default() });
            self.in_batch(&top, |batch| batch.end(recording, ending, beside)).await
        };
        let top = top.path.display();
        match ended.await.map(|found| found.changed_files.unwrap_or_default()) {
            Ok(changed) if changed.is_empty() => {}
            Ok(changed) => job.cannot_undo(format!(
                "{} in {top}, outside this workspace; open that folder, and undo the task there with paths",
                budget::fitted(changed, 600).join(", ")
            )),
            Err(error) => {
                job.cannot_undo(format!("anything else in {top}, which has no checkpoint: {error}"))
            }
        }
        outcome
    }

    /// Fails only if the job is stopped. A task that has no checkpoint says so, and runs.
    pub async fn begin<'a>(&'a self, job: &'a Job, workspace: &Workspace) -> Result<Checkpoint<'a>> {
        self.note_start(job.id, workspace);
        self.begin_beside(job, workspace).await
    }

    /// For a job whose part does the work there, so that the two do not count as overlapping.
    pub async fn begin_beside<'a>(&'a self, job: &'a Job, workspace: &Workspace) -> Result<Checkpoint<'a>> {
        let mut checkpoint = Checkpoint {
            checkpoints: self,
            job,
            workspace: workspace.clone(),
            recording: None,
            notices: Vec::new(),
        };
        let (id, peer) = (job.id, job.peer_id().ok());
        let mut beginning = pin!(self.in_batch(workspace, |batch| batch.begin(id, peer)));
        let begun = match timeout(NOTICEABLE, &mut beginning).await {
            Ok(begun) => begun,
            Err(_) => {
                job.show_phase("Saving a checkpoint of the folder".to_owned());
                let begun = job.unless_stopped(async { Ok(beginning.await) }).await;
                job.show_phase(None);
                begun.inspect_err(|_| job.mark_unstarted())?
            }
        };
        match begun {
            Ok((recording, notices)) => {
                (checkpoint.recording, checkpoint.notices) = (Some(recording), notices)
            }
            Err(error) => job.cannot_undo(format!("anything, since no checkpoint could be made: {error}")),
        }
        Ok(checkpoint)
    }

    pub async fn recorded(&self, workspace: &Workspace, id: TaskId) -> Result<Recorded> {
        let is_known = shelf::has(&self.device.home, &workspace.path);
        let recorded =
            if is_known { self.with(workspace, move |store| store.recorded(id)).await } else { Ok(None) };
        let Some(recorded) = recorded.map_err(failure)? else {
            refuse!(
                NotFound,
                "This workspace has no checkpoint of that task. Pass the workspace_id from the task's own result. A \
                 checkpoint goes after {KEPT_DAYS} days, or sooner when newer ones need its room."
            );
        };
        Ok(recorded)
    }

    /// Has a workspace's store to itself, away from the daemon's thread.
    pub async fn with<T: Send + 'static>(
        &self,
        workspace: &Workspace,
        work: impl FnOnce(&mut Store) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let slot = self.slot(workspace).store.lock_owned().await;
        self.on_store(slot, workspace, |store| work(store?)).await
    }

    /// Whoever gets the store first serves all who wait.
    async fn in_batch<T>(
        &self,
        workspace: &Workspace,
        join: impl FnOnce(&mut Batch) -> Receiver<Answer<T>>,
    ) -> Answer<T> {
        let Slot { store, waiting } = self.slot(workspace);
        let mut answer = join(&mut waiting.lock());
        let answer = tokio::select! {
            biased;
            answer = &mut answer => answer,
            slot = store.lock_owned() => {
                let run = move |store: anyhow::Result<&mut Store>| {
                    let batch = std::mem::take(&mut *waiting.lock());
                    batch.run(store)
                };
                self.on_store(slot, workspace, run).await;
                answer.await
            }
        };
        answer.unwrap_or_else(|_| Err("the daemon hit a fault".into()))
    }

    fn slot(&self, workspace: &Workspace) -> Slot {
        let mut open = self.open.lock();
        let (slot, used) =
            open.entry(workspace.path.clone()).or_insert_with(|| (Slot::default(), Instant::now()));
        *used = Instant::now();
        slot.clone()
    }

    async fn on_store<T: Send + 'static>(
        &self,
        mut slot: OwnedMutexGuard<Option<Store>>,
        workspace: &Workspace,
        work: impl FnOnce(anyhow::Result<&mut Store>) -> T + Send + 'static,
    ) -> T {
        let (device, workspace) = (self.device.clone(), workspace.clone());
        blocking(move || work(open(&mut slot, &device, &workspace))).await
    }

    fn note_start(&self, id: TaskId, workspace: &Workspace) {
        let (mut running, mut is_overlapped) = (self.running.lock(), false);
        for (other, other_is_overlapped) in running.values_mut() {
            if other.starts_with(&workspace.path) || workspace.path.starts_with(other) {
                (*other_is_overlapped, is_overlapped) = (true, true);
            }
        }
        running.insert(id, (workspace.path.clone(), is_overlapped));
    }
}

fn open<'a>(
    slot: &'a mut Option<Store>,
    device: &Device,
    workspace: &Workspace,
) -> anyhow::Result<&'a mut Store> {
    let rules = device.policy.rules();
    // A task that is stopped because its folder was denied must not copy that folder again.
    rules.check_level_at(&workspace.path, Access::Read)?;
    slot.take_if(|_| !shelf::has(&device.home, &workspace.path));
    let cap = rules.config.checkpoint_cap();
    let location = workspace.open().map(|folder| Location { folder, allowed: workspace.allowed.clone() });
    let Some(store) = slot else {
        let location = location?;
        return Ok(slot.insert(Store::open(&shelf::prepare(&device.home, &workspace.path)?, cap, location)?));
    };
    // A task may have deleted the workspace's own folder, which the old handle shows as empty.
    if let Ok(location) = location {
        store.follow(location, cap);
    }
    Ok(store)
}

impl Checkpoint<'_> {
    /// Puts what changed into the task's result.
    pub async fn end(mut self, reach: Reach, ending: Ending) {
        let Some(recording) = self.recording.take() else { return };
        let (checkpoints, id) = (self.checkpoints, self.job.id);
        let is_overlapped =
            checkpoints.running.lock().get(&id).is_some_and(|(_, is_overlapped)| *is_overlapped);
        let ending = Ending { needs_paths: is_overlapped, ..ending };
        let ended = checkpoints.in_batch(&self.workspace, |batch| batch.end(recording, ending, reach));
        match ended.await {
            Ok(mut found) => self.job.edit_changes(|changes| {
                changes.not_undoable.append(&mut found.not_undoable);
                (changes.changed_files, changes.more_changed_files) =
                    (found.changed_files, found.more_changed_files);
                changes.overlapped = is_overlapped.then_some(true);
            }),
            Err(error) => self.job.cannot_undo(format!(
                "anything for now, since what it changed could not be saved: {error}. Its start is saved"
            )),
        }
    }
}

impl Drop for Checkpoint<'_> {
    fn drop(&mut self) {
        self.checkpoints.running.lock().remove(&self.job.id);
    }
}

pub fn failure(error: anyhow::Error) -> Error {
    error.downcast().unwrap_or_else(|error| {
        Code::Unavailable.because(format!(
            "The computer cannot use this workspace's checkpoints: {error:#}. If its disk is full, the user must free some."
        ))
    })
}
