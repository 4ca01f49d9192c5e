//! Each project's private home folders and caches, in Longarm's state. Every call here blocks.

use std::{
    ffi::OsString,
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::Path,
    time::Duration,
};

use super::{disk, setup::home::Home};
use crate::sandbox::{Role, Terms};

/// Holds the project's path, and is written at each use.
const LABEL: &str = "path";
const READ_ONLY: &str = "read-only";
const CACHES: &str = "caches";

const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

/// `ours` is the sandbox's folder in the state.
pub(super) fn home_of(ours: &Path, terms: &Terms) -> Home {
    let project = ours.join("projects").join(disk::name_for(&terms.project));
    // Without it, the project is merely never tidied.
    let _ = fs::create_dir_all(&project)
        .and_then(|()| fs::write(project.join(LABEL), terms.project.as_os_str().as_bytes()));
    // What can write nothing else must not plant anything for those who can.
    let project = if terms.read_only { project.join(READ_ONLY) } else { project };
    let name = match &terms.role {
        Role::Command => "home".to_owned(),
        Role::Agent { name, .. } => format!("agent-{}", disk::name_for(name)),
        Role::Git => "git".to_owned(),
        Role::Browser => "browser".to_owned(),
    };
    Home { folder: project.join(name), caches: project.join(CACHES) }
}

/// A home can hold an agent's only copy of a conversation, so it stays for as long as its project exists.
pub(super) fn tidy(ours: &Path) {
    for project in
        fs::read_dir(ours.join("projects")).into_iter().flatten().flatten().map(|entry| entry.path())
    {
        let unused =
            project.join(LABEL).metadata().ok().and_then(|label| label.modified().ok()?.elapsed().ok());
        match fs::read(project.join(LABEL))
            .ok()
            .filter(|_| unused > Some(KEPT_UNUSED))
            .map(OsString::from_vec)
        {
            Some(path) if Path::new(&path).exists() => {
                [project.join(CACHES), project.join(READ_ONLY).join(CACHES)]
                    .iter()
                    .for_each(|it| disk::discard(it));
            }
            Some(_) => disk::discard(&project),
            None => {}
        }
    }
}
