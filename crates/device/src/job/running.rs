//! The jobs under way.

use std::{
    collections::{HashMap, hash_map::Entry},
    path::Path,
    sync::Arc,
};

use longarm_protocol::TaskId;
use parking_lot::Mutex;

use super::{Job, Stop};
use crate::policy::Rules;

#[derive(Default)]
pub struct Running(Mutex<HashMap<TaskId, Arc<Job>>>);

/// A job's entry, until this is dropped.
pub struct Registration<'a>(&'a Running, TaskId);

impl Running {
    /// `None` if its task runs already.
    pub fn register(&self, job: &Arc<Job>) -> Option<Registration<'_>> {
        let mut jobs = self.0.lock();
        let Entry::Vacant(entry) = jobs.entry(job.id) else { return None };
        entry.insert(job.clone());
        Some(Registration(self, job.id))
    }

    pub fn get(&self, id: TaskId) -> Option<Arc<Job>> {
        self.0.lock().get(&id).cloned()
    }

    pub fn unprompted(&self) -> Vec<TaskId> {
        self.0.lock().values().filter(|job| job.origin.is_some()).map(|job| job.id).collect()
    }

    /// A task other than `except` that is at work in `folder`.
    pub fn other_user_of(&self, folder: &Path, except: TaskId) -> Option<TaskId> {
        self.0.lock().values().find(|job| job.id != except && job.works_in(folder)).map(|job| job.id)
    }

    pub fn stop_disallowed(&self, rules: &Rules) {
        self.0.lock().values().for_each(|job| job.stop_unless_allowed(rules));
    }

    pub fn stop_all(&self, reason: &Stop) {
        self.0.lock().values().for_each(|job| job.stop(reason.clone()));
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
