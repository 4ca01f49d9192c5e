//! Carries OpenCode's conversations, which are rows in one database for all projects.
//!
//! SQLite opens files by path and maps them, so it is never given one that a sandbox can change.
//! It gets a copy of the private database.

mod rows;
mod schema;
mod sessions;

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, OpenFlags, TransactionBehavior, config::DbConfig};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{
    Homes, Way,
    book::{Book, digest},
    home::{Home, Stamp},
    report,
};

const MAX_SIZE: u64 = 4 << 30;
const COPY: &str = "private.db";
/// The endings of the files that hold a database's content.
const PARTS: [&str; 2] = ["", "-wal"];

type Stamps = [Option<Stamp>; 2];

pub(super) struct Database {
    path: &'static str,
    ledger: PathBuf,
    /// By session.
    pairs: Book<Pair>,
    /// The private database as it was when the owner last had all that it holds of these folders.
    saved: Option<(Stamps, Vec<PathBuf>)>,
}

/// A session's version in each home when the two were last in step.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Pair {
    owner: String,
    private: String,
    /// The private version that clashed with the owner's, and was saved as a session of its own.
    set_aside: Option<String>,
}

impl Pair {
    fn is_saved(&self, private: &str) -> bool {
        self.set_aside.as_ref().unwrap_or(&self.private) == private
    }
}

impl Database {
    pub fn new(path: &'static str, ledger: &Path) -> Self {
        Self { path, ledger: ledger.to_owned(), pairs: Book::open(ledger, "sessions.json"), saved: None }
    }

    /// No agent may be running on the private home.
    pub fn bring_in(&mut self, homes: &Homes) -> io::Result<()> {
        if homes.owner.stamp(self.path).is_none() {
            return Ok(());
        }
        let (owners, (scratch, _)) = (open_owners(&homes.owner, self.path)?, self.copy(&homes.private)?);
        let copy = scratch.path().join(COPY);
        let private = open_copy(&copy).map_err(io::Error::other)?;
        let brought = self.bring(&owners, &private, homes).map_err(io::Error::other)?;
        let changed = private.total_changes() > 0;
        private.close().map_err(|(_, error)| io::Error::other(error))?;
        if changed {
            for ending in ["-wal", "-shm", "-journal"] {
                homes.private.remove(&format!("{}{ending}", self.path))?;
            }
            homes.private.write(self.path, File::open(copy)?, None)?;
        }
        for (id, pair) in brought {
            self.pairs.set(&id, pair);
        }
        self.pairs.save()
    }

    pub fn take_out(&mut self, homes: &Homes) -> io::Result<()> {
        let (now, folders) = (self.stamps(&homes.private), &homes.project.folders);
        if now[0].is_none() || self.saved == Some((now, folders.clone())) {
            return Ok(());
        }
        let (scratch, copied) = self.copy(&homes.private)?;
        let private = open_copy(&scratch.path().join(COPY)).map_err(io::Error::other)?;
        if homes.owner.stamp(self.path).is_none() {
            let fresh = scratch.path().join("fresh.db");
            Connection::open(&fresh).and_then(|to| schema::copy(&private, &to)).map_err(io::Error::other)?;
            homes.owner.write(self.path, File::open(fresh)?, None)?;
        }
        let mut owners = open_owners(&homes.owner, self.path)?;
        self.saved = Some((copied, folders.clone()));
        let found = sessions::of(&private, &homes.project).inspect_err(|_| self.saved = None);
        for (id, version) in found.map_err(io::Error::other)? {
            let outcome = self.take(&id, version, &private, &mut owners, homes);
            report(&id, outcome.inspect_err(|_| self.saved = None).map_err(io::Error::other));
        }
        self.pairs.save()
    }

    fn bring(
        &self,
        owners: &Connection,
        private: &Connection,
        homes: &Homes,
    ) -> rusqlite::Result<Vec<(String, Pair)>> {
        if schema::is_empty(private)? {
            schema::copy(owners, private)?;
        }
        let (_reading, writing) = (owners.unchecked_transaction()?, private.unchecked_transaction()?);
        sessions::give_accounts(owners, private)?;
        let (wanted, held) = (sessions::of(owners, &homes.project)?, sessions::of(private, &homes.project)?);
        let is_saved = |id: &str| {
            held.get(id).is_none_or(|version| self.pairs.get(id).is_some_and(|pair| pair.is_saved(version)))
        };
        for id in held.keys().filter(|id| !wanted.contains_key(*id) && is_saved(id)) {
            sessions::delete(private, id)?;
        }
        let mut brought = Vec::new();
        for (id, owner) in wanted {
            let in_step =
                self.pairs.get(&id).is_some_and(|pair| pair.owner == owner && pair.set_aside.is_none());
            if in_step && held.contains_key(&id) || !is_saved(&id) {
                continue;
            }
            sessions::delete(private, &id)?;
            sessions::copy(owners, private, &id, "", &homes.project, Way::In)?;
            let private = sessions::version(private, &id)?;
            brought.push((id, Pair { owner, private, set_aside: None }));
        }
        writing.commit().map(|()| brought)
    }

    fn take(
        &mut self,
        id: &str,
        version: String,
        private: &Connection,
        owners: &mut Connection,
        homes: &Homes,
    ) -> rusqlite::Result<()> {
        let pair = self.pairs.get(id).cloned().unwrap_or_default();
        if pair.is_saved(&version) {
            return Ok(());
        }
        let owners = owners.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let clashes = match sessions::folder(&owners, id)? {
            Some(folder) if !homes.project.holds(&folder) => return Ok(()),
            Some(_) => pair.set_aside.is_some() || sessions::version(&owners, id)? != pair.owner,
            None => false,
        };
        let suffix = if clashes { digest(&pair.private) } else { String::new() };
        sessions::copy(private, &owners, id, &suffix, &homes.project, Way::Out)?;
        let pair = if clashes {
            Pair { set_aside: Some(version), ..pair }
        } else {
            Pair { owner: sessions::version(&owners, id)?, private: version, set_aside: None }
        };
        owners.commit().map(|()| self.pairs.set(id, pair))
    }

    fn stamps(&self, home: &Home) -> Stamps {
        PARTS.map(|ending| home.stamp(&format!("{}{ending}", self.path)))
    }

    /// A log that only grew meanwhile is still whole up to its last commit, but a changed main file is not.
    fn copy(&self, private: &Home) -> io::Result<(TempDir, Stamps)> {
        fs::create_dir_all(&self.ledger)?;
        for _ in 0..3 {
            let (scratch, before) = (TempDir::new_in(&self.ledger)?, self.stamps(private));
            for ending in PARTS {
                let Ok((file, stamp)) = private.open(&format!("{}{ending}", self.path)) else { continue };
                if stamp.size > MAX_SIZE {
                    return Err(io::ErrorKind::FileTooLarge.into());
                }
                let mut copy = File::create(scratch.path().join(format!("{COPY}{ending}")))?;
                io::copy(&mut file.take(stamp.size), &mut copy)?;
            }
            if self.stamps(private)[0] == before[0] {
                return Ok((scratch, before));
            }
        }
        Err(io::Error::other("the database keeps changing"))
    }
}

pub(super) fn open_owners(owner: &Home, path: &str) -> io::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    let connection = Connection::open_with_flags(owner.real_path(path)?, flags).map_err(io::Error::other)?;
    connection.busy_timeout(Duration::from_secs(5)).map_err(io::Error::other)?;
    Ok(connection)
}

/// Its schema is the sandbox's to write, so nothing in that may run.
fn open_copy(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    for feature in [
        DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER,
        DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW,
        DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA,
    ] {
        connection.set_db_config(feature, false)?;
    }
    connection.execute_batch("PRAGMA cell_size_check = ON; PRAGMA synchronous = OFF")?;
    schema::check_plain(&connection).map(|()| connection)
}
