//! Sorts a task's changes into the units that are undone whole or not at all.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;

use crate::{
    entry::{Change, Entry, State, is_same},
    git_paths::{branch_in, git_folder_of, is_history, is_position, is_ref, packed_refs},
    repository::stage_the_same,
    store::Store,
};

/// One path, or all that happened in a repository's own folder.
pub struct Unit {
    /// Relative to the workspace.
    pub path: PathBuf,
    pub(crate) kind: Kind,
    pub(crate) changes: Vec<Change>,
    pub(crate) why_not_kept: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Path,
    /// A `.git` folder that came or went.
    WholeRepository,
    /// The branch, the index and what goes with them.
    Position,
}

/// What a task changed. A folder's path ends in a separator, and is listed only if nothing in it is.
#[derive(Debug, Default)]
pub struct Summary {
    pub changed: Vec<PathBuf>,
    /// Those among them that cannot be undone, and why.
    pub not_kept: Vec<(PathBuf, &'static str)>,
}

impl Unit {
    fn new(path: &Path, kind: Kind, changes: Vec<Change>) -> Self {
        let why_not_kept = changes.iter().flat_map(Change::sides).find_map(Entry::why_not_kept);
        Self { path: path.to_owned(), kind, changes, why_not_kept }
    }

    /// Whether undoing it only moves a repository's branch and index, and so brings back no hook or setting.
    pub fn is_position(&self) -> bool {
        self.kind == Kind::Position
    }

    /// Whether undoing it brings something back, and does not only delete.
    pub fn brings_back(&self) -> bool {
        self.why_not_kept.is_none() && self.changes.iter().any(|change| change.before.is_some())
    }

    /// Whether it is at or below one of `paths`, or is a folder that must come back for one.
    pub fn is_needed_for(&self, paths: &[PathBuf]) -> bool {
        let was_removed = |change: &Change| {
            change.before.as_ref().is_some_and(Entry::is_folder)
                && !change.after.as_ref().is_some_and(Entry::is_folder)
        };
        let is_on_the_way =
            |path: &PathBuf| path.starts_with(&self.path) && self.changes.first().is_some_and(was_removed);
        paths.iter().any(|path| self.path.starts_with(path) || is_on_the_way(path))
    }

    pub(crate) fn is_folder(&self) -> bool {
        let is_folder = |entry: &Entry| entry.is_folder() || entry.state == State::IgnoredFolder;
        self.kind == Kind::Path && self.changes[0].sides().all(is_folder)
    }

    pub(crate) fn shown(&self) -> PathBuf {
        if self.is_folder() { self.path.join("") } else { self.path.clone() }
    }
}

/// In the order of their paths.
pub fn of(store: &Store, changes: Vec<Change>) -> Result<Vec<Unit>> {
    let (mut units, mut in_git, mut outer) = (Vec::new(), BTreeMap::<PathBuf, Vec<_>>::new(), Vec::new());
    for change in changes {
        match git_folder_of(&change.path) {
            _ if change.path.is_absolute() => outer.push(change),
            Some(git) => in_git.entry(git.to_owned()).or_default().push(change),
            None if change.is_real() => units.push(Unit::new(&change.path.clone(), Kind::Path, vec![change])),
            None => {}
        }
    }
    for (git, mut changes) in in_git {
        // `rm -rf .git/*` leaves the folder itself, but never its HEAD.
        let came_or_went = |change: &Change| {
            change.path == git
                && change.is_real()
                && change.sides().filter(|side| side.is_folder()).count() < 2
                || change.path == git.join("HEAD") && change.sides().count() == 1
        };
        if changes.iter().any(came_or_went) {
            changes.retain(Change::is_real);
            units.push(Unit::new(&git, Kind::WholeRepository, changes));
        } else {
            units.extend(within_repository(store, &git, changes)?);
        }
    }
    units.extend(position(store, ".git".as_ref(), outer)?);
    units.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(units)
}

/// Other branches and the remotes' stay where they are: they may be another worktree's, or tell of a push.
fn within_repository(store: &Store, git: &Path, changes: Vec<Change>) -> Result<Option<Unit>> {
    let find = |name: &Path| changes.iter().find(|change| change.path == git.join(name));
    let mut branches = Vec::new();
    for head in find("HEAD".as_ref()).into_iter().flat_map(Change::sides).filter_map(Entry::chunks) {
        branches.extend(branch_in(&store.read(head)?));
    }
    let packed = |side: fn(&Change) -> &Option<Entry>| {
        let chunks = find("packed-refs".as_ref()).and_then(|change| side(change).as_ref()?.chunks());
        store.read(chunks.unwrap_or_default()).map(|content| packed_refs(&content))
    };
    let (old_packed, new_packed) = (packed(|change| &change.before)?, packed(|change| &change.after)?);
    // Deleting a branch rewrites the file too, but only takes a line out.
    let was_packed = new_packed.iter().any(|(name, id)| old_packed.get(name) != Some(id));
    let mut is_ref_lost = was_packed && old_packed.keys().any(|name| !new_packed.contains_key(name));
    let is_branch_unseen = was_packed && branches.iter().any(|branch| find(branch).is_none());
    let was_repacked =
        changes.iter().any(|change| is_history(&change.path) && change.before.is_none() && change.is_real());

    let (mut moved, mut dropped) = (Vec::new(), Vec::new());
    for change in changes {
        let name = change.path.strip_prefix(git)?.to_owned();
        let is_removed = change.before.is_some() && change.after.is_none();
        if let Some((id, old)) = new_packed.get(&name).zip(change.before.as_ref().and_then(Entry::chunks))
            && is_removed
            && id == store.read(old)?.trim_ascii_end()
        {
            // It was only packed.
            continue;
        }
        let holds_branch = is_removed && branches.iter().any(|branch| branch.starts_with(&name));
        let is_deletion =
            is_removed && is_ref(&name) || name == Path::new("packed-refs") && old_packed != new_packed;
        if is_position(&name) || branches.contains(&name) || holds_branch || is_deletion && !was_packed {
            moved.push(change);
        } else if is_removed && is_history(&change.path) {
            if was_repacked { dropped.push(change) } else { moved.push(change) }
        } else if is_removed && is_ref(&name) && !change.sides().any(Entry::is_folder) {
            is_ref_lost |= !new_packed.contains_key(&name);
        }
    }
    let mut changes = position(store, git, moved)?.map(|unit| unit.changes).unwrap_or_default();
    if changes.is_empty() && !is_ref_lost {
        return Ok(None);
    }
    changes.extend(dropped);
    changes.sort_by(|one, other| one.path.cmp(&other.path));
    let mut unit = Unit::new(git, Kind::Position, changes);
    if is_ref_lost || is_branch_unseen {
        unit.why_not_kept = Some("git packed its branches meanwhile");
    }
    Ok(Some(unit))
}

/// `HEAD` stays among the changes even if it is as it was, since the undo needs it so.
fn position(store: &Store, git: &Path, changes: Vec<Change>) -> Result<Option<Unit>> {
    let (mut kept, mut has_moved) = (Vec::new(), false);
    for change in changes {
        let is_real = !means_the_same(store, &change.path, change.before.as_ref(), change.after.as_ref())?;
        has_moved |= is_real;
        if is_real || change.path.ends_with("HEAD") {
            kept.push(change);
        }
    }
    Ok(has_moved.then(|| Unit::new(git, Kind::Position, kept)))
}

pub fn means_the_same(
    store: &Store,
    path: &Path,
    one: Option<&Entry>,
    other: Option<&Entry>,
) -> Result<bool> {
    let is_index = path.ends_with("index") && (path.is_absolute() || git_folder_of(path).is_some());
    match one.and_then(Entry::chunks).zip(other.and_then(Entry::chunks)) {
        Some((one, other)) if is_index && one != other => {
            Ok(stage_the_same(&store.read(one)?, &store.read(other)?))
        }
        _ => Ok(is_same(one, other)),
    }
}

/// Their paths, without the folders that something else in the list stands for.
pub fn shown<'a>(units: impl IntoIterator<Item = &'a Unit>) -> Vec<PathBuf> {
    let (mut units, mut paths) = (units.into_iter().peekable(), Vec::new());
    while let Some(unit) = units.next() {
        if !unit.is_folder() || !units.peek().is_some_and(|next| next.path.starts_with(&unit.path)) {
            paths.push(unit.shown());
        }
    }
    paths
}

impl Summary {
    pub fn of(units: &[Unit]) -> Self {
        let not_kept = units.iter().filter_map(|unit| Some((unit.shown(), unit.why_not_kept?)));
        Self { changed: shown(units), not_kept: not_kept.collect() }
    }
}
