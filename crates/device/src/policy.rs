//! The config in force, and what it allows for a path.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use longarm_machine::folder::Folder;
use longarm_protocol::{Access, Result, refuse};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    Home,
    config::{self, Config},
};

/// One reading of the config. If it could not be read it is empty, and so allows nothing.
pub struct Rules {
    pub config: Config,
    pub problem: Option<String>,
    state: PathBuf,
}

/// A folder that the rules allow.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub path: PathBuf,
    /// The allowed folder that gives it its access level.
    pub root: PathBuf,
    pub access: Access,
    state: PathBuf,
}

impl Workspace {
    /// A handle that paths cannot leave. This blocks briefly.
    pub fn open(&self) -> Result<Folder> {
        Folder::open(
            &self.root,
            self.path.strip_prefix(&self.root).unwrap_or(&self.path),
            std::slice::from_ref(&self.state),
        )
    }
}

impl Rules {
    pub fn load(home: &Home) -> Self {
        let (config, problem) = Config::load(home)
            .map_or_else(|error| (Config::default(), Some(error.to_string())), |config| (config, None));
        Self { config, problem, state: home.path().to_owned() }
    }

    /// The workspace at the real path `path`, if it has at least the access `needed`.
    pub fn workspace(&self, path: &Path, needed: Access) -> Result<Workspace> {
        let shown = path.display();
        match (self.config.root_of(path), &self.problem) {
            (Some((root, access)), _) if access >= needed => Ok(Workspace {
                path: path.to_owned(),
                root: root.to_owned(),
                access,
                state: self.state.clone(),
            }),
            (Some((root, access)), _) => refuse!(
                NotAllowed,
                "{shown} has access level {access}, and this needs {needed}. Only the user can raise it, on that computer: `longarm device allow {} --access {needed}`.",
                root.display()
            ),
            (None, Some(problem)) => refuse!(NotAllowed, "The computer {problem}."),
            (None, None) => refuse!(
                NotAllowed,
                "{shown} is not in an allowed folder. Only the user can allow it, on that computer: `longarm device allow FOLDER`."
            ),
        }
    }

    /// Every allowed folder that can be opened. This blocks briefly.
    pub fn folders(&self) -> Vec<Folder> {
        self.config
            .folders
            .keys()
            .filter_map(|root| self.workspace(root, Access::Read).ok()?.open().ok())
            .collect()
    }
}

/// Enough to tell that a file was written again.
type Stamp = Option<(Option<SystemTime>, Option<SystemTime>, u64)>;

pub struct Policy {
    home: Home,
    file: PathBuf,
    stamp: Mutex<Stamp>,
    rules: watch::Sender<Arc<Rules>>,
}

impl Policy {
    pub fn new(home: &Home) -> Self {
        let file = home.device(config::FILE);
        Self {
            stamp: Mutex::new(stamp(&file)),
            rules: watch::Sender::new(Arc::new(Rules::load(home))),
            home: home.clone(),
            file,
        }
    }

    /// The rules as they are on disk now. The file is looked at each time, so a change holds from the next call.
    pub fn rules(&self) -> Arc<Rules> {
        let mut known = self.stamp.lock();
        let now = stamp(&self.file);
        if *known != now {
            *known = now;
            self.rules.send_replace(Arc::new(Rules::load(&self.home)));
        }
        self.rules.borrow().clone()
    }

    /// Sees each change of the rules, within a moment of its being saved.
    pub fn changes(&self) -> watch::Receiver<Arc<Rules>> {
        self.rules.subscribe()
    }
}

fn stamp(file: &Path) -> Stamp {
    fs::metadata(file)
        .ok()
        .map(|metadata| (metadata.modified().ok(), metadata.created().ok(), metadata.len()))
}
