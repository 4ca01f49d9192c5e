//! Where each workspace's checkpoints lie in the state folder. Every call here blocks.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use longarm_protocol::Access;
use uuid::Uuid;

use crate::{home::Home, policy::Rules};

const FOLDER: &str = "checkpoints";
const STORE: &str = "store.db";

/// Holds the workspace's path.
const LABEL: &str = "workspace";

fn folder_of(home: &Home, workspace: &Path) -> PathBuf {
    let name = Uuid::new_v5(&Uuid::NAMESPACE_URL, workspace.as_os_str().as_encoded_bytes());
    home.device(FOLDER).join(name.to_string())
}

pub(super) fn has(home: &Home, workspace: &Path) -> bool {
    folder_of(home, workspace).exists()
}

/// The file of a workspace's store, in a folder that exists.
pub(super) fn prepare(home: &Home, workspace: &Path) -> io::Result<PathBuf> {
    let folder = folder_of(home, workspace);
    if label_of(&folder).as_deref() != Some(workspace) {
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(LABEL), workspace.to_string_lossy().as_bytes())?;
    }
    Ok(folder.join(STORE))
}

/// The workspaces that have a store.
pub(super) fn workspaces(home: &Home) -> Vec<PathBuf> {
    let folders = fs::read_dir(home.device(FOLDER)).into_iter().flatten().flatten();
    folders.filter_map(|folder| label_of(&folder.path())).collect()
}

pub(super) fn last_written(home: &Home, workspace: &Path) -> Option<SystemTime> {
    let files = fs::read_dir(folder_of(home, workspace)).ok()?.flatten();
    files.filter_map(|file| file.metadata().ok()?.modified().ok()).max()
}

pub(super) fn remove(home: &Home, workspace: &Path) {
    if let Err(error) = fs::remove_dir_all(folder_of(home, workspace))
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(%error, "cannot delete a workspace's checkpoints");
    }
}

/// A config that cannot be read denies nothing for good.
pub(super) fn is_denied(rules: &Rules, workspace: &Path) -> bool {
    rules.problem.is_none() && rules.check_level_at(workspace, Access::Read).is_err()
}

/// Deletes the checkpoints of the folders that are no longer allowed.
pub fn remove_denied(home: &Home) {
    let rules = Rules::load(home);
    workspaces(home).iter().filter(|path| is_denied(&rules, path)).for_each(|path| remove(home, path));
}

fn label_of(folder: &Path) -> Option<PathBuf> {
    fs::read_to_string(folder.join(LABEL)).ok().map(Into::into)
}
