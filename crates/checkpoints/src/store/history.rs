//! The log of changes, and each task's stretch of it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::Result;
use longarm_protocol::{PeerId, TaskId};

use super::{Store, path_at};
use crate::{
    entry::{Change, Entry},
    places::to_bytes,
};

const END_OF_LOG: &str = "SELECT seq FROM sqlite_sequence WHERE name = 'log'";

pub struct Task {
    pub started_at: SystemTime,
    after_log: i64,
    through_log: Option<i64>,
    pub needs_paths: bool,
}

impl Task {
    pub fn has_ended(&self) -> bool {
        self.through_log.is_some()
    }
}

#[derive(Default)]
pub struct Ending {
    /// Its changes may be another task's, or have come after its end.
    pub needs_paths: bool,
    /// Its peer took in what it was told.
    pub peer_heard: bool,
    /// What to tell each peer at its next turn.
    pub notice: Option<String>,
}

impl Store {
    pub fn log(&self, path: &Path, before: Option<&Entry>, after: Option<&Entry>) -> Result<()> {
        self.execute(
            "INSERT INTO log (path, before, after) VALUES (?, ?, ?)",
            (to_bytes(path), before, after),
        )
        .map(drop)
    }

    pub fn start_task(&self, id: TaskId, peer: Option<PeerId>) -> Result<()> {
        let values = (id.0, peer.map(|peer| peer.0), millis(SystemTime::now()), self.end_of_log()?);
        self.execute("INSERT INTO tasks (id, peer, started_at, after_log) VALUES (?, ?, ?, ?)", values)
            .map(drop)
    }

    pub fn end_task(&self, id: TaskId, ending: &Ending) -> Result<()> {
        let sql =
            "UPDATE tasks SET through_log = ?, needs_paths = ?, peer_heard = ?, notice = ? WHERE id = ?";
        self.execute(sql, (self.end_of_log()?, ending.needs_paths, ending.peer_heard, &ending.notice, id.0))
            .map(drop)
    }

    pub fn unended_tasks(&self) -> Result<Vec<TaskId>> {
        let mut ids = Vec::new();
        let sql = "SELECT id FROM tasks WHERE through_log IS NULL";
        self.for_each(sql, (), |row| row.get(0).map(|id| ids.push(TaskId(id))))?;
        Ok(ids)
    }

    pub fn task(&self, id: TaskId) -> Result<Option<Task>> {
        self.find(
            "SELECT started_at, after_log, through_log, needs_paths FROM tasks WHERE id = ?",
            [id.0],
            |row| {
                Ok(Task {
                    started_at: UNIX_EPOCH + Duration::from_millis(row.get::<_, i64>(0)? as u64),
                    after_log: row.get(1)?,
                    through_log: row.get(2)?,
                    needs_paths: row.get(3)?,
                })
            },
        )
    }

    /// Each path in the task's stretch, in order. Some may have ended as they began.
    pub fn changes(&self, task: &Task) -> Result<Vec<Change>> {
        let mut changes = BTreeMap::<PathBuf, Change>::new();
        let sql = "SELECT path, before, after FROM log WHERE number > ? AND number <= ? ORDER BY number";
        self.for_each(sql, [task.after_log, task.through_log.unwrap_or(i64::MAX)], |row| {
            let (path, before) = (path_at(row, 0)?.into_owned(), row.get(1)?);
            changes.entry(path.clone()).or_insert(Change { path, before, after: None }).after = row.get(2)?;
            Ok(())
        })?;
        Ok(changes.into_values().collect())
    }

    /// The notices since the last turn that the peer heard, or else since its first.
    pub fn notices_for(&self, peer: PeerId) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        let sql = "SELECT notice FROM tasks WHERE notice IS NOT NULL AND number > coalesce(
                       (SELECT max(number) FROM tasks WHERE peer = ?1 AND peer_heard = 1),
                       (SELECT min(number) FROM tasks WHERE peer = ?1 AND peer_heard = 0)) ORDER BY number";
        self.for_each(sql, [peer.0], |row| row.get(0).map(|notice| notices.push(notice)))?;
        Ok(notices)
    }

    pub fn end_of_log(&self) -> Result<i64> {
        Ok(self.find(END_OF_LOG, (), |row| row.get(0))?.unwrap_or(0))
    }
}

pub(super) fn millis(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
