//! A task's typed output, as its tool changes it.

use std::sync::Arc;

use longarm_protocol::tools::TaskOutput;
use parking_lot::Mutex;

use super::Job;

/// Applies a change to the value, and sees that it is reported.
type Editor<T> = dyn Fn(&mut dyn FnMut(&mut T)) + Send + Sync;

/// A tool's output, or the part of it that a shared step fills in.
pub struct Output<T>(Arc<Editor<T>>);

impl<T: TaskOutput> Output<T> {
    /// Makes an empty `T` the output of `job`.
    pub fn of(job: Arc<Job>) -> Self {
        let value = Arc::new(Mutex::new(T::default()));
        job.draft.lock().report_on(value.clone());
        Self(Arc::new(move |change| {
            change(&mut value.lock());
            job.edit(|draft| draft.details_changed = true);
        }))
    }
}

impl<T: 'static> Output<T> {
    /// For a step whose part the tool's output lacks.
    pub fn unreported() -> Self {
        Self(Arc::new(|_| ()))
    }

    pub fn edit(&self, change: impl FnOnce(&mut T)) {
        let mut change = Some(change);
        (self.0)(&mut |value| change.take().map_or((), |change| change(value)));
    }

    pub fn set(&self, whole: T) {
        self.edit(|value| *value = whole);
    }

    pub fn part<P: 'static>(&self, part: fn(&mut T) -> &mut P) -> Output<P> {
        let whole = self.0.clone();
        Output(Arc::new(move |change| whole(&mut |value| change(part(value)))))
    }
}

impl<T> Clone for Output<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
