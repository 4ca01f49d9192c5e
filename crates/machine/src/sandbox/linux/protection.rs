//! Works out the mounts that keep protected paths as they are, and secrets out of sight.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use super::{
    repository::{self, Worktree},
    shield::Cover,
    stand_in::{EMPTY, EMPTY_JSON, Shape, StandIns, THIS_FOLDER, is_stand_in},
    view::View,
};
use crate::protected;

/// Further entries of a git folder that can send git to other hooks and config.
const REDIRECTS: [(&str, Shape); 3] =
    [("commondir", THIS_FOLDER), ("modules", Shape::Folder), ("worktrees", Shape::Folder)];

const MOST_LINKS: usize = 16;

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
    pub fn of(workspace: &Path, worktree: Option<&Worktree>) -> Self {
        let (mut paths, mut git_folders) = (Vec::new(), Vec::new());
        for project in repository::nested_in(workspace).into_iter().chain([workspace.to_owned()]) {
            let git = project.join(".git");
            for entry in protected::inside(&project).filter(|entry| !entry.path.starts_with(&git)) {
                let shape = match entry.path.file_name() {
                    // OpenCode writes into this folder if it exists, and does not start if it cannot.
                    Some(name) if name == ".opencode" => Shape::DeadEnd,
                    _ if entry.is_folder => Shape::Folder,
                    Some(name) if protected::is_protected_name(name) => Shape::DeadEnd,
                    _ => neutral_shape(&entry.path),
                };
                paths.push((entry.path, (project == workspace).then_some(shape)));
            }
            git_folders.push(git);
        }
        if let Some(Worktree { common, own }) = worktree {
            git_folders.push(common.clone());
            paths
                .extend(["commondir", "gitdir", "config.worktree"].map(|name| (own.join(name), Some(EMPTY))));
        }
        let (hidden, exempt, stand_ins) = Default::default();
        Self { workspace: workspace.to_owned(), paths, git_folders, hidden, exempt, stand_ins }
    }

    pub fn add_setting(&mut self, path: &Path) {
        let real_folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let path =
            real_folder.zip(path.file_name()).map_or(path.to_owned(), |(folder, name)| folder.join(name));
        let shape = neutral_shape(&path);
        self.paths.push((path, Some(shape)));
    }

    /// Lifts the protection of what an agent must write, for when the workspace is the home folder.
    pub fn exempt(&mut self, writable: &Path) {
        self.exempt.push(writable.to_owned());
    }

    pub fn hide(&mut self, view: &mut View, secret: &Path) {
        if view.shows(secret) {
            if secret.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                view.blank(secret);
            }
            self.hidden.push(secret.to_owned());
        }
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
            let Ok(found) = secret.symlink_metadata() else { continue };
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
                    held => held.map_err(|error| {
                        io::Error::new(error.kind(), format!("cannot protect {}: {error}", step.display()))
                    })?,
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
                let target = step.with_file_name(fs::read_link(step)?);
                path = without_dots(&target.join(path.strip_prefix(step).unwrap_or(&path)));
                continue 'link;
            }
            break;
        }
        Ok(())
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

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}
