//! The rows that make up one of OpenCode's conversations.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, Result, types::Value};

use super::rows::{self, Row, Table, each, exists, text};
use crate::store::{Way, layout::parse, project::Project};

/// In the order in which they refer to each other.
const CONTENT: [&str; 3] = ["message", "part", "todo"];
const ACCOUNTS: [&str; 4] = ["account", "account_state", "control_account", "credential"];
/// The project of folders that are in no repository.
const NO_PROJECT: &str = "global";

/// The starts of the columns that go out. The others hold permissions, a remote workspace, a shared
/// link, or files to put back.
const SAID: [&str; 13] = [
    "id",
    "project_id",
    "parent_id",
    "slug",
    "directory",
    "path",
    "title",
    "version",
    "cost",
    "tokens_",
    "agent",
    "model",
    "time_",
];

/// The version of each of the project's sessions, by id.
pub(super) fn of(database: &Connection, project: &Project) -> Result<BTreeMap<String, String>> {
    let mut found = BTreeMap::new();
    each(database, "SELECT id, directory FROM session", [], |row| {
        let id = text(&row, "id");
        if is_id(id) && project.holds(text(&row, "directory")) {
            found.insert(id.to_owned(), version(database, id)?);
        }
        Ok(())
    })?;
    Ok(found)
}

/// Changes whenever the session does.
pub(super) fn version(database: &Connection, id: &str) -> Result<String> {
    let sql = "SELECT concat_ws(' ', time_updated, title,
            (SELECT count(*) || ' ' || total(time_updated % 1000000000) FROM message WHERE session_id = ?1),
            (SELECT count(*) || ' ' || total(time_updated % 1000000000) FROM part WHERE session_id = ?1))
        FROM session WHERE id = ?1";
    database.prepare_cached(sql)?.query_row([id], |row| row.get(0))
}

pub(super) fn folder(database: &Connection, id: &str) -> Result<Option<String>> {
    database.query_row("SELECT directory FROM session WHERE id = ?1", [id], |row| row.get(0)).optional()
}

pub(super) fn delete(database: &Connection, id: &str) -> Result<()> {
    for table in CONTENT.iter().rev() {
        database.execute(&format!("DELETE FROM {table} WHERE session_id = ?1"), [id])?;
    }
    database.execute("DELETE FROM session WHERE id = ?1", [id]).map(drop)
}

pub(super) fn give_accounts(owners: &Connection, private: &Connection) -> Result<()> {
    ACCOUNTS.iter().try_for_each(|table| rows::copy_all(owners, private, table))
}

/// Adds and updates, and deletes nothing that was said. A `suffix` on every id makes it another session.
pub(super) fn copy(
    from: &Connection,
    to: &Connection,
    id: &str,
    suffix: &str,
    project: &Project,
    way: Way,
) -> Result<()> {
    let new_id = format!("{id}{suffix}");
    if folder(to, &new_id)?.is_some_and(|folder| !project.holds(folder)) {
        return Ok(());
    }
    each(from, "SELECT * FROM session WHERE id = ?1", [id], |mut row| {
        if !project.holds(text(&row, "directory")) {
            return Err(rusqlite::Error::QueryReturnedNoRows);
        }
        if way == Way::Out {
            row.retain(|column, _| SAID.iter().any(|start| column.starts_with(start)));
        }
        if folder(to, text(&row, "parent_id"))?.is_some_and(|folder| !project.holds(folder)) {
            row.remove("parent_id");
        }
        if !suffix.is_empty() {
            row.insert("title".into(), format!("{} (sandbox)", text(&row, "title")).into());
        }
        row.insert("project_id".into(), project_for(from, to, &row, project)?.into());
        row.insert("id".into(), new_id.clone().into());
        Table::new(to, "session")?.put(row, "true")
    })?;
    to.execute("DELETE FROM todo WHERE session_id = ?1", [&new_id])?;
    for name in CONTENT {
        let table = Table::new(to, name)?;
        each(from, &format!("SELECT * FROM {name} WHERE session_id = ?1"), [id], |mut row| {
            for column in ["id", "message_id"] {
                if let Some(Value::Text(id)) = row.get_mut(column) {
                    id.push_str(suffix);
                }
            }
            row.insert("session_id".into(), new_id.clone().into());
            let sql = "SELECT 1 FROM message WHERE id = ?1 AND session_id = ?2";
            if name == "part" && !exists(to, sql, [text(&row, "message_id"), &new_id])?
                || way == Way::Out && name != "todo" && tame(&mut row, suffix).is_none()
            {
                return Ok(());
            }
            table.put(row, "session_id = excluded.session_id AND time_updated < excluded.time_updated")
        })?;
    }
    Ok(())
}

/// `None` if the row must stay behind. Undoing a turn would put back or delete the files that its
/// patches name, from snapshots that only the sandbox has.
fn tame(row: &mut Row, suffix: &str) -> Option<()> {
    let mut data = parse(text(row, "data").as_bytes())?;
    if data.get("type").is_some_and(|kind| kind == "patch" || kind == "snapshot") {
        return None;
    }
    data.shift_remove("snapshot");
    for name in ["parentID", "tail_start_id"] {
        if let Some(serde_json::Value::String(id)) = data.get_mut(name) {
            id.push_str(suffix);
        }
    }
    row.insert("data".into(), serde_json::to_string(&data).ok()?.into());
    Some(())
}

/// The id of a project in `to` to file the session under. A row of that table can hold a command to run,
/// so it is made here and never copied.
fn project_for(from: &Connection, to: &Connection, session: &Row, project: &Project) -> Result<String> {
    let (id, folder) = (text(session, "project_id"), text(session, "directory"));
    let about = |database: &Connection| {
        let sql = "SELECT worktree FROM project WHERE id = ?1";
        database.query_row(sql, [id], |row| row.get::<_, String>(0)).optional()
    };
    let (id, worktree, vcs) = match about(to)? {
        Some(worktree) if project.holds(&worktree) || is_clone(to, id, project)? => return Ok(id.to_owned()),
        None if is_id(id) && id != NO_PROJECT => (
            id,
            about(from)?.filter(|worktree| project.holds(worktree)).unwrap_or(folder.into()),
            Some("git"),
        ),
        _ => (NO_PROJECT, "/".to_owned(), None),
    };
    let sql = "INSERT OR IGNORE INTO project (id, worktree, vcs, sandboxes, time_created, time_updated)
        VALUES (?1, ?2, ?3, '[]', unixepoch() * 1000, unixepoch() * 1000)";
    to.execute(sql, (id, worktree, vcs)).map(|_| id.to_owned())
}

/// Clones of a repository share one id, and the row names only one of them.
fn is_clone(database: &Connection, id: &str, project: &Project) -> Result<bool> {
    let mut found = false;
    each(database, "SELECT DISTINCT directory FROM session WHERE project_id = ?1", [id], |row| {
        found |= project.holds(text(&row, "directory"));
        Ok(())
    })?;
    Ok(found)
}

/// Ids become names of files.
fn is_id(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
}
