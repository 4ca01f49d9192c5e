//! No system but Linux has queued a change's event by the time that the change returns.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use cap_std::fs::Dir;

#[derive(Default)]
pub struct Watcher;

impl Watcher {
    pub fn restart(&mut self) {}

    pub fn watch(&mut self, _: &Dir, _: &Path) -> bool {
        true
    }

    pub fn take_changed(&mut self) -> Option<BTreeSet<PathBuf>> {
        None
    }
}
