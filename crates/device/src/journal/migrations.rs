//! The journal's schema, step by step. SQLite's `user_version` counts the steps that a file has had.

use anyhow::Context;
use rusqlite::Connection;

/// A step that has been released never changes.
const STEPS: &[&str] = &[
    include_str!("migrations/0001_tasks_reports_and_records.sql"),
    include_str!("migrations/0002_artifacts.sql"),
];

/// The steps that a journal has yet to take.
pub struct Pending(&'static [&'static str]);

impl Pending {
    /// Writes nothing.
    pub fn of(connection: &Connection) -> anyhow::Result<Self> {
        let taken: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        STEPS
            .get(taken as usize..)
            .map(Self)
            .context("it was written by a newer Longarm, so upgrade this one")
    }

    /// Takes all of them or none.
    pub fn apply(self, connection: &mut Connection) -> rusqlite::Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let transaction = connection.transaction()?;
        self.0.iter().try_for_each(|step| transaction.execute_batch(step))?;
        transaction.pragma_update(None, "user_version", STEPS.len() as u32)?;
        transaction.commit()
    }
}
