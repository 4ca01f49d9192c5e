//! The checkpoints of one workspace.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::SystemTime,
};

use anyhow::{Context, Result};
use longarm_protocol::{PeerId, TaskId, tools::DiffSize};

use crate::{
    diff,
    places::Location,
    restore::{Restore, Restored},
    store::{Ending, Store},
    tracker::Tracker,
    units::{self, Summary, Unit},
};

pub struct Checkpoints {
    store: Store,
    tracker: Tracker,
    /// The tasks whose end is not stored. One whose recording is gone was interrupted.
    unended: HashMap<TaskId, Weak<TaskId>>,
    /// How far the copying of deferred files has come.
    last_copied: Option<PathBuf>,
}

/// A task whose changes are being logged. If it is dropped, the task counts as interrupted.
pub struct Recording(Arc<TaskId>);

impl Recording {
    pub fn task(&self) -> TaskId {
        *self.0
    }
}

/// What a task has changed.
pub struct Recorded {
    pub standing: Standing,
    pub units: Vec<Unit>,
    started_at: SystemTime,
    old_inodes: HashSet<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Running,
    Ended,
    /// It was interrupted or overlapped by another, so some of the changes may not be its own.
    Uncertain,
}

impl Checkpoints {
    /// `file` holds them, and stays under `cap` bytes.
    pub fn open(file: &Path, cap: u64, location: Location) -> Result<Self> {
        let store = Store::open(file, cap)?;
        let unended = store.unended_tasks()?.into_iter().map(|id| (id, Weak::new())).collect();
        Ok(Self { store, tracker: Tracker::new(location), unended, last_copied: Some(PathBuf::new()) })
    }

    /// Takes the workspace and the cap as they are now.
    pub fn follow(&mut self, location: Location, cap: u64) {
        self.tracker.follow(location);
        self.store.cap = cap;
    }

    fn has_unended_tasks(&self) -> bool {
        !self.unended.is_empty()
    }

    pub fn catch_up(&mut self) -> Result<()> {
        self.catch_up_and(|_| Ok(()))
    }

    /// Ends some tasks and begins others, with one look at the workspace and one commit. Returns once all that the new
    /// ones could destroy is saved.
    pub fn advance(
        &mut self,
        ending: &[(Recording, Ending)],
        beginning: &[(TaskId, Option<PeerId>)],
    ) -> Result<Vec<Recording>> {
        if !beginning.is_empty() {
            self.store.prune_to_cap()?;
        }
        self.catch_up_and(|store| {
            ending.iter().try_for_each(|(recording, ending)| store.end_task(recording.task(), ending))?;
            beginning.iter().try_for_each(|&(id, peer)| store.start_task(id, peer))
        })?;
        for (recording, _) in ending {
            self.unended.remove(&recording.task());
        }
        let recordings: Vec<_> = beginning.iter().map(|&(id, _)| Recording(Arc::new(id))).collect();
        self.unended
            .extend(recordings.iter().map(|recording| (recording.task(), Arc::downgrade(&recording.0))));
        Ok(recordings)
    }

    pub fn summary(&self, id: TaskId) -> Result<Summary> {
        Ok(Summary::of(&self.read(id)?.context("its checkpoint has gone")?.units))
    }

    /// `None` if the task did not run here, or is too old.
    pub fn recorded(&mut self, id: TaskId) -> Result<Option<Recorded>> {
        if self.unended.contains_key(&id) {
            self.catch_up()?;
        }
        self.read(id)
    }

    /// The patch of those of its changes that lie at or below `path`.
    pub fn patch(&self, recorded: &Recorded, path: &Path) -> Result<(Vec<u8>, DiffSize)> {
        diff::patch(&self.store, recorded.units.iter().filter(|unit| unit.path.starts_with(path)))
    }

    /// Undoes the units that are left in `recorded`. The undo is a task too, which is how it can be undone in turn.
    pub fn undo(&mut self, _: &Recording, recorded: Recorded) -> Result<Restored> {
        self.catch_up()?;
        let Recorded { units, started_at: task_started_at, old_inodes, .. } = recorded;
        Restore { store: &self.store, tracker: &mut self.tracker, task_started_at, old_inodes }.run(&units)
    }

    /// The folders in which no change is seen.
    pub fn ignored_folders(&self) -> &BTreeSet<PathBuf> {
        &self.tracker.sightings.ignored_folders
    }

    /// What undos have done since the peer last heard.
    pub fn notices_for(&self, peer: PeerId) -> Result<Vec<String>> {
        self.store.notices_for(peer)
    }

    /// Whether there may be files that only git has. A task can destroy git's copy too.
    pub fn needs_copying(&self) -> bool {
        self.last_copied.is_some() || self.tracker.sightings.has_deferred
    }

    /// Copies a few of them.
    pub fn copy_some(&mut self) -> Result<()> {
        let last = self.last_copied.take().unwrap_or_else(|| {
            self.tracker.sightings.has_deferred = false;
            PathBuf::new()
        });
        let mut paths = self.store.deferred_after(&last)?;
        self.tracker.copy_deferred(&self.store, &paths)?;
        self.last_copied = paths.pop();
        Ok(())
    }

    /// Ends the tasks that were interrupted, and forgets those that started before `time`.
    pub fn tidy(&mut self, time: SystemTime) -> Result<()> {
        if self.has_unended_tasks() {
            self.catch_up()?;
        }
        self.store.prune_before(time)
    }

    fn catch_up_and(&mut self, then: impl FnOnce(&Store) -> Result<()>) -> Result<()> {
        let (store, is_logging) = (&self.store, self.has_unended_tasks());
        let interrupted: Vec<_> =
            self.unended.iter().filter(|(_, it)| it.strong_count() == 0).map(|(&id, _)| id).collect();
        self.tracker.catch_up(store, is_logging, || {
            let ending = Ending { needs_paths: true, ..Ending::default() };
            interrupted.iter().try_for_each(|&id| store.end_task(id, &ending))?;
            then(store)
        })?;
        self.unended.retain(|id, _| !interrupted.contains(id));
        Ok(())
    }

    fn read(&self, id: TaskId) -> Result<Option<Recorded>> {
        let Some(task) = self.store.task(id)? else { return Ok(None) };
        let standing = match task.has_ended() {
            false => Standing::Running,
            true if task.needs_paths => Standing::Uncertain,
            true => Standing::Ended,
        };
        let units = units::of(&self.store, self.store.changes(&task)?)?;
        let old = units.iter().flat_map(|unit| &unit.changes).filter_map(|change| change.before.as_ref());
        let old_inodes = old.filter(|old| old.chunks().is_some()).map(|old| old.stamp.inode).collect();
        Ok(Some(Recorded { standing, units, started_at: task.started_at, old_inodes }))
    }
}
