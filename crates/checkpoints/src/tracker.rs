//! Keeps a store in step with its workspace, at the cost of what changed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cap_fs_ext::MetadataExt;
use longarm_machine::git::top_of;

use crate::{
    entry::Entry,
    git_paths::branch_in,
    places::Location,
    scan::{Scan, Sightings},
    store::Store,
};

pub struct Tracker {
    pub location: Location,
    pub sightings: Sightings,
    /// The events cover all that has changed since the store was written.
    is_in_step: bool,
}

impl Tracker {
    pub fn new(location: Location) -> Self {
        Self { location, sightings: Sightings::default(), is_in_step: false }
    }

    /// The folder at the workspace's path may have been replaced.
    pub fn follow(&mut self, location: Location) {
        let identity = |location: &Location| {
            location.folder.handle().dir_metadata().ok().map(|folder| (folder.dev(), folder.ino()))
        };
        self.is_in_step &= identity(&location) == identity(&self.location);
        self.location = location;
    }

    /// Brings the store up to date and does `then`, in one transaction.
    pub fn catch_up<T>(
        &mut self,
        store: &Store,
        is_logging: bool,
        then: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let changed = self.sightings.watcher.take_changed().filter(|_| self.is_in_step);
        let unwatched = self.sightings.unwatched.clone();
        let outer = self.outer_repository();
        self.scan(store, is_logging, |scan| {
            if let Some(changed) = &changed {
                changed.iter().try_for_each(|path| scan.changed(path))?;
                unwatched.difference(changed).try_for_each(|path| scan.poll(path))?;
            }
            if changed.is_none() || scan.found_new_links || scan.may_apply_new_rules() {
                scan.everything()?;
            }
            if let Some((own, common)) = &outer {
                follow_outer_repository(store, scan, own, common)?;
            }
            // Which branch was checked out then decides what an undo moves, and must still hold for it.
            for head in &scan.heads {
                let entry = store.entry(head)?;
                store.log(head, entry.as_ref(), entry.as_ref())?;
            }
            then()
        })
    }

    /// What the path holds at this moment, with its content saved. Only while a task runs.
    pub fn look(&mut self, store: &Store, path: &Path) -> Result<Option<Entry>> {
        self.partly(store, true, |scan| scan.adopt(path).and_then(|()| scan.changed(path)))?;
        store.entry(path)
    }

    pub fn copy_deferred(&mut self, store: &Store, paths: &[PathBuf]) -> Result<()> {
        self.partly(store, false, |scan| paths.iter().try_for_each(|path| scan.copy_deferred(path)))
    }

    fn partly(
        &mut self,
        store: &Store,
        is_logging: bool,
        work: impl FnOnce(&mut Scan) -> Result<()>,
    ) -> Result<()> {
        let was_in_step = self.is_in_step;
        self.scan(store, is_logging, work)?;
        self.is_in_step = was_in_step;
        Ok(())
    }

    /// A scan that fails has used up events, so the next must read everything.
    fn scan<T>(
        &mut self,
        store: &Store,
        is_logging: bool,
        work: impl FnOnce(&mut Scan) -> Result<T>,
    ) -> Result<T> {
        self.is_in_step = false;
        let outcome =
            store.write(|| work(&mut Scan::new(store, &self.location, &mut self.sightings, is_logging)))?;
        self.is_in_step = true;
        Ok(outcome)
    }

    /// For a worktree or a subfolder: the folders that hold its `HEAD` and its branches.
    fn outer_repository(&self) -> Option<(PathBuf, PathBuf)> {
        let workspace = self.location.folder.path();
        if self.location.folder.handle().is_dir(".git") && top_of(workspace) == Some(workspace) {
            return None;
        }
        let layout = self.location.layout_at(top_of(workspace)?)?;
        (!layout.own.starts_with(workspace)).then_some((layout.own, layout.common))
    }
}

/// Only its `HEAD`, its index and the branch that is checked out are followed.
fn follow_outer_repository(store: &Store, scan: &mut Scan, own: &Path, common: &Path) -> Result<()> {
    let head = own.join("HEAD");
    let branch = || {
        let content = store.entry(&head)?.as_ref().and_then(Entry::chunks).map(|chunks| store.read(chunks));
        anyhow::Ok(content.transpose()?.and_then(|head| Some(common.join(branch_in(&head)?))))
    };
    let (old_branch, end_of_log) = (branch()?, store.end_of_log()?);
    [&head, &own.join("index")].into_iter().chain(&old_branch).try_for_each(|path| scan.poll(path))?;
    if store.end_of_log()? != end_of_log {
        scan.heads.insert(head.clone());
    }
    if let Some(new_branch) = branch()?.filter(|new| Some(new) != old_branch.as_ref()) {
        // Where it stood before is unknown, and it must not seem new.
        let is_logging = std::mem::replace(&mut scan.is_logging, false);
        scan.poll(&new_branch)?;
        scan.is_logging = is_logging;
    }
    Ok(())
}
