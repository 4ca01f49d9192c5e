//! Works out the mounts that keep protected paths as they are, and secrets out of sight.

use std::{
    collections::BTreeMap,
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    projects::{self, MOST_LINKS, Nested, is_denial},
    repository::Worktree,
    shield::Cover,
    stand_in::{EMPTY, EMPTY_JSON, Shape, StandIns, THIS_FOLDER, is_stand_in},
    view::{View, with_real_folder},
};
use crate::protected::{self, Protected};

/// Further entries of a git folder that can send git to other hooks and config.
const REDIRECTS: [(&str, Shape); 3] =
    [("commondir", THIS_FOLDER), ("modules", Shape::Folder), ("worktrees", Shape::Folder)];

/// Settings that are read in place of others, or that hold a login, so that an empty one is not the same as none.
const SHADOWING: [&str; 2] = [".config.json", ".claude.json"];

pub(super) struct Protection {
    workspace: PathBuf,
    /// Each read-only path, and what stands in for it while it is absent.
    paths: Vec<(PathBuf, Option<Shape>)>,
    git_folders: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    exempt: Vec<PathBuf>,
    stand_ins: StandIns,
}

impl Protection {
    pub fn of(workspace: &Path, worktree: Option<&Worktree>) -> io::Result<Self> {
        let Nested { repositories, closed } = Nested::of(workspace)?;
        let mut paths: Vec<_> = closed.into_iter().map(|folder| (folder, None)).collect();
        let mut git_folders = Vec::new();
        for project in repositories.into_iter().chain([workspace.to_owned()]) {
            let git = project.join(".git");
            for entry in protected::inside(&project).filter(|entry| !entry.path.starts_with(&git)) {
                let shape = (project == workspace).then(|| shape_of(&entry));
                paths.push((entry.path, shape));
            }
            git_folders.push(git);
        }
        for entry in workspace.ancestors().skip(1).flat_map(protected::inside) {
            let shape = shape_of(&entry);
            paths.extend(projects::meeting(workspace, entry.path).map(|path| (path, Some(shape))));
        }
        if let Some(Worktree { common, own }) = worktree {
            git_folders.push(common.clone());
            paths
                .extend(["commondir", "gitdir", "config.worktree"].map(|name| (own.join(name), Some(EMPTY))));
        }
        let (hidden, exempt, stand_ins) = Default::default();
        Ok(Self { workspace: workspace.to_owned(), paths, git_folders, hidden, exempt, stand_ins })
    }

    /// Whether the workspace lies in a protected path of a project around it. The worktrees that agents
    /// keep beside their settings are ordinary projects.
    pub fn covers_the_workspace(&self) -> bool {
        let mut below = self.paths.iter().filter_map(|(path, _)| self.workspace.strip_prefix(path).ok());
        below.any(|rest| !rest.starts_with("worktrees") && !rest.starts_with("worktree"))
    }

    pub fn add_setting(&mut self, path: &Path) {
        let shape = if SHADOWING.iter().any(|name| path.ends_with(name)) {
            Shape::DeadEnd
        } else {
            neutral_shape(path)
        };
        self.paths.push((with_real_folder(path), Some(shape)));
    }

    /// Lifts the protection of what an agent must write, for when the workspace is the home folder.
    pub fn exempt(&mut self, writable: &Path) {
        self.exempt.push(writable.to_owned());
    }

    /// A folder that refuses the way to the secret is hidden whole, since the sandbox could change its mode.
    pub fn hide(&mut self, view: &mut View, secret: &Path) {
        let in_reach = |path: &&Path| !path.symlink_metadata().is_err_and(|error| is_denial(&error));
        let secret = secret.ancestors().find(in_reach).unwrap_or(secret);
        if secret.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            view.blank(secret);
        }
        self.hidden.push(secret.to_owned());
    }

    /// The mounts that are needed as the files stand now, each folder before what it holds.
    pub fn covers(&mut self, view: &View) -> io::Result<BTreeMap<PathBuf, Cover>> {
        let mut covers = BTreeMap::new();
        for (path, shape) in self.paths_now() {
            if !self.exempt.contains(&path) {
                self.protect(view, path, shape, &mut covers)?;
            }
        }
        for secret in &self.hidden {
            let found = match secret.symlink_metadata() {
                Ok(found) => found,
                Err(error) if is_denial(&error) => return Err(cannot_protect(secret, &error)),
                Err(_) => continue,
            };
            // Under a renamed folder, the next sandbox would not know what to hide.
            let movable =
                |folder: &&Path| view.writable_mount_of(folder).is_some_and(|mount| mount != *folder);
            for folder in secret.ancestors().skip(1).filter(movable) {
                covers.entry(folder.to_owned()).or_insert(Cover::Pinned);
            }
            if !found.is_dir() {
                covers.insert(secret.clone(), Cover::Absent);
            }
        }
        Ok(covers)
    }

    /// Takes over the stand-ins that exist, so that they go when this is dropped.
    pub fn adopt_leftovers(mut self) {
        for (path, shape) in self.paths_now() {
            if let Some(shape) = shape.filter(|_| is_stand_in(&path)) {
                let _ = self.stand_ins.hold(&path, shape);
            }
        }
    }

    fn paths_now(&self) -> Vec<(PathBuf, Option<Shape>)> {
        let mut paths = self.paths.clone();
        for git in &self.git_folders {
            if git.symlink_metadata().is_ok_and(|found| found.is_dir()) && !is_stand_in(git) {
                paths.extend(in_git_folder().map(|(name, shape)| (git.join(name), Some(shape))));
            } else {
                paths.push((git.clone(), (git.parent() == Some(&self.workspace)).then_some(Shape::Folder)));
            }
        }
        paths
    }

    /// Covers a path, each link on the way to it, and the folders above, which could be renamed otherwise.
    fn protect(
        &mut self,
        view: &View,
        mut path: PathBuf,
        shape: Option<Shape>,
        covers: &mut BTreeMap<PathBuf, Cover>,
    ) -> io::Result<()> {
        if shape.is_none() && path.symlink_metadata().is_err() {
            return Ok(());
        }
        'link: for _ in 0..MOST_LINKS {
            let Some(mount) = view.writable_mount_of(&path) else { break };
            let mut steps: Vec<_> = path.ancestors().take_while(|step| *step != mount).collect();
            while let Some(step) = steps.pop() {
                let is_last = steps.is_empty();
                let shape = shape.filter(|_| is_last).unwrap_or(Shape::Folder);
                let stands_in = match self.stand_ins.hold(step, shape) {
                    Err(error) if nobody_can_create(step, &error) => break 'link,
                    held => held.map_err(|error| cannot_protect(step, &error))?,
                };
                let kind = step.symlink_metadata()?.file_type();
                if kind.is_dir() && !is_last && !stands_in {
                    covers.entry(step.to_owned()).or_insert(Cover::Pinned);
                    continue;
                }
                covers.insert(step.to_owned(), Cover::ReadOnly);
                if stands_in || !kind.is_symlink() {
                    break 'link;
                }
                path = projects::through_link(&path, step)?;
                continue 'link;
            }
            break;
        }
        Ok(())
    }
}

fn cannot_protect(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot protect {}: {error}", path.display()))
}

fn shape_of(entry: &Protected) -> Shape {
    match entry.path.file_name() {
        // OpenCode writes into this folder if it exists, and does not start if it cannot.
        Some(name) if name == ".opencode" => Shape::DeadEnd,
        _ if entry.is_folder => Shape::Folder,
        Some(name) if protected::is_protected_name(name) => Shape::DeadEnd,
        Some(name) if name == "config" => EMPTY,
        _ => neutral_shape(&entry.path),
    }
}

fn in_git_folder() -> impl Iterator<Item = (&'static str, Shape)> {
    let listed = protected::IN_PROJECT.iter().filter_map(|path| path.strip_prefix(".git/"));
    let shaped =
        listed.map(|name| name.strip_suffix('/').map_or((name, EMPTY), |name| (name, Shape::Folder)));
    shaped.chain(REDIRECTS)
}

/// For settings outside a project, which the user's own programs go on reading.
fn neutral_shape(path: &Path) -> Shape {
    match path.file_name().unwrap_or_default().to_string_lossy().rsplit_once('.') {
        Some((_, "json" | "jsonc")) => EMPTY_JSON,
        Some(_) => EMPTY,
        None => Shape::Folder,
    }
}

/// A folder of our own that refuses us does not count: the sandbox could change its mode.
fn nobody_can_create(path: &Path, error: &io::Error) -> bool {
    let ours =
        |folder: &Path| folder.metadata().is_ok_and(|it| it.uid() == rustix::process::geteuid().as_raw());
    match error.kind() {
        io::ErrorKind::ReadOnlyFilesystem => true,
        io::ErrorKind::PermissionDenied => !path.parent().is_some_and(ours),
        _ => false,
    }
}
