//! The journal's SQL.

use std::{cell::Cell, ops::Deref, path::Path};

use longarm_protocol::{
    ArtifactId, DeviceId, JournalId, Report, TaskId,
    frames::{FromDevice, Millis},
};
use rusqlite::{Connection, OptionalExtension, Result, params};

use super::migrations::Pending;
use crate::artifacts::Artifacts;

/// An id outlives its task's deadline by this much.
const PRUNE_MARGIN: Millis = 60_000;

/// A report, ready for the link.
pub struct Entry {
    pub task_id: TaskId,
    pub mark: i64,
    pub seq: i32,
    pub is_last: bool,
    frame: Vec<u8>,
    artifacts: Artifacts,
}

impl Entry {
    pub fn of(mut report: Report, artifacts: Artifacts) -> Self {
        report.artifacts = artifacts.named();
        let (task_id, mark, seq, is_last) =
            (report.task_id, report.mark, report.seq, report.status.is_final());
        Self {
            task_id,
            mark,
            seq,
            is_last,
            frame: serde_json::to_vec(&FromDevice::Report(report)).expect("frames are plain data"),
            artifacts,
        }
    }
}

/// A task whose last report the gateway has not acknowledged.
pub struct Unsettled {
    pub mark: i64,
    pub acknowledged: i32,
    pub stored: i32,
    /// Its last report is among those stored.
    pub ended: bool,
}

pub struct Store {
    pub id: JournalId,
    connection: Connection,
    syncs: Cell<bool>,
}

impl Deref for Store {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Store {
    pub fn open(path: &Path, device: DeviceId, of_one_pairing: &[&str]) -> anyhow::Result<Self> {
        let mut connection = Connection::open(path)?;
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        let migrations = Pending::of(&connection)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 8388608",
        )?;
        migrations.apply(&mut connection)?;
        let known = connection
            .query_row("SELECT id FROM journal WHERE device = ?1", [device.0], |row| row.get(0))
            .optional()?;
        let store = Self {
            id: known.map_or_else(JournalId::generate, JournalId),
            connection,
            syncs: Cell::new(true),
        };
        if known.is_none() {
            // A new pairing starts a new history. The old gateway's reports are not for this one.
            store.transaction(true, || {
                store.execute_batch(
                    "DELETE FROM journal; DELETE FROM tasks; DELETE FROM reports; DELETE FROM artifacts",
                )?;
                for collection in of_one_pairing {
                    store.execute("DELETE FROM records WHERE collection = ?1", [collection])?;
                }
                store.execute("INSERT INTO journal VALUES (?1, ?2)", [store.id.0, device.0])
            })?;
        }
        Ok(store)
    }

    pub fn transaction<T>(&self, sync: bool, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.syncs.get() != sync {
            self.execute_batch(if sync {
                "PRAGMA synchronous = FULL"
            } else {
                "PRAGMA synchronous = NORMAL"
            })?;
            self.syncs.set(sync);
        }
        let transaction = self.unchecked_transaction()?;
        let outcome = work()?;
        transaction.commit()?;
        Ok(outcome)
    }

    pub fn claim(&self, id: TaskId, keep_until: Millis) -> Result<Option<i64>> {
        let mut insert =
            self.prepare_cached("INSERT INTO tasks (id, keep_until) VALUES (?1, ?2) ON CONFLICT DO NOTHING")?;
        Ok((insert.execute(params![id.0, keep_until])? == 1).then(|| self.last_insert_rowid()))
    }

    pub fn has_claimed(&self, id: TaskId) -> Result<bool> {
        self.prepare_cached("SELECT 1 FROM tasks WHERE id = ?1")?.exists([id.0])
    }

    pub fn append(&self, entry: &Entry) -> Result<()> {
        let mut insert = self.prepare_cached("INSERT OR REPLACE INTO reports VALUES (?1, ?2, ?3, ?4)")?;
        insert.execute(params![entry.mark, entry.seq, entry.is_last, entry.frame])?;
        for (id, bytes) in entry.artifacts.contents() {
            let mut insert = self.prepare_cached("INSERT INTO artifacts VALUES (?1, ?2, ?3, ?4)")?;
            insert.execute(params![id.0, entry.mark, entry.seq, &bytes[..]])?;
        }
        Ok(())
    }

    pub fn artifact(&self, id: ArtifactId) -> Result<Option<Vec<u8>>> {
        self.prepare_cached("SELECT bytes FROM artifacts WHERE id = ?1")?
            .query_row([id.0], |row| row.get(0))
            .optional()
    }

    pub fn frame(&self, mark: i64, seq: i32) -> Result<Vec<u8>> {
        self.prepare_cached("SELECT frame FROM reports WHERE mark = ?1 AND seq = ?2")?
            .query_row(params![mark, seq], |row| row.get(0))
    }

    pub fn acknowledge(&self, mark: i64, seq: i32, is_last: bool) -> Result<()> {
        self.prepare_cached("DELETE FROM reports WHERE mark = ?1 AND seq <= ?2")?
            .execute(params![mark, seq])?;
        self.prepare_cached("DELETE FROM artifacts WHERE mark = ?1 AND seq <= ?2")?
            .execute(params![mark, seq])?;
        let mut update =
            self.prepare_cached("UPDATE tasks SET acknowledged = ?2, settled = ?3 WHERE mark = ?1")?;
        update.execute(params![mark, seq, is_last]).map(drop)
    }

    /// Stops at the first id that must be kept. The row of `acknowledged_mark` stays, so marks never go back.
    pub fn prune(&self, time: Millis, acknowledged_mark: i64) -> Result<()> {
        let delete = "DELETE FROM tasks WHERE settled
                      AND mark < min(?2, coalesce((SELECT mark FROM tasks WHERE keep_until > ?1 ORDER BY mark LIMIT 1), ?2))";
        self.prepare_cached(delete)?.execute([time - PRUNE_MARGIN, acknowledged_mark]).map(drop)
    }

    /// The highest mark given out, and the highest acknowledged.
    pub fn marks(&self) -> Result<(i64, i64)> {
        let marks = "SELECT coalesce((SELECT max(mark) FROM tasks), 0),
                            coalesce((SELECT mark FROM tasks WHERE acknowledged > 0 ORDER BY mark DESC LIMIT 1), 0)";
        self.query_row(marks, [], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn unsettled(&self) -> Result<Vec<(TaskId, Unsettled)>> {
        let mut select = self.prepare(
            "SELECT id, mark, acknowledged, coalesce(max(seq), acknowledged), coalesce(max(is_last), 0)
             FROM tasks LEFT JOIN reports USING (mark) WHERE NOT settled GROUP BY mark",
        )?;
        let rows = select.query_map([], |row| {
            Ok((
                TaskId(row.get(0)?),
                Unsettled {
                    mark: row.get(1)?,
                    acknowledged: row.get(2)?,
                    stored: row.get(3)?,
                    ended: row.get(4)?,
                },
            ))
        });
        rows?.collect()
    }
}
