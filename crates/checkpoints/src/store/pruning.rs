//! Drops the oldest tasks, and the contents that nothing names any more.

use std::{collections::HashSet, time::SystemTime};

use anyhow::Result;

use super::{Store, history::millis};
use crate::entry::{ChunkId, Entry};

impl Store {
    /// Past three quarters of the cap, goes down to five eighths, so that the next time is far off. The newest task
    /// stays.
    pub fn prune_to_cap(&self) -> Result<()> {
        let size = self.size()?;
        if size <= self.cap / 4 * 3 || size < self.size_when_pruned.get() + self.cap / 32 {
            return Ok(());
        }
        let oldest_quarter = "DELETE FROM tasks WHERE through_log IS NOT NULL AND number < (SELECT max(number) FROM tasks)
            AND number <= (SELECT min(number) + (max(number) - min(number)) / 4 FROM tasks WHERE through_log IS NOT NULL)";
        self.write(|| self.drop_unnamed())?;
        while self.size()? > self.cap / 8 * 5 && self.drop_tasks(oldest_quarter, ())? {}
        self.size_when_pruned.set(self.size()?);
        self.shrink()
    }

    pub fn prune_before(&self, time: SystemTime) -> Result<()> {
        let old = "DELETE FROM tasks WHERE through_log IS NOT NULL AND started_at < ?";
        // A store with nothing to drop is not written to, so its age shows that it is out of use.
        if self.drop_tasks(old, [millis(time)])? {
            self.size_when_pruned.set(0);
            self.shrink()?;
        }
        Ok(())
    }

    /// Whether there were any.
    fn drop_tasks(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<bool> {
        self.write(|| Ok(self.execute(sql, parameters)? > 0 && self.drop_unnamed().map(|()| true)?))
    }

    fn drop_unnamed(&self) -> Result<()> {
        self.execute(
            "DELETE FROM log WHERE number <= coalesce((SELECT min(after_log) FROM tasks), number)",
            (),
        )?;
        let (mut named, mut unnamed) = (HashSet::<ChunkId>::new(), Vec::<ChunkId>::new());
        let entries = "SELECT entry FROM entries WHERE copied > 0
                       UNION ALL SELECT before FROM log UNION ALL SELECT after FROM log";
        self.for_each(entries, (), |row| {
            named
                .extend(row.get::<_, Option<Entry>>(0)?.as_ref().and_then(Entry::chunks).unwrap_or_default());
            Ok(())
        })?;
        self.for_each("SELECT id FROM chunks", (), |row| {
            unnamed.extend(Some(row.get::<_, ChunkId>(0)?).filter(|id| !named.contains(id)));
            Ok(())
        })?;
        unnamed.iter().try_for_each(|id| self.execute("DELETE FROM chunks WHERE id = ?", [id]).map(drop))
    }

    fn shrink(&self) -> Result<()> {
        // Each step frees one page.
        self.for_each("PRAGMA incremental_vacuum", (), |_| Ok(()))?;
        self.sync()
    }
}
