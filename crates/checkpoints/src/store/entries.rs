//! The workspace as it was last seen.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};

use super::{Store, path_at};
use crate::{
    entry::{Content, Entry},
    places::to_bytes,
};

const MOST_ENTRIES: u64 = 1_000_000;

impl Store {
    pub fn entry(&self, path: &Path) -> Result<Option<Entry>> {
        self.find("SELECT entry FROM entries WHERE folder = ? AND name = ?", key(path), |row| row.get(0))
    }

    /// By their paths.
    pub fn entries_in(&self, folder: &Path) -> Result<BTreeMap<PathBuf, Entry>> {
        let mut entries = BTreeMap::new();
        self.for_each("SELECT name, entry FROM entries WHERE folder = ?", [to_bytes(folder)], |row| {
            entries.insert(folder.join(path_at(row, 0)?), row.get(1)?);
            Ok(())
        })?;
        Ok(entries)
    }

    /// Some of the files that are still to be copied, in order, from the one past `last`.
    pub fn deferred_after(&self, last: &Path) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        let sql = "SELECT folder, name FROM entries WHERE (folder, name) > (?, ?) AND is_deferred LIMIT 200";
        self.for_each(sql, key(last), |row| {
            paths.push(path_at(row, 0)?.join(path_at(row, 1)?));
            Ok(())
        })?;
        Ok(paths)
    }

    /// `old` must be what is stored now.
    pub fn replace_entry(&self, path: &Path, old: Option<&Entry>, new: Option<&Entry>) -> Result<()> {
        let ((count, bytes), (folder, name)) = (self.totals()?, key(path));
        let count = count + u64::from(new.is_some()) - u64::from(old.is_some());
        ensure!(
            count <= MOST_ENTRIES,
            "the workspace has over {MOST_ENTRIES} files; ignore generated ones in .gitignore, or open a subfolder"
        );
        match new {
            Some(entry) => {
                let is_deferred = matches!(entry.content(), Some(Content::Deferred { .. }));
                let values = (folder, name, entry, copied(new) as i64, is_deferred);
                self.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", values)?
            }
            None => self.execute("DELETE FROM entries WHERE folder = ? AND name = ?", (folder, name))?,
        };
        self.totals.set(Some((count, bytes + copied(new) - copied(old))));
        Ok(())
    }

    /// The size of the files whose content is copied, but for `except`.
    pub fn copied_bytes(&self, except: Option<&Entry>) -> Result<u64> {
        Ok(self.totals()?.1 - copied(except))
    }

    fn totals(&self) -> Result<(u64, u64)> {
        if self.totals.get().is_none() {
            let read = |row: &rusqlite::Row| Ok((row.get::<_, i64>(0)? as u64, row.get::<_, i64>(1)? as u64));
            self.totals.set(self.find("SELECT count(*), coalesce(sum(copied), 0) FROM entries", (), read)?);
        }
        Ok(self.totals.get().unwrap_or_default())
    }
}

fn copied(entry: Option<&Entry>) -> u64 {
    entry.filter(|entry| entry.chunks().is_some()).map_or(0, |entry| entry.stamp.size)
}

fn key(path: &Path) -> (Vec<u8>, Vec<u8>) {
    (path.parent().map(to_bytes).unwrap_or_default(), to_bytes(path.file_name().unwrap_or_default().as_ref()))
}
