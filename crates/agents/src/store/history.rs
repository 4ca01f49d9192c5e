//! Reads the owner's own conversations from an agent's store, which is far quicker than starting the agent to ask.

use std::{
    collections::HashSet,
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::SystemTime,
};

use chrono::{DateTime, SecondsFormat, Utc};
use longarm_protocol::{Result, budget, refuse};

use super::{
    Conversations,
    database::open_owners,
    home::Home,
    layout::{Log, is_speech},
};
use crate::{Agent, meter};

/// Only the latest get a title, since no list has room for more.
const TITLED: usize = 60;

/// A conversation in the agent's own store.
#[derive(Clone, Debug)]
pub struct Resumable {
    pub id: String,
    pub title: Option<String>,
    pub updated_at: Option<String>,
}

/// One conversation's place in the owner's store.
#[derive(Clone)]
pub struct Trail {
    state: &'static [&'static str],
    kept: Conversations,
    locks: Option<&'static str>,
    folder: String,
    id: String,
    /// Its file, once that is found.
    path: Option<String>,
}

impl Resumable {
    fn new(id: String, title: Option<String>, updated: DateTime<Utc>) -> Self {
        let title = title.map(|title| budget::brief(title.trim(), 200));
        Self { id, title, updated_at: Some(updated.to_rfc3339_opts(SecondsFormat::Millis, true)) }
    }
}

impl Agent {
    /// Those that were begun in `cwd`, latest first. `None` for an agent whose store we cannot read.
    pub fn conversations_in(&self, cwd: &Path) -> Option<Vec<Resumable>> {
        let (owner, folder) = (Home::Owner(self.profile.state), cwd.to_str()?);
        let layout = match self.profile.conversations? {
            Conversations::Files(layout) => layout,
            Conversations::Database(path) if owner.stamp(path).is_none() => return Some(Vec::new()),
            Conversations::Database(path) => return sessions_in(&owner, path, folder),
        };
        let identify = |path: String| {
            let mut log = Log::open(&owner, &path)?;
            Some((log.modified, layout.id_if_begun_in(&mut log, folder)?, path))
        };
        let mut found: Vec<_> = layout.candidates(&owner, folder).into_iter().filter_map(identify).collect();
        found.sort_by(|a, b| b.cmp(a));
        let (names, mut seen) = (layout.names(&owner), HashSet::new());
        let describe = |(place, (modified, id, path)): (usize, (SystemTime, String, String))| {
            let title = match place < TITLED {
                // One in which nothing was said cannot be resumed.
                true => Some(layout.title(&mut Log::open(&owner, &path)?)?),
                false => None,
            };
            let title = names.get(&id).cloned().or(title);
            seen.insert(id.clone()).then(|| Resumable::new(id, title, modified.into()))
        };
        Some(found.into_iter().enumerate().filter_map(describe).collect())
    }

    /// `None` for an agent whose store we cannot read.
    pub fn trail(&self, cwd: &Path, id: &str) -> Option<Trail> {
        let (state, kept) = (self.profile.state, self.profile.conversations?);
        Some(Trail {
            state,
            kept,
            locks: self.profile.locks,
            folder: cwd.to_str()?.into(),
            id: id.into(),
            path: None,
        })
    }
}

impl Trail {
    /// Whether the owner has this conversation, begun in this folder.
    pub fn is_there(&mut self) -> bool {
        let (owner, Self { folder, id, .. }) = (Home::Owner(self.state), &*self);
        let layout = match self.kept {
            Conversations::Files(layout) => layout,
            Conversations::Database(path) => {
                return sessions_in(&owner, path, folder)
                    .is_some_and(|all| all.iter().any(|it| it.id == *id));
            }
        };
        // Each agent's file names hold at least the start of the id.
        let is_it = |path: &String| {
            path.contains(id.get(..8).unwrap_or(id))
                && Log::open(&owner, path)
                    .and_then(|mut log| layout.id_if_begun_in(&mut log, folder))
                    .as_ref()
                    == Some(id)
        };
        self.path = self.path.clone().or_else(|| layout.candidates(&owner, folder).into_iter().find(is_it));
        self.path.is_some()
    }

    pub(super) fn path(&mut self) -> Option<&str> {
        matches!(self.kept, Conversations::Files(_)).then(|| self.is_there());
        self.path.as_deref()
    }

    /// Takes the lock that the agent would, if it saw the owner's store. Refuses if a terminal has it.
    pub fn lock(&self) -> Result<Option<File>> {
        let is_plain = self.id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let path =
            self.locks.filter(|_| is_plain).and_then(|locks| Home::Owner(self.state).real_path(locks).ok());
        let open = |folder: PathBuf| {
            std::fs::create_dir_all(&folder)?;
            File::options().append(true).create(true).open(folder.join(format!("{}.lock", self.id)))
        };
        let Some(Ok(file)) = path.map(open) else { return Ok(None) };
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                refuse!(
                    Conflict,
                    "The conversation is open in a terminal on the computer. Have the user close it there, then send again."
                )
            }
            _ => Ok(Some(file)),
        }
    }

    /// Whether anything was said in it after `time`.
    pub fn goes_on_after(&mut self, time: SystemTime) -> bool {
        let (owner, after) = (Home::Owner(self.state), DateTime::<Utc>::from(time));
        if let Conversations::Database(path) = self.kept {
            let sql = "SELECT EXISTS (SELECT 1 FROM message WHERE session_id = ?1 AND time_created > ?2)";
            let ask = |database: rusqlite::Connection| {
                database.query_row(sql, (&self.id, after.timestamp_millis()), |row| row.get(0)).ok()
            };
            return open_owners(&owner, path).ok().and_then(ask).unwrap_or(false);
        }
        self.is_there();
        let log =
            self.path.as_ref().and_then(|path| Log::open(&owner, path)).filter(|log| log.modified > time);
        log.is_some_and(|mut log| {
            let last = log.last_records(8 << 20).find(is_speech);
            last.is_none_or(|record| meter::time(&record["timestamp"]) > Some(after))
        })
    }
}

/// `None` if the database cannot be read, as with another version's tables.
fn sessions_in(owner: &Home, path: &str, folder: &str) -> Option<Vec<Resumable>> {
    let database = open_owners(owner, path).ok()?;
    let sql = "SELECT id, title, time_updated FROM session s
        WHERE directory = ?1 AND parent_id IS NULL AND time_archived IS NULL
          AND EXISTS (SELECT 1 FROM message WHERE session_id = s.id)
        ORDER BY time_updated DESC";
    let mut select = database.prepare(sql).ok()?;
    let rows = select.query_map([folder], |row| {
        let updated = DateTime::from_timestamp_millis(row.get(2)?).unwrap_or_default();
        Ok(Resumable::new(row.get(0)?, row.get(1)?, updated))
    });
    rows.ok()?.collect::<Result<_, _>>().ok()
}
