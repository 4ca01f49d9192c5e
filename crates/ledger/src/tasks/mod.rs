//! Every task is stored here before it is sent, and every outcome before it is told.

/// A statement that gives [`Task`]s. Their columns go between its two parts, and come from a table named `t`.
macro_rules! query_tasks {
    ($($before:literal)+, $($after:literal)* $(, $argument:expr)* $(,)?) => {
        sqlx::query_as!(
            $crate::tasks::Task,
            $($before +)+ " t.id, t.account_id, t.device_id, t.workspace_id, t.peer_id, t.ai_session_id, t.tool, t.fingerprint,
                t.sent_to, t.status AS stored_status, t.cancel_requested, t.caller_told, t.has_artifacts, t.output_length,
                t.answered, t.created_at, t.held_until, t.expires_at, t.updated_at, t.finished_at, t.approval, t.error, t.details "
                $(+ $after)*
            $(, $argument)*
        )
    };
}

mod admission;
mod approvals;
mod confinement;
pub mod conversations;
mod delivery;
mod ending;
mod held;
pub mod history;
pub mod output;
mod recorder;
mod replay;
mod restore;
mod retention;
mod subscribers;
mod task;
mod unprompted;
mod watchers;
pub mod words;

use std::sync::Arc;

pub use admission::{Admitted, NewTask};
use chrono::{DateTime, Utc};
pub(crate) use delivery::Unfinished;
use longarm_protocol::{AccountId, ArtifactContent, Code, DeviceId, Result, TaskId, frames::DeviceLimits};
use longarm_store::writer::Queue;
use parking_lot::Mutex;
use sqlx::PgPool;
pub use subscribers::Subscribers;
pub use task::Task;
use uuid::Uuid;
use watchers::Watchers;
pub use watchers::{Snapshot, Watch};

use crate::{artifacts, drops::Drops, links::Links};

#[derive(Clone, Copy)]
pub struct Limits {
    /// Unfinished tasks for each device.
    pub max_open_tasks: u32,
    /// How long a task may wait to start.
    pub queue_seconds: u32,
    pub for_devices: DeviceLimits,
}

pub struct Tasks {
    db: PgPool,
    links: Arc<Links>,
    drops: Arc<Drops>,
    pub(crate) limits: Limits,
    admissions: Queue<admission::Row, Option<Task>>,
    reports: Queue<recorder::Batch, ()>,
    watchers: Arc<Watchers>,
    pub subscribers: Subscribers,
    /// Since when the database has been in sight. Tasks stored after this cannot have come from a backup.
    database_since: Mutex<DateTime<Utc>>,
}

impl Tasks {
    pub(crate) fn new(db: &PgPool, links: Arc<Links>, drops: Arc<Drops>, limits: Limits) -> Self {
        Self {
            db: db.clone(),
            admissions: Queue::new(db, admission::MAX_ROWS),
            reports: Queue::new(db, recorder::MAX_BATCHES),
            watchers: Arc::new(Watchers::new(links.has_replicas())),
            subscribers: Subscribers::default(),
            database_since: Utc::now().into(),
            links,
            drops,
            limits,
        }
    }

    /// Whether both writers can reach the database.
    pub fn can_write(&self) -> bool {
        self.admissions.can_write() && self.reports.can_write()
    }

    pub async fn get(&self, account: AccountId, id: TaskId) -> Result<Task> {
        let find = query_tasks!("SELECT", "FROM tasks t WHERE id = $1 AND account_id = $2", id.0, account.0);
        find.fetch_optional(&self.db).await?.ok_or_else(|| {
            Code::NotFound
                .because(format!("There is no task {id}. task_status without task_id lists recent ones."))
        })
    }

    /// Those of them that are still kept.
    pub async fn get_all(&self, account: AccountId, ids: &[TaskId]) -> Result<Vec<Task>> {
        let find = query_tasks!(
            "SELECT",
            "FROM tasks t WHERE id = ANY ($1) AND account_id = $2",
            ids as _,
            account.0
        );
        Ok(find.fetch_all(&self.db).await?)
    }

    pub async fn artifacts(&self, task: &Task) -> Result<Vec<ArtifactContent>> {
        if task.has_artifacts {
            Box::pin(artifacts::of_task(&self.db, task.id)).await
        } else {
            Ok(Vec::new())
        }
    }

    pub async fn artifact_ids(&self, task: &Task) -> Result<Vec<Uuid>> {
        if task.has_artifacts { artifacts::ids(&self.db, task.id).await } else { Ok(Vec::new()) }
    }

    pub async fn artifact(&self, task: &Task, id: Uuid) -> Result<Option<ArtifactContent>> {
        artifacts::get(&self.db, task.id, id).await
    }

    /// Has the owner told that work waits for an offline computer, unless that is back in time.
    pub async fn note_absence(&self, account: AccountId, device: DeviceId) -> Result<()> {
        sqlx::query!("SELECT FROM queue_offline($1, $2)", account.0, device.0).execute(&self.db).await?;
        Ok(())
    }

    /// Make it before reading or storing the task, so that no change falls between.
    pub fn watch(&self, id: TaskId) -> Watch {
        self.watchers.watch(id)
    }

    /// The state of a watched task now.
    pub async fn refresh(&self, watch: &Watch, task: &Task) -> Result<Arc<Snapshot>> {
        match watch.latest() {
            Some(snapshot) => Ok(snapshot),
            None => Ok(Arc::new(Box::pin(self.get(task.account_id, task.id)).await?.into())),
        }
    }

    /// For a task that another replica changed.
    pub(crate) fn wake(&self, task: TaskId) {
        self.subscribers.wake([task.0]);
        self.watchers.wake(task);
    }

    /// Tells waiters on every replica about committed changes.
    fn announce(&self, changes: impl IntoIterator<Item = Snapshot>) {
        let mut ids = Vec::new();
        for change in changes {
            let Task { id, account_id, peer_id, .. } = change.task;
            ids.push(id);
            self.subscribers.wake([id.0, account_id.0].into_iter().chain(peer_id.map(|peer| peer.0)));
            self.watchers.publish(change);
        }
        if let Some(relay) = self.links.relay.as_ref().filter(|_| !ids.is_empty()) {
            relay.tasks_changed(ids);
        }
    }
}
