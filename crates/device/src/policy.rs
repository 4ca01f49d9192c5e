//! The config in force, and what it allows for a path.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use longarm_machine::{folder::Folder, protected};
use longarm_protocol::{
    Access, Code, DeviceId, Error, Fact, Result, WorkspaceId, refuse, tools::OpenedWorkspace,
};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    config::{self, Config},
    exposure,
    home::Home,
    worktree_record::{Closing, Record},
};

/// One reading of the config. If it could not be read it is empty, and so allows nothing.
pub struct Rules {
    pub config: Config,
    pub problem: Option<String>,
    pub home: Home,
}

/// A folder that the rules allow.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub path: PathBuf,
    /// The allowed folder, or the worktree of ours, that it is or lies in.
    pub root: PathBuf,
    /// The allowed folder that gives it its access level.
    pub allowed: PathBuf,
    pub access: Access,
    /// The allowed folders inside it that have a lower level.
    pub lowered: Vec<(PathBuf, Access)>,
    pub worktree: Option<Record>,
    /// Longarm's state, unless the workspace is a worktree in there.
    pub(crate) refused: Option<PathBuf>,
}

impl Workspace {
    /// A handle that paths cannot leave. This blocks briefly.
    pub fn open(&self) -> Result<Folder> {
        let subfolder = self.path.strip_prefix(&self.root).unwrap_or(&self.path);
        let folder = Folder::open(&self.root, subfolder, self.refused.as_slice())?;
        if folder.root() != self.root {
            refuse!(
                NotAllowed,
                "{} has been replaced by a link. If that is meant, the user can allow the folder that it leads to.",
                self.root.display()
            );
        }
        Ok(folder)
    }

    pub fn id(&self, device: DeviceId) -> WorkspaceId {
        WorkspaceId::of(device, &self.path.to_string_lossy())
    }

    /// What a caller is told of it.
    pub fn describe(&self, device: DeviceId) -> OpenedWorkspace {
        OpenedWorkspace {
            workspace_id: Some(self.id(device)),
            path: Some(self.path.display().to_string()),
            access: Some(self.access),
            branch: self.lasting_branch(),
            ..OpenedWorkspace::default()
        }
    }

    /// What the gateway is told of it.
    pub fn opened(&self) -> Fact {
        let (path, root) = (self.path.display().to_string(), self.allowed.display().to_string());
        Fact::WorkspaceOpened { path, root, branch: self.lasting_branch() }
    }

    /// Only a worktree of ours stays on its branch.
    pub fn lasting_branch(&self) -> Option<String> {
        self.worktree.as_ref().map(|record| record.branch.clone())
    }

    /// The level of a real path inside, if it is at least `needed`.
    pub fn access_at(&self, path: &Path, needed: Access) -> Result<Access> {
        let lowered = self.lowered.iter().filter(|(folder, _)| protected::is_within(path, folder));
        match lowered.min_by_key(|(_, access)| access) {
            Some((folder, access)) if *access < needed => Err(too_low(path, folder, *access, needed)),
            lowest => Ok(lowest.map_or(self.access, |&(_, access)| access)),
        }
    }
}

impl Rules {
    pub fn load(home: &Home) -> Self {
        let (config, problem) = Config::load(home)
            .map_or_else(|error| (Config::default(), Some(error.to_string())), |config| (config, None));
        exposure::follow(home, &config);
        Self { config, problem, home: home.clone() }
    }

    /// The workspace at the real path `path`, if it has at least the access `needed`.
    pub fn workspace(&self, path: &Path, needed: Access) -> Result<Workspace> {
        let (top, worktree) = Record::around(&self.home, path).unzip();
        if top.as_deref().is_some_and(Closing::is_under_way) {
            refuse!(Conflict, "The worktree is being closed. Open it again with workspace_open.");
        }
        let (allowed, access) = self.grant(path, worktree.as_ref(), needed)?;
        let inside =
            self.config.folders.iter().filter(|&(folder, &level)| level < access && folder.starts_with(path));
        Ok(Workspace {
            path: path.to_owned(),
            refused: top.is_none().then(|| self.home.path().to_owned()),
            root: top.unwrap_or_else(|| allowed.to_owned()),
            allowed: allowed.to_owned(),
            access,
            lowered: inside.map(|(folder, &level)| (folder.clone(), level)).collect(),
            worktree,
        })
    }

    pub fn check_level_at(&self, path: &Path, needed: Access) -> Result<()> {
        let worktree = Record::around(&self.home, path).map(|(_, record)| record);
        self.grant(path, worktree.as_ref(), needed).map(drop)
    }

    /// The allowed folder that gives `path` its level, and that level.
    fn grant<'a>(
        &self,
        path: &'a Path,
        worktree: Option<&'a Record>,
        needed: Access,
    ) -> Result<(&'a Path, Access)> {
        let shown = path.display();
        match (self.config.root_of(worktree.map_or(path, |record| &record.repository)), &self.problem) {
            (Some((root, access)), _) if access >= needed => Ok((root, access)),
            (Some((root, access)), _) => Err(too_low(path, root, access, needed)),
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

fn too_low(path: &Path, allowed: &Path, access: Access, needed: Access) -> Error {
    Code::NotAllowed.because(format!(
        "{} has access level {access}, and this needs {needed}. Only the user can raise it, on that computer: `longarm device allow {} --access {needed}`.",
        path.display(),
        allowed.display()
    ))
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
