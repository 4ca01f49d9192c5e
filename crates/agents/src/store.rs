//! Carries an agent's login, and one project's conversations and memory, between the owner's home and
//! the private home of a sandbox.
//!
//! Every call blocks. What cannot be carried is logged, stays where it is, and is tried again next time.

mod book;
mod database;
mod files;
mod given;
mod history;
mod home;
mod layout;
mod login;
mod project;

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use crate::{Agent, Profile};
use database::Database;
use files::Files;
pub use history::{Resumable, Trail};
use home::Home;
pub(crate) use layout::Layout;
pub(crate) use login::Login;
use login::Logins;
use project::Project;

/// By private home, since several agents may run on one.
static LEDGERS: Mutex<BTreeMap<PathBuf, Weak<Ledger>>> = Mutex::new(BTreeMap::new());

/// How an agent keeps its conversations.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Conversations {
    Files(Layout),
    /// In SQLite, at this path.
    Database(&'static str),
}

/// One for each process of an agent. Keep it until that has ended: indexes and databases in the
/// private home are replaced only while no other process can have them open.
pub struct Store {
    profile: &'static Profile,
    homes: Homes,
    /// `None` for an agent without a profile.
    ledger: Option<Arc<Ledger>>,
    running: Mutex<Option<Arc<()>>>,
}

struct Homes {
    owner: Home,
    private: Home,
    project: Project,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    In,
    Out,
}

/// What the two homes last had in common.
struct Ledger {
    conversations: Mutex<Carrier>,
    logins: Mutex<Logins>,
    /// Each store that has brought in holds a clone.
    running: Arc<()>,
}

enum Carrier {
    Files(Files),
    Database(Database),
}

impl Agent {
    /// `ledger` is a folder for this private home alone, which no sandbox reaches. `folders` are the
    /// real paths of the project.
    pub fn store(&self, private_home: &Path, ledger: &Path, folders: &[PathBuf]) -> Store {
        let homes = Homes {
            owner: Home::Owner(self.profile.state),
            private: Home::Private(private_home.to_owned()),
            project: Project::new(folders),
        };
        let ledger = self.profile.conversations.map(|kept| Ledger::shared(private_home, ledger, kept));
        Store { profile: self.profile, homes, ledger, running: Mutex::new(None) }
    }
}

impl Store {
    /// Call before the agent starts. It first takes out what a crash left behind.
    pub fn bring_in(&self) {
        let Some(ledger) = &self.ledger else { return };
        let mut carrier = ledger.conversations.lock();
        *self.running.lock() = Some(ledger.running.clone());
        let alone = Arc::strong_count(&ledger.running) == 2;
        carrier.take_out(&self.homes);
        let outcome = match &mut *carrier {
            Carrier::Files(files) => files.bring_in(&self.homes, alone),
            Carrier::Database(database) if alone => database.bring_in(&self.homes),
            Carrier::Database(_) => Ok(()),
        };
        report("conversations", outcome);
        given::give(self.profile, &self.homes);
        let mut logins = ledger.logins.lock();
        for login in self.profile.logins {
            report(login.path, logins.bring_in(login, &self.homes));
        }
    }

    /// Call after each turn, and when the process has ended.
    pub fn take_out(&self) {
        if let Some(ledger) = &self.ledger {
            self.share_login();
            ledger.conversations.lock().take_out(&self.homes);
        }
    }

    /// Whether the conversation went on both here and in the owner's store. The next start takes the owner's.
    pub fn is_forked(&self, trail: &mut Trail) -> bool {
        let Some((ledger, path)) = self.ledger.as_ref().zip(trail.path()) else { return false };
        matches!(&*ledger.conversations.lock(), Carrier::Files(files) if files.is_forked(path))
    }

    /// Call often while the agent lives: a refreshed token can void the one that the other side holds.
    pub fn share_login(&self) {
        let Some(ledger) = &self.ledger else { return };
        let mut logins = ledger.logins.lock();
        for login in self.profile.logins {
            if let Err(error) = logins.share(login, &self.homes) {
                tracing::debug!(%error, path = login.path, "cannot share an agent's login");
            }
        }
    }
}

impl Ledger {
    fn shared(private_home: &Path, folder: &Path, kept: Conversations) -> Arc<Self> {
        let mut ledgers = LEDGERS.lock();
        ledgers.retain(|_, ledger| ledger.strong_count() > 0);
        ledgers.get(private_home).and_then(Weak::upgrade).unwrap_or_else(|| {
            let carrier = match kept {
                Conversations::Files(layout) => Carrier::Files(Files::new(layout, folder)),
                Conversations::Database(path) => Carrier::Database(Database::new(path, folder)),
            };
            let (conversations, logins) = (Mutex::new(carrier), Mutex::new(Logins::new(folder)));
            let ledger = Arc::new(Self { conversations, logins, running: Arc::default() });
            ledgers.insert(private_home.to_owned(), Arc::downgrade(&ledger));
            ledger
        })
    }
}

impl Carrier {
    fn take_out(&mut self, homes: &Homes) {
        let outcome = match self {
            Self::Files(files) => files.take_out(homes),
            Self::Database(database) => database.take_out(homes),
        };
        report("conversations", outcome);
    }
}

impl Homes {
    fn source(&self, way: Way) -> &Home {
        if way == Way::In { &self.owner } else { &self.private }
    }

    fn target(&self, way: Way) -> &Home {
        if way == Way::In { &self.private } else { &self.owner }
    }
}

fn report(what: impl AsRef<Path>, outcome: io::Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!(%error, what = ?what.as_ref(), "cannot carry an agent's state to or from its sandbox");
    }
}
