//! Puts back what a task changed, where nothing has changed it since.

mod disk;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::Result;
use cap_fs_ext::MetadataExt;

use crate::{
    entry::{Change, Entry, State},
    repository::packed_id,
    store::Store,
    tracker::Tracker,
    units::{self, Kind, Unit, means_the_same},
};

/// A file's time of birth can lag the clock by this much.
const CLOCK_TICK: Duration = Duration::from_millis(20);

#[derive(Debug, Default)]
pub struct Restored {
    pub restored: Vec<PathBuf>,
    /// These have changed since, and are left as they are.
    pub conflicts: Vec<PathBuf>,
    /// These are left as they are, each for its reason.
    pub not_undoable: Vec<(PathBuf, String)>,
}

#[derive(Clone, PartialEq)]
enum Verdict {
    /// Nothing stands in its way so far.
    Due,
    AlreadyUndone,
    Conflict,
    Impossible(String),
}

pub struct Restore<'a> {
    pub store: &'a Store,
    pub tracker: &'a mut Tracker,
    pub task_started_at: SystemTime,
    /// The inodes of the kept files that the task changed or removed.
    pub old_inodes: HashSet<u64>,
}

/// One change of a unit that is due, and what its path holds now.
struct Step<'a> {
    unit: usize,
    change: &'a Change,
    now: Option<Entry>,
    /// The paths that are due and were one file with this one, itself among them.
    names: Vec<&'a Path>,
}

impl Restore<'_> {
    pub fn run(mut self, units: &[Unit]) -> Result<Restored> {
        let (mut verdicts, mut steps) = (Vec::new(), Vec::new());
        for (number, unit) in units.iter().enumerate() {
            verdicts.push(self.judge(number, unit, &mut steps)?);
        }
        steps.retain(|step| verdicts[step.unit] == Verdict::Due);
        find_names(&mut steps);
        // What is about to be replaced exists nowhere else.
        self.store.sync()?;

        let mut carry_out = |step: &mut Step, action: fn(&mut Self, &mut Step) -> std::io::Result<()>| {
            if verdicts[step.unit] == Verdict::Due
                && let Err(error) = action(&mut self, step)
            {
                verdicts[step.unit] = if disk::is_conflict(&error) {
                    Verdict::Conflict
                } else {
                    Verdict::Impossible(error.to_string())
                };
            }
        };
        steps.iter_mut().for_each(|step| carry_out(step, Self::open_up));
        steps.iter_mut().rev().for_each(|step| carry_out(step, Self::clear));
        steps.iter_mut().for_each(|step| carry_out(step, Self::put_back));
        for step in steps.iter().rev() {
            let is_undone = verdicts[step.unit] == Verdict::Due;
            let wanted = if is_undone { &step.change.before } else { &step.now };
            if let Some(State::Folder { mode }) = wanted.as_ref().map(|entry| &entry.state)
                && let Err(error) = disk::set_folder_mode(&self.tracker.location, &step.change.path, *mode)
                && is_undone
            {
                verdicts[step.unit] = Verdict::Impossible(error.to_string());
            }
        }
        Ok(report(units, &verdicts))
    }

    fn judge<'c>(&mut self, number: usize, unit: &'c Unit, steps: &mut Vec<Step<'c>>) -> Result<Verdict> {
        if let Some(why) = unit.why_not_kept {
            return Ok(Verdict::Impossible(why.into()));
        }
        let (mut verdict, mut has_moved_on) = (Verdict::AlreadyUndone, false);
        for change in &unit.changes {
            let (path, now) = (&change.path, self.tracker.look(self.store, &change.path)?);
            if means_the_same(self.store, path, now.as_ref(), change.before.as_ref())? {
                continue;
            }
            let is_as_left = means_the_same(self.store, path, now.as_ref(), change.after.as_ref())?
                || unit.is_position() && now.is_none() && self.is_packed_as_left(change)?;
            has_moved_on |= !is_as_left || unit.kind != Kind::Path && self.is_in_use(unit, change)?;
            if change.before.is_none() && self.came_from_elsewhere(path) {
                return Ok(Verdict::Impossible("moved here from a place that is not kept".into()));
            }
            steps.push(Step { unit: number, change, now, names: Vec::new() });
            verdict = Verdict::Due;
        }
        Ok(if has_moved_on { Verdict::Conflict } else { verdict })
    }

    /// `git gc` takes a branch's file away, and notes the same id in one file for all.
    fn is_packed_as_left(&self, change: &Change) -> Result<bool> {
        let left = change.after.as_ref().and_then(Entry::chunks);
        let Some((id, left)) = packed_id(&self.tracker.location, &change.path).zip(left) else {
            return Ok(false);
        };
        Ok(id == self.store.read(left)?.trim_ascii_end())
    }

    /// Whether git is at work on it, or has since added something to a folder that would go.
    fn is_in_use(&self, unit: &Unit, change: &Change) -> Result<bool> {
        let is_part = |path: &PathBuf| unit.changes.binary_search_by(|change| change.path.cmp(path)).is_ok();
        let has_more = change.before.is_none() && !self.store.entries_in(&change.path)?.keys().all(is_part);
        Ok(has_more || self.tracker.location.real(&change.path).with_added_extension("lock").exists())
    }

    /// Such a file only seems new, and this is its one copy.
    fn came_from_elsewhere(&self, path: &Path) -> bool {
        let found =
            self.tracker.location.open_parent(path).and_then(|(dir, name)| dir.symlink_metadata(name));
        found.is_ok_and(|file| {
            let is_older =
                file.created().is_ok_and(|born| born.into_std() + CLOCK_TICK < self.task_started_at);
            is_older && file.is_file() && file.nlink() == 1 && !self.old_inodes.contains(&file.ino())
        })
    }

    /// A folder that the task made read-only must take changes until the end.
    fn open_up(&mut self, step: &mut Step) -> std::io::Result<()> {
        match step.now.as_ref().map(|now| &now.state) {
            Some(State::Folder { mode }) => {
                disk::set_folder_mode(&self.tracker.location, &step.change.path, mode | 0o700)
            }
            _ => Ok(()),
        }
    }

    /// Removes what cannot be replaced in one step.
    fn clear(&mut self, step: &mut Step) -> std::io::Result<()> {
        let Some(now) = &step.now else { return Ok(()) };
        let kind = |entry: &Entry| std::mem::discriminant(&entry.state);
        let is_link = matches!(now.state, State::Link { .. });
        if is_link || step.change.before.as_ref().map(kind) != Some(kind(now)) {
            let now = self.confirm(step)?;
            disk::remove(&self.tracker.location, &step.change.path, &now)?;
            step.now = None;
        }
        Ok(())
    }

    fn put_back(&mut self, step: &mut Step) -> std::io::Result<()> {
        let Some(before) = &step.change.before else { return Ok(()) };
        let now = step.now.is_some().then(|| self.confirm(step)).transpose()?;
        disk::put(&self.tracker.location, self.store, &step.change.path, before, now.as_ref(), &step.names)
    }

    /// The path's entry with a fresh stamp. Changing one name of a file alters the stamp of its others.
    fn confirm(&mut self, step: &Step) -> std::io::Result<Entry> {
        let judged = step.now.clone().ok_or(std::io::ErrorKind::NotFound)?;
        if judged.is_folder() || disk::is_as_seen(&self.tracker.location, &step.change.path, &judged) {
            return Ok(judged);
        }
        let now = self.tracker.look(self.store, &step.change.path).map_err(std::io::Error::other)?;
        let is_expected = |now: &Entry| {
            [&step.now, &step.change.before].into_iter().flatten().any(|it| it.state == now.state)
        };
        now.filter(is_expected).ok_or_else(disk::conflict)
    }
}

fn find_names(steps: &mut [Step]) {
    let identity = |step: &Step| {
        step.change.before.as_ref().map(|old| (old.stamp.inode, old.chunks().map(<[_]>::to_vec)))
    };
    let mut names = HashMap::<_, Vec<_>>::new();
    steps.iter().for_each(|step| names.entry(identity(step)).or_default().push(&*step.change.path));
    names.remove(&None);
    steps.iter_mut().for_each(|step| step.names = names.get(&identity(step)).cloned().unwrap_or_default());
}

fn report(units: &[Unit], verdicts: &[Verdict]) -> Restored {
    let judged = || units.iter().zip(verdicts);
    let with =
        |wanted: Verdict| units::shown(judged().filter(|(_, it)| **it == wanted).map(|(unit, _)| unit));
    let not_undoable = judged().filter_map(|(unit, verdict)| match verdict {
        Verdict::Impossible(why) => Some((unit.shown(), why.clone())),
        _ => None,
    });
    Restored {
        restored: with(Verdict::Due),
        conflicts: with(Verdict::Conflict),
        not_undoable: not_undoable.collect(),
    }
}
