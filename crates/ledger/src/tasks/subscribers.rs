//! Wakes open pages when a task changes. Unlike a waiting call, a page does not count as having seen the change.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::Notify;
use uuid::Uuid;

/// Pages, by the id of a task, peer or account that they show.
#[derive(Default)]
pub struct Subscribers(Mutex<HashMap<Uuid, Vec<Weak<Notify>>>>);

impl Subscribers {
    pub(super) fn wake(&self, subjects: impl IntoIterator<Item = Uuid>) {
        let pages = self.0.lock();
        let concerned = subjects.into_iter().filter_map(|subject| pages.get(&subject)).flatten();
        concerned.filter_map(Weak::upgrade).for_each(|page| page.notify_one());
    }

    /// Has `page` woken for `subject` for as long as it lives. False if it already was.
    pub fn add(&self, subject: Uuid, page: &Arc<Notify>) -> bool {
        let (mut pages, page) = (self.0.lock(), Arc::downgrade(page));
        let pages = pages.entry(subject).or_default();
        pages.retain(|known| known.strong_count() > 0);
        let is_new = !pages.iter().any(|known| known.ptr_eq(&page));
        pages.extend(is_new.then_some(page));
        is_new
    }

    pub(super) fn forget_closed(&self) {
        self.0.lock().retain(|_, pages| pages.iter().any(|page| page.strong_count() > 0));
    }
}
