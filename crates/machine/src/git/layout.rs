//! Finds a repository's folders without asking git, which would believe whatever they say.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use cap_std::{ambient_authority, fs::Dir};
use longarm_protocol::{Code, Result, refuse};

use crate::{
    folder::{Folder, open_regular, real_path},
    protected::end_of,
};

/// Real paths.
pub struct Layout {
    pub top: PathBuf,
    /// Holds this working tree's `HEAD` and index.
    pub own: PathBuf,
    /// Holds the objects, branches and config. It differs from `own` in a linked worktree.
    pub common: PathBuf,
}

/// Whether a folder is the top of a working tree. An empty `.git` folder does not make it one.
pub fn is_top(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.is_file() || git.join("HEAD").exists()
}

/// The top of the working tree that a folder lies in.
pub fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| is_top(folder))
}

impl Layout {
    pub fn find(folder: &Folder, allowed: &Path) -> Result<Self> {
        let Some(top) = top_of(folder.path()) else {
            refuse!(
                InvalidArgument,
                "{} is not a git repository. Open a workspace that is one, or run `git init` in it.",
                folder.path().display()
            );
        };
        if !top.starts_with(folder.root()) {
            refuse!(
                NotAllowed,
                "The git repository starts at {0}, above the allowed folder. The user can run `longarm device \
                 allow {0}` on the device.",
                top.display()
            );
        }
        let is_allowed = |path: &Path| path.starts_with(folder.root()) || path.starts_with(allowed);
        Self::at(top, is_allowed).ok_or_else(|| {
            Code::NotAllowed.because(format!(
                "{}/.git is damaged, or leads to a git repository outside the allowed folder. The user can allow \
                 a folder that holds both.",
                top.display()
            ))
        })
    }

    /// `None` if `.git` there is damaged, or leads to folders that are not allowed.
    pub fn at(top: &Path, is_allowed: impl Fn(&Path) -> bool) -> Option<Self> {
        let git = top.join(".git");
        let own = if git.is_dir() { real_path(&git).ok()? } else { path_in(top, ".git", "gitdir: ")? };
        let common =
            if own.join("commondir").exists() { path_in(&own, "commondir", "")? } else { own.clone() };
        // A repository elsewhere vouches for its worktree by naming it back, where no caller can write.
        let is_vouched_for = || {
            let is_its_worktree = own.parent() == Some(&common.join("worktrees"))
                && path_in(&own, "gitdir", "").is_some_and(|named| named == git);
            !is_allowed(&own) && (is_its_worktree || is_submodule_of(&own, top))
        };
        (is_allowed(&own) && is_allowed(&common) || is_vouched_for()).then(|| Self {
            top: top.to_owned(),
            own,
            common,
        })
    }

    /// The repository's linked worktrees: each one's own folder, and the top that it names.
    pub fn worktrees(&self) -> Vec<(PathBuf, PathBuf)> {
        let folders = self
            .common
            .join("worktrees")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let with_top = |own: PathBuf| Some((own.clone(), end_of(line_in(&own, "gitdir", "")?.parent()?)));
        folders.filter_map(with_top).collect()
    }

    pub fn is_linked(&self) -> bool {
        self.own != self.common
    }
}

/// Whether `own` is the folder of a submodule of a repository around `top`, and has its files there.
fn is_submodule_of(own: &Path, top: &Path) -> bool {
    let is_named = |line: &str| {
        line.trim().strip_prefix("worktree = ").is_some_and(|path| end_of(&own.join(path)) == top)
    };
    let own_of = |outer: &Path| path_in(outer, ".git", "gitdir: ").unwrap_or(outer.join(".git"));
    top.ancestors().skip(1).any(|outer| own.starts_with(own_of(outer).join("modules")))
        && text_of(own, "config").is_some_and(|config| config.lines().any(is_named))
}

/// The folder that a working tree's `.git` file names, which need not exist.
#[cfg(target_os = "linux")]
pub(crate) fn pointed_to_by(top: &Path) -> Option<PathBuf> {
    line_in(top, ".git", "gitdir: ").map(|path| end_of(&path))
}

/// The real path that a one-line file names after `prefix`.
pub(crate) fn path_in(folder: &Path, name: &str, prefix: &str) -> Option<PathBuf> {
    real_path(&line_in(folder, name, prefix)?).ok()
}

fn line_in(folder: &Path, name: &str, prefix: &str) -> Option<PathBuf> {
    Some(folder.join(text_of(folder, name)?.strip_prefix(prefix)?.trim_end_matches(['\r', '\n'])))
}

fn text_of(folder: &Path, name: &str) -> Option<String> {
    let (file, _) =
        open_regular(&Dir::open_ambient_dir(folder, ambient_authority()).ok()?, name.as_ref()).ok()?;
    io::read_to_string(file.take(8192)).ok()
}
