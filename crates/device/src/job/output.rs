//! A task's typed output, as its tool changes it.

use std::sync::Arc;

use longarm_protocol::tools::TaskOutput;
use parking_lot::Mutex;

use super::Job;

/// Shows the value to a function. If told that this changes it, sees that it is reported.
type Editor<T> = dyn Fn(&mut dyn FnMut(&mut T), bool) + Send + Sync;

/// A tool's output, or the part of it that a shared step fills in.
pub struct Output<T>(Arc<Editor<T>>);

impl<T: TaskOutput> Output<T> {
    /// Makes an empty `T` the output of `job`.
    pub fn of(job: Arc<Job>) -> Self {
        let value = Arc::new(Mutex::new(T::default()));
        job.draft.lock().report_on(value.clone());
        Self(Arc::new(move |visit, changes| {
            visit(&mut value.lock());
            if changes {
                job.edit(|draft| draft.details_changed = true);
            }
        }))
    }

    pub fn get(&self) -> T
    where
        T: Clone,
    {
        let mut copy = T::default();
        (self.0)(&mut |value| copy.clone_from(value), false);
        copy
    }
}

impl<T: 'static> Output<T> {
    /// For a step whose part the tool's output lacks.
    pub fn unreported() -> Self {
        Self(Arc::new(|_, _| ()))
    }

    pub fn edit(&self, change: impl FnOnce(&mut T)) {
        let mut change = Some(change);
        (self.0)(&mut |value| change.take().map_or((), |change| change(value)), true);
    }

    pub fn set(&self, whole: T) {
        self.edit(|value| *value = whole);
    }

    pub fn part<P: 'static>(&self, part: fn(&mut T) -> &mut P) -> Output<P> {
        let whole = self.0.clone();
        Output(Arc::new(move |visit, changes| whole(&mut |value| visit(part(value)), changes)))
    }
}

impl<T> Clone for Output<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
