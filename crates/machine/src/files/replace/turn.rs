//! Makes the changes of one file take turns.

use parking_lot::{Condvar, Mutex};

use crate::folder::Place;

/// The files that are being changed, in lower case since some systems ignore it.
static BUSY: Mutex<Vec<String>> = Mutex::new(Vec::new());
static FREED: Condvar = Condvar::new();

/// The sole right, in this process, to change the file at one path.
pub(in crate::files) struct Turn(String);

impl Turn {
    pub fn take(place: &Place) -> Self {
        let name = place.real.to_string_lossy().to_lowercase();
        let mut busy = BUSY.lock();
        FREED.wait_while(&mut busy, |busy| busy.contains(&name));
        busy.push(name.clone());
        Self(name)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        BUSY.lock().retain(|name| *name != self.0);
        FREED.notify_all();
    }
}
