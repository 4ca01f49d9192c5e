//! One workspace's entries, contents and history. They share a SQLite file, so no crash can set them at odds.

mod contents;
mod entries;
mod history;
mod pruning;

use std::{
    cell::Cell,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use bstr::ByteSlice;
pub use history::Ending;
use rusqlite::{
    Connection, OptionalExtension, Params, Row, ToSql,
    types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef},
};

use crate::entry::Entry;

const FORMAT: u32 = 1;
const PAGE: u64 = 4096;

/// A long scan commits this often, in bytes, which keeps the write-ahead log small.
const BATCH: u64 = 16 << 20;

pub struct Store {
    connection: Connection,
    folder: PathBuf,
    /// The most that the file may hold, in bytes.
    pub cap: u64,
    /// How many entries there are, and the size of those whose content is copied.
    totals: Cell<Option<(u64, u64)>>,
    uncommitted: Cell<u64>,
    size_when_pruned: Cell<u64>,
}

impl Store {
    pub fn open(file: &Path, cap: u64) -> Result<Self> {
        let connection = Connection::open(file)?;
        connection.set_prepared_statement_cache_capacity(32);
        connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
        let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(format <= FORMAT, "a newer Longarm wrote this workspace's checkpoints, so upgrade this one");
        connection.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -1024",
        )?;
        if format == 0 {
            let schema = include_str!("schema.sql");
            connection.execute_batch(&format!(
                "PRAGMA page_size = {PAGE}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
                 BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT"
            ))?;
        }
        let (totals, uncommitted, size_when_pruned) = Default::default();
        Ok(Self { connection, folder: file.with_file_name("."), cap, totals, uncommitted, size_when_pruned })
    }

    /// Does `work` in a transaction. Only the writing of contents commits a part of it early.
    pub fn write<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // After a panic.
        self.roll_back();
        self.execute("BEGIN", ())?;
        let outcome = work().and_then(|outcome| self.execute("COMMIT", ()).map(|_| outcome));
        if outcome.is_err() {
            self.totals.set(None);
            self.roll_back();
        }
        outcome
    }

    /// Makes all that is committed survive a power cut.
    pub fn sync(&self) -> Result<()> {
        Ok(self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    /// In bytes, without the pages that are free.
    pub fn size(&self) -> Result<u64> {
        let pragma = |sql| self.find(sql, (), |row| row.get::<_, i64>(0)).map(Option::unwrap_or_default);
        let pages = pragma("PRAGMA page_count")? - pragma("PRAGMA freelist_count")?;
        Ok(pages as u64 * PAGE)
    }

    fn roll_back(&self) {
        if !self.connection.is_autocommit() {
            self.totals.set(None);
            let _ = self.execute("ROLLBACK", ());
        }
    }

    fn commit_if_large(&self, written: u64) -> Result<()> {
        self.uncommitted.update(|bytes| bytes + written);
        if self.uncommitted.get() > BATCH {
            self.uncommitted.set(0);
            self.connection.execute_batch("COMMIT; BEGIN")?;
        }
        Ok(())
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(parameters)?)
    }

    fn find<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(parameters, read).optional()?)
    }

    fn for_each(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<()>,
    ) -> Result<()> {
        Ok(self.connection.prepare_cached(sql)?.query_map(parameters, read)?.collect::<Result<(), _>>()?)
    }
}

fn path_at<'a>(row: &'a Row, column: usize) -> rusqlite::Result<std::borrow::Cow<'a, Path>> {
    Ok(row.get_ref(column)?.as_blob()?.to_path_lossy())
}

impl ToSql for Entry {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(postcard::to_stdvec(self).expect("plain data").into())
    }
}

impl FromSql for Entry {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        postcard::from_bytes(value.as_blob()?).map_err(FromSqlError::other)
    }
}
