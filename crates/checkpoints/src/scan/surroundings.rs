//! What the folders around a path say about it.

use std::{
    io,
    path::{Path, PathBuf},
};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use longarm_machine::{
    git::{is_top, top_of},
    search::Ignores,
};

use crate::places::Location;

/// These are ignored even where nothing says so: by their names, or by a file that they hold.
const GENERATED: [&str; 2] = ["node_modules", "__pycache__"];
const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

#[derive(Clone, Default)]
pub(super) struct Surroundings {
    ignores: Ignores,
    /// The real path of the working tree.
    pub top: Option<PathBuf>,
    is_ignored: bool,
    is_in_git: bool,
}

impl Surroundings {
    /// Those of the workspace itself.
    pub fn above(location: &Location) -> io::Result<Self> {
        let real = location.folder.path();
        Ok(Self { ignores: Ignores::around(real)?, top: top_of(real).map(Into::into), ..Self::default() })
    }

    /// Those of a path, as a scan that came down to it would have them.
    pub fn of(location: &Location, path: &Path) -> io::Result<Self> {
        let (mut dir, mut real) = (location.folder.handle().try_clone()?, location.folder.path().to_owned());
        let within =
            |around: &Self, dir: &Dir, real: &Path| around.inside(dir, real, |name| dir.exists(name));
        let mut surroundings = within(&Self::above(location)?, &dir, &real);
        for name in path.parent().into_iter().flatten() {
            // It has gone meanwhile, which has an event of its own.
            let Ok(inner) = dir.open_dir_nofollow(name) else { break };
            (dir, real) = (inner, real.join(name));
            surroundings = within(&surroundings.enter(&dir, &real).1, &dir, &real);
        }
        Ok(surroundings)
    }

    /// Whether a change to this file can change which folders are ignored.
    pub fn depend_on(path: &Path) -> bool {
        Ignores::depend_on(path) || MARKERS.iter().any(|name| path.ends_with(name))
    }

    /// Whether a folder here is ignored and holds nothing that git tracks, and the surroundings from which to go `inside` it.
    pub fn enter(&self, dir: &Dir, real: &Path) -> (bool, Self) {
        let is_in_git = self.is_in_git || real.ends_with(".git");
        let is_ignored = !is_in_git
            && (self.is_ignored
                || self.ignores.cover(real)
                || GENERATED.iter().any(|name| real.ends_with(name))
                || MARKERS.iter().any(|name| dir.exists(name)));
        (is_ignored && !self.ignores.is_tracked(real), Self { is_ignored, is_in_git, ..self.clone() })
    }

    /// Those of the entries of a folder, which `has` the names that it is asked about.
    pub fn inside(&self, dir: &Dir, real: &Path, has: impl Fn(&str) -> bool) -> Self {
        let top = if has(".git") && is_top(real) { Some(real.to_owned()) } else { self.top.clone() };
        Self { top: top.filter(|_| !self.is_in_git), ignores: self.ignores.inside(dir, real, has), ..*self }
    }
}
