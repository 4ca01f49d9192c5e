//! Where a closed worktree's files wait for a week, since git holds no copy of some.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use longarm_protocol::{Code, Result};

use crate::home::Home;

const FOLDER: &str = "closed-worktrees";

/// The name of one that nothing needs starts with this.
const GOING: &str = ".going-";

const KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

/// Moves a folder of the state's there, and gives its new path.
pub fn keep(home: &Home, top: &Path) -> Result<PathBuf> {
    let kept = move_away(home, top, "")?;
    // It would lead to a later worktree of the same name.
    let _ = fs::remove_file(kept.join(".git"));
    tidy(home);
    Ok(kept)
}

/// Deleting a build's files can take minutes, which nobody need wait for.
pub fn delete(home: &Home, folder: &Path) -> Result<()> {
    move_away(home, folder, GOING).map(|_| tidy(home))
}

fn move_away(home: &Home, folder: &Path, mark: &str) -> Result<PathBuf> {
    let (name, now) =
        (folder.file_name().unwrap_or_default().display(), UNIX_EPOCH.elapsed().unwrap_or_default());
    let place = home.device(FOLDER).join(format!("{mark}{name}-{}", now.as_micros()));
    let moved = fs::create_dir_all(home.device(FOLDER)).and_then(|()| fs::rename(folder, &place));
    moved.map(|()| place).map_err(|error| {
        Code::Unavailable.because(format!("Cannot move {}: {error}. It stays as it is.", folder.display()))
    })
}

/// Deletes those that are due, in the background.
pub fn tidy(home: &Home) {
    let is_due = |name: &str| {
        let closed =
            name.rsplit('-').next().and_then(|micros| micros.parse().ok()).map(Duration::from_micros);
        name.starts_with(GOING)
            || closed.is_some_and(|closed| (UNIX_EPOCH + closed).elapsed().is_ok_and(|age| age > KEPT))
    };
    let all = home.device(FOLDER);
    std::thread::spawn(move || {
        let due = fs::read_dir(all)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_name().to_str().is_some_and(is_due));
        // What stays is tried again the next time.
        due.for_each(|entry| drop(fs::remove_dir_all(entry.path())));
    });
}
