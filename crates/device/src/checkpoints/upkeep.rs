//! The background work: copying folders from the moment they are allowed, and deleting what is old or denied.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use longarm_protocol::Access;
use tokio::time::{sleep, timeout};

use super::{Checkpoints, KEPT_DAYS, Slot, Store, shelf};
use crate::blocking::blocking;

const HOUR: Duration = Duration::from_secs(3600);

/// How soon a workspace that a task has opened gets its files copied.
const TICK: Duration = Duration::from_secs(1);

/// Each holds a few files, a cache and an inotify queue. Allowed folders stay open beyond this.
const MOST_OPEN: usize = 24;

impl Checkpoints {
    pub async fn tend(&self) {
        tokio::join!(self.keep_copied(), self.keep_pruned(), self.drop_denied());
    }

    async fn keep_copied(&self) {
        let (mut changes, mut scanned) = (self.device.policy.changes(), HashSet::<PathBuf>::new());
        loop {
            let rules = changes.borrow_and_update().clone();
            scanned.retain(|path| self.is_allowed_folder(path));
            for path in rules.config.folders.keys() {
                if self.is_allowed_folder(path) && scanned.insert(path.clone()) {
                    self.in_background(path, Store::catch_up).await;
                }
            }
            // In steps, between which tasks get their turn.
            let mut pause = TICK;
            for path in self.needing_copies() {
                if self.in_background(&path, Store::copy_some).await {
                    pause = Duration::ZERO;
                }
            }
            self.close_idle();
            let _ = timeout(pause, changes.changed()).await;
        }
    }

    fn needing_copies(&self) -> Vec<PathBuf> {
        // One that is busy is asked again soon.
        let needs = |slot: &Slot| {
            slot.store.try_lock().is_ok_and(|store| store.as_ref().is_some_and(Store::needs_copying))
        };
        self.open.lock().iter().filter(|(_, (slot, _))| needs(slot)).map(|(path, _)| path.clone()).collect()
    }

    /// Whether the work was done.
    async fn in_background(&self, path: &Path, work: fn(&mut Store) -> anyhow::Result<()>) -> bool {
        let Ok(workspace) = self.device.policy.rules().workspace(path, Access::Ask) else { return false };
        let outcome = self.with(&workspace, work).await;
        outcome
            .inspect_err(|error| tracing::warn!("cannot save a checkpoint of {}: {error:#}", path.display()))
            .is_ok()
    }

    /// Its first round also ends the tasks that a killed daemon left, before their folders change further.
    async fn keep_pruned(&self) {
        loop {
            let limit = SystemTime::now() - 24 * KEPT_DAYS as u32 * HOUR;
            for path in self.stored().await {
                let is_in_use = self.open.lock().contains_key(&path);
                let is_old = shelf::last_written(&self.device.home, &path).is_some_and(|time| time < limit);
                if is_old && !is_in_use && !self.is_allowed_folder(&path) {
                    self.remove(path).await;
                } else if let Ok(workspace) = self.device.policy.rules().workspace(&path, Access::Read)
                    && let Err(error) = self.with(&workspace, move |store| store.tidy(limit)).await
                {
                    tracing::debug!("cannot prune a workspace's checkpoints: {error:#}");
                }
            }
            sleep(HOUR).await;
        }
    }

    async fn drop_denied(&self) {
        let mut changes = self.device.policy.changes();
        loop {
            let rules = changes.borrow_and_update().clone();
            let mut known = self.stored().await;
            known.extend(self.open.lock().keys().cloned());
            for path in known.into_iter().filter(|path| shelf::is_denied(&rules, path)) {
                self.remove(path).await;
            }
            let _ = timeout(HOUR, changes.changed()).await;
        }
    }

    /// Deletes the checkpoints of the workspaces in a folder that has gone.
    pub async fn remove_within(&self, folder: &Path) {
        for path in self.stored().await {
            if path.starts_with(folder) {
                self.remove(path).await;
            }
        }
    }

    /// The workspaces that have a store on disk.
    async fn stored(&self) -> Vec<PathBuf> {
        let home = self.device.home.clone();
        blocking(move || shelf::workspaces(&home)).await
    }

    async fn remove(&self, path: PathBuf) {
        let slot = self.open.lock().get(&path).map(|(slot, _)| slot.clone());
        let mut store = match slot {
            Some(slot) => Some(slot.store.lock_owned().await),
            None => None,
        };
        self.open.lock().remove(&path);
        let home = self.device.home.clone();
        blocking(move || {
            store.as_mut().and_then(|store| store.take());
            shelf::remove(&home, &path)
        })
        .await
    }

    fn close_idle(&self) {
        let busy: HashSet<_> = self.running.lock().values().map(|(path, _)| path.clone()).collect();
        let mut open = self.open.lock();
        let mut idle: Vec<(Instant, PathBuf)> = (open.iter())
            .filter(|(path, (slot, _))| Arc::strong_count(&slot.store) == 1 && !busy.contains(*path))
            .filter(|(path, _)| !self.is_allowed_folder(path))
            .map(|(path, (_, used))| (*used, path.clone()))
            .collect();
        idle.sort();
        let excess = idle.len().saturating_sub(MOST_OPEN);
        let is_spare =
            |(place, (used, _)): &(usize, (Instant, PathBuf))| *place < excess || used.elapsed() > HOUR / 2;
        idle.into_iter().enumerate().filter(is_spare).for_each(|(_, (_, path))| drop(open.remove(&path)));
    }

    fn is_allowed_folder(&self, path: &Path) -> bool {
        self.device.policy.rules().config.folders.get(path).is_some_and(|&level| level >= Access::Ask)
    }
}
