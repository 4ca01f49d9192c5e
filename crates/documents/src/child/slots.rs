//! The bound on how many children run at once.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

const AT_ONCE: usize = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(9);

static TAKEN: Mutex<usize> = Mutex::new(0);
static FREED: Condvar = Condvar::new();

pub(super) struct Slot(());

impl Slot {
    pub(super) fn wait() -> Option<Self> {
        let mut taken = TAKEN.lock();
        FREED.wait_while_for(&mut taken, |taken| *taken == AT_ONCE, LONGEST_WAIT);
        (*taken < AT_ONCE).then(|| {
            *taken += 1;
            Self(())
        })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *TAKEN.lock() -= 1;
        FREED.notify_one();
    }
}
