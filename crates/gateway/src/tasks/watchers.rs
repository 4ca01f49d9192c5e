//! Wakes the calls that wait for a task. Nothing polls, and a wait holds no database connection.

use std::{collections::HashMap, sync::Arc, time::Duration};

use longarm_protocol::{Result, TaskId};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::Task;
use crate::Gateway;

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

#[derive(Default)]
pub struct Watchers(Mutex<HashMap<TaskId, watch::Sender<Latest>>>);

impl Watchers {
    pub fn is_watched(&self, task: TaskId) -> bool {
        self.0.lock().contains_key(&task)
    }

    pub fn wake(&self, task: TaskId) {
        if let Some(sender) = self.0.lock().get(&task) {
            sender.send_replace(None);
        }
    }

    pub(super) fn publish(&self, snapshot: Snapshot) {
        if let Some(sender) = self.0.lock().get(&snapshot.task.id) {
            // Two writers may announce out of order. Only an end is sure to be the latest state.
            sender.send_replace(snapshot.task.status.is_final().then(|| Arc::new(snapshot)));
        }
    }
}

pub struct Watch {
    gateway: Gateway,
    id: TaskId,
    changes: Option<watch::Receiver<Latest>>,
}

impl Watch {
    /// Make it before reading or storing the task, so that no change falls between.
    pub fn new(gateway: &Gateway, id: TaskId) -> Self {
        let changes =
            gateway.watchers.0.lock().entry(id).or_insert_with(|| watch::Sender::new(None)).subscribe();
        Self { gateway: gateway.clone(), id, changes: Some(changes) }
    }

    /// Waits until the task may have changed. Safe to drop unfinished.
    pub async fn changed(&mut self) {
        let Some(changes) = &mut self.changes else { return };
        match self.gateway.relay {
            Some(_) => drop(tokio::time::timeout(RECHECK, changes.changed()).await),
            None => drop(changes.changed().await),
        }
    }

    /// The state of `task` now.
    pub async fn refresh(&self, task: &Task) -> Result<Arc<Snapshot>> {
        match self.changes.as_ref().and_then(|changes| changes.borrow().clone()) {
            Some(snapshot) => Ok(snapshot),
            None => {
                Ok(Arc::new(Box::pin(super::get(&self.gateway.db, task.account_id, self.id)).await?.into()))
            }
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut watchers = self.gateway.watchers.0.lock();
        self.changes = None;
        if watchers.get(&self.id).is_some_and(watch::Sender::is_closed) {
            watchers.remove(&self.id);
        }
    }
}
