//! Wakes the calls that wait for a task. Nothing polls, and a wait holds no database connection.

use std::{collections::HashMap, sync::Arc, time::Duration};

use longarm_protocol::TaskId;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::task::Task;

/// With replicas a wake-up can be lost, so a waiter also looks for itself this often.
const RECHECK: Duration = Duration::from_secs(2);

/// A task as committed.
pub struct Snapshot {
    pub task: Task,
    /// All of its output, when that is at hand, which saves a short task a read.
    pub output: Option<String>,
}

impl From<Task> for Snapshot {
    fn from(task: Task) -> Self {
        Self { task, output: None }
    }
}

/// `None` says only that the task changed.
type Latest = Option<Arc<Snapshot>>;

pub struct Watchers {
    senders: Mutex<HashMap<TaskId, watch::Sender<Latest>>>,
    has_replicas: bool,
}

impl Watchers {
    pub fn new(has_replicas: bool) -> Self {
        Self { senders: Mutex::default(), has_replicas }
    }

    pub fn watch(self: &Arc<Self>, id: TaskId) -> Watch {
        let changes = self.senders.lock().entry(id).or_insert_with(|| watch::Sender::new(None)).subscribe();
        Watch { watchers: self.clone(), id, changes: Some(changes) }
    }

    pub fn is_watched(&self, task: TaskId) -> bool {
        self.senders.lock().contains_key(&task)
    }

    pub fn wake(&self, task: TaskId) {
        if let Some(sender) = self.senders.lock().get(&task) {
            sender.send_replace(None);
        }
    }

    pub fn publish(&self, snapshot: Snapshot) {
        if let Some(sender) = self.senders.lock().get(&snapshot.task.id) {
            // Two writers may announce out of order. Only an end is sure to be the latest state.
            sender.send_replace(snapshot.task.stored_status.is_final().then(|| Arc::new(snapshot)));
        }
    }
}

pub struct Watch {
    watchers: Arc<Watchers>,
    id: TaskId,
    changes: Option<watch::Receiver<Latest>>,
}

impl Watch {
    /// Waits until the task may have changed. Safe to drop unfinished.
    pub async fn changed(&mut self) {
        let Some(changes) = &mut self.changes else { return };
        if self.watchers.has_replicas {
            let _ = tokio::time::timeout(RECHECK, changes.changed()).await;
        } else {
            let _ = changes.changed().await;
        }
    }

    pub(super) fn latest(&self) -> Latest {
        self.changes.as_ref()?.borrow().clone()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut senders = self.watchers.senders.lock();
        self.changes = None;
        if senders.get(&self.id).is_some_and(watch::Sender::is_closed) {
            senders.remove(&self.id);
        }
    }
}
