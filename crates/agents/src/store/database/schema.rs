//! Starts a database with the tables of another, since OpenCode makes its own only once it runs.

use rusqlite::{Connection, Error, Result, ffi};

use super::rows;

/// These tell OpenCode that the tables are up to date.
const MIGRATIONS: [&str; 3] = ["migration", "data_migration", "__drizzle_migrations"];

pub(super) fn is_empty(database: &Connection) -> Result<bool> {
    database.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))
}

/// Refuses tables that compute what is read from them.
pub(super) fn check_plain(database: &Connection) -> Result<()> {
    refuse_any(database, "c.hidden")
}

pub(super) fn copy(from: &Connection, to: &Connection) -> Result<()> {
    let writing = to.unchecked_transaction()?;
    let mut statements = from.prepare(
        "SELECT sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'
         AND (sql LIKE 'CREATE TABLE %' OR sql LIKE 'CREATE INDEX %' OR sql LIKE 'CREATE UNIQUE INDEX %')
         ORDER BY type DESC",
    )?;
    for sql in statements.query_map([], |row| row.get::<_, String>(0))? {
        to.execute(&sql?, [])?;
    }
    // A default could put a command or a permission into rows that are yet to be written.
    refuse_any(to, "c.dflt_value GLOB '*[^a-zA-Z0-9_.''\"]*' AND c.dflt_value NOT IN ('''[]''', '''{}''')")?;
    MIGRATIONS.iter().try_for_each(|table| rows::copy_all(from, to, table))?;
    writing.commit()
}

fn refuse_any(database: &Connection, column_condition: &str) -> Result<()> {
    let sql = format!(
        "SELECT 1 FROM pragma_table_list t, pragma_table_xinfo(t.name) c
         WHERE t.type != 'view' AND {column_condition}"
    );
    if database.prepare(&sql)?.exists([])? {
        let reason = "it has a table that OpenCode does not make".to_owned();
        return Err(Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_SCHEMA), Some(reason)));
    }
    Ok(())
}
