//! How the daemon is doing, for commands that run beside it.

use std::fs::{self, File, TryLockError};

use anyhow::{Context, bail};

use crate::home::Home;

const LOCK: &str = "daemon.lock";
const LINK: &str = "link.txt";

pub const CONNECTED: &str = "connected";

/// The state of the link in words, or `None` if no daemon runs.
pub fn link(home: &Home) -> anyhow::Result<Option<String>> {
    match home.lock_file(LOCK)?.try_lock_shared() {
        Err(TryLockError::WouldBlock) => Ok(Some(fs::read_to_string(home.device(LINK)).unwrap_or_default())),
        locked => locked.map(|()| None).context("cannot tell whether the daemon runs"),
    }
}

pub(crate) fn set_link(home: &Home, state: &str) {
    let _ = fs::write(home.device(LINK), state);
}

/// Makes this the state folder's one daemon, for as long as the file is kept.
pub(crate) async fn lock(home: &Home) -> anyhow::Result<File> {
    let file = home.lock_file(LOCK)?;
    // A status command holds the lock for a moment.
    for _ in 0..20 {
        if file.try_lock().is_ok() {
            set_link(home, "connecting");
            return Ok(file);
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    bail!("a daemon already runs for {}; stop it first, or set another LONGARM_HOME", home.path().display())
}
