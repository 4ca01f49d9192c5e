//! The repositories in an area. The owner's are mirrored. One that a sandbox made is guarded where it lies, so that
//! it can be deleted again, until the owner works in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use bstr::ByteSlice;

use crate::{
    git::{LARGEST_INDEX, Layout, name_in_index, parse_index, top_of},
    sandbox::linux::{
        Shared, disk, made,
        mirror::{Mirror, Purpose, identity},
    },
    stamp::Stamp,
};

#[derive(Clone)]
pub(in crate::sandbox) enum Standing {
    Mirrored(Arc<Mirror>),
    /// The owner's, and why it cannot be mirrored.
    ReadOnly(String),
    /// A sandbox's.
    New,
    /// Ordinary files that git would take for a repository, such as a test's.
    Lookalike,
}

#[derive(Default)]
pub(super) struct Repositories {
    /// Their own folders, each with its identity.
    pub folders: BTreeMap<PathBuf, (String, Standing)>,
    /// The folders that hold a `.git`.
    pub tops: BTreeSet<PathBuf>,
    pub has_changed: bool,
}

impl Repositories {
    /// Returns whether the sandbox sees the folder itself, and can write it.
    pub fn meet(&mut self, shared: &Shared, folder: &Path) -> bool {
        let Some(identity) = identity(folder) else { return true };
        let is_worktrees = |outer: &Path| {
            outer.ends_with("worktrees") && outer.parent().is_some_and(|it| self.folders.contains_key(it))
        };
        if folder.parent().is_some_and(is_worktrees) {
            return true;
        }
        let known =
            self.folders.values().find(|(known, _)| *known == identity).map(|(_, standing)| standing.clone());
        let standing = known.unwrap_or_else(|| {
            let changed_at = folder
                .join("HEAD")
                .symlink_metadata()
                .map_or(SystemTime::now(), |it| Stamp::of(&it).changed_at());
            match shared.guard.is_owners(&identity) || !shared.guard.is_suspect(folder, changed_at) {
                true => of_owner(shared, folder, &identity),
                false => {
                    made::note(&shared.folder, folder);
                    Standing::New
                }
            }
        });
        let is_open = matches!(standing, Standing::New | Standing::Lookalike);
        self.has_changed |= self
            .folders
            .insert(folder.to_owned(), (identity.clone(), standing))
            .is_none_or(|(was, _)| was != identity);
        self.tops.extend(folder.parent().filter(|_| folder.ends_with(".git")).map(Into::into));
        is_open
    }

    /// Mirrors the repository of a working tree of the owner's, wherever it lies.
    pub fn meet_elsewhere(&mut self, shared: &Shared, layout: &Layout) {
        let is_known =
            self.around(&layout.common).is_some_and(|(_, standing)| !matches!(standing, Standing::Lookalike));
        if let Some(identity) = identity(&layout.common).filter(|_| !is_known) {
            let standing = mirrored(shared, &layout.common, &identity);
            self.folders.insert(layout.common.clone(), (identity, standing));
            self.has_changed = true;
        }
    }

    /// Makes the new ones among these the owner's. Returns their folders.
    pub fn hand_over(&mut self, shared: &Shared, is_meant: impl Fn(&Path, &str) -> bool) -> Vec<PathBuf> {
        let mut handed = Vec::<PathBuf>::new();
        for (folder, (identity, standing)) in &mut self.folders {
            if matches!(standing, Standing::New) && is_meant(folder, identity) {
                *standing = of_owner(shared, folder, identity);
                handed.extend((!matches!(standing, Standing::Lookalike)).then(|| folder.clone()));
            }
        }
        // A mirror takes in the submodules.
        self.folders
            .retain(|folder, _| !handed.iter().any(|outer| folder != outer && folder.starts_with(outer)));
        self.has_changed |= !handed.is_empty();
        handed
    }

    pub fn forget_gone(&mut self) {
        let before = (self.folders.len(), self.tops.len());
        self.folders.retain(|folder, (known, _)| identity(folder).as_ref() == Some(known));
        self.tops.retain(|top| top.join(".git").symlink_metadata().is_ok());
        self.has_changed |= before != (self.folders.len(), self.tops.len());
    }

    /// The innermost repository's folder that holds `path`.
    pub fn around(&self, path: &Path) -> Option<(&PathBuf, &Standing)> {
        let found = path.ancestors().find_map(|outer| self.folders.get_key_value(outer));
        found.map(|(folder, (_, standing))| (folder, standing))
    }

    pub fn mirror_around(&self, path: &Path) -> Option<&Arc<Mirror>> {
        match self.around(path)? {
            (_, Standing::Mirrored(mirror)) => Some(mirror),
            _ => None,
        }
    }
}

fn of_owner(shared: &Shared, folder: &Path, identity: &str) -> Standing {
    let read = |path: &Path| {
        disk::open_parent(path).and_then(|(dir, name)| disk::read(&dir, name.as_ref(), LARGEST_INDEX))
    };
    let is_bare = || read(&folder.join("config")).is_ok_and(|(text, _)| text.contains_str("bare = true"));
    let is_tracked = || {
        let layout = Layout::at(top_of(folder)?, |_| true)?;
        let (index, name) = (
            parse_index(&read(&layout.own.join("index")).ok()?.0)?,
            name_in_index(&layout.top, &folder.join("HEAD"))?,
        );
        Some(index.entry_by_path(name.as_bstr()).is_some() || layout.top == folder)
    };
    match folder.ends_with(".git") || is_bare() && is_tracked() != Some(true) {
        true => mirrored(shared, folder, identity),
        false => Standing::Lookalike,
    }
}

fn mirrored(shared: &Shared, folder: &Path, identity: &str) -> Standing {
    shared.guard.note_owners(identity);
    shared
        .mirrors
        .of(folder, Purpose::Tasks)
        .map_or_else(|error| Standing::ReadOnly(error.to_string()), Standing::Mirrored)
}
