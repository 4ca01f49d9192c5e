//! The background work: copying folders from the moment they are allowed, and deleting what is old or denied.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use longarm_protocol::Access;
use tokio::time::{sleep, timeout};

use super::{Checkpoints, KEPT_DAYS, shelf};
use crate::{blocking::blocking, policy::Workspace};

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
        let (mut changes, mut copied) = (self.device.policy.changes(), HashSet::<PathBuf>::new());
        loop {
            let rules = changes.borrow_and_update().clone();
            let mut wanted: Vec<_> = self.open.lock().keys().cloned().collect();
            wanted.extend(
                rules
                    .config
                    .folders
                    .iter()
                    .filter(|(_, level)| **level >= Access::Ask)
                    .map(|it| it.0.clone()),
            );
            copied.retain(|path| wanted.contains(path));
            for path in wanted {
                if copied.insert(path.clone())
                    && let Err(error) = self.copy(&path).await
                {
                    tracing::warn!("cannot save a checkpoint of {}: {error:#}", path.display());
                }
            }
            self.close_idle();
            let _ = timeout(TICK, changes.changed()).await;
        }
    }

    /// In steps, between which tasks get their turn.
    async fn copy(&self, path: &Path) -> anyhow::Result<()> {
        let Some(workspace) = self.writable(path) else { return Ok(()) };
        self.with(&workspace, |store| store.catch_up()).await?;
        while self.writable(path).is_some() && self.with(&workspace, |store| store.copy_some()).await? {}
        Ok(())
    }

    /// Its first round also ends the tasks that a killed daemon left, before their folders change further.
    async fn keep_pruned(&self) {
        loop {
            let (home, limit) = (self.device.home.clone(), SystemTime::now() - 24 * KEPT_DAYS as u32 * HOUR);
            for path in blocking(move || shelf::workspaces(&home)).await {
                let is_in_use = self.open.lock().contains_key(&path);
                let is_old = shelf::last_written(&self.device.home, &path).is_some_and(|time| time < limit);
                if is_old && !is_in_use && !self.is_allowed_folder(&path) {
                    self.remove(path).await;
                } else if let Some(workspace) = self.device.policy.rules().workspace(&path, Access::Read).ok()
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
            let (rules, home) = (changes.borrow_and_update().clone(), self.device.home.clone());
            let mut known = blocking(move || shelf::workspaces(&home)).await;
            known.extend(self.open.lock().keys().cloned());
            for path in known.into_iter().filter(|path| shelf::is_denied(&rules, path)) {
                self.remove(path).await;
            }
            let _ = timeout(HOUR, changes.changed()).await;
        }
    }

    /// Deletes the checkpoints of the workspaces in a folder that has gone.
    pub async fn remove_within(&self, folder: &Path) {
        let home = self.device.home.clone();
        for path in blocking(move || shelf::workspaces(&home)).await {
            if path.starts_with(folder) {
                self.remove(path).await;
            }
        }
    }

    async fn remove(&self, path: PathBuf) {
        let slot = self.open.lock().get(&path).map(|(slot, _)| slot.clone());
        let mut store = match slot {
            Some(slot) => Some(slot.lock_owned().await),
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
            .filter(|(path, (slot, _))| Arc::strong_count(slot) == 1 && !busy.contains(*path))
            .filter(|(path, _)| !self.is_allowed_folder(path))
            .map(|(path, (_, used))| (*used, path.clone()))
            .collect();
        idle.sort();
        let excess = idle.len().saturating_sub(MOST_OPEN);
        let is_spare =
            |(place, (used, _)): &(usize, (Instant, PathBuf))| *place < excess || used.elapsed() > HOUR / 2;
        idle.into_iter().enumerate().filter(is_spare).for_each(|(_, (_, path))| drop(open.remove(&path)));
    }

    fn writable(&self, path: &Path) -> Option<Workspace> {
        self.device.policy.rules().workspace(path, Access::Ask).ok()
    }

    fn is_allowed_folder(&self, path: &Path) -> bool {
        self.device.policy.rules().config.folders.get(path).is_some_and(|&level| level >= Access::Ask)
    }
}
