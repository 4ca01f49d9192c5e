//! What was made of the files that were read last, so that a later page does not parse again.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;

use crate::child::LARGEST_ANSWER;

const MOST_FILES: usize = 16;

struct Entry<T: ?Sized> {
    name: String,
    version: String,
    value: Arc<T>,
    bytes: usize,
}

/// The entry used last comes last.
pub(crate) struct Cache<T: ?Sized>(Mutex<VecDeque<Entry<T>>>);

impl<T: ?Sized> Cache<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    pub(crate) fn find(&self, name: &str, version: &str) -> Option<Arc<T>> {
        let mut entries = self.0.lock();
        let place = entries.iter().position(|entry| entry.name == name && entry.version == version)?;
        let entry = entries.remove(place)?;
        Some(entries.push_back_mut(entry).value.clone())
    }

    pub(crate) fn keep(&self, name: &str, version: &str, value: Arc<T>, bytes: usize) {
        let mut entries = self.0.lock();
        entries.retain(|entry| entry.name != name || entry.version != version);
        entries.push_back(Entry { name: name.into(), version: version.into(), value, bytes });
        while entries.len() > MOST_FILES
            || entries.iter().map(|entry| entry.bytes).sum::<usize>() > LARGEST_ANSWER
        {
            entries.pop_front();
        }
    }
}
