//! Which repository each of our worktrees belongs to, and so takes its access level from.
//!
//! A worktree's own `.git` file says the same, but whoever works there could rewrite that.

use std::{
    fs,
    path::{Path, PathBuf},
};

use longarm_protocol::{Code, Result, TaskId};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::home::Home;

/// The worktrees in which no work may start, since they are being removed.
static CLOSING: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The top of the checkout, in an allowed folder.
    pub repository: PathBuf,
    pub branch: String,
    /// The workspace that it was opened as: its top, or a folder in it.
    pub opened: PathBuf,
    /// The command that has set it up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_up_with: Option<String>,
}

impl Record {
    /// The top and the record of the worktree that `path` lies in.
    pub fn around(home: &Home, path: &Path) -> Option<(PathBuf, Self)> {
        let folder = folder(home);
        let top = folder.join(path.strip_prefix(&folder).ok()?.iter().next()?);
        let record = serde_json::from_slice(&fs::read(home.device(&file_of(&top))).ok()?).ok()?;
        Some((top, record))
    }

    /// Each with its top.
    pub fn all(home: &Home) -> impl Iterator<Item = (PathBuf, Self)> {
        fs::read_dir(folder(home))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| Self::around(home, &entry.path()))
    }

    pub fn store(&self, home: &Home, top: &Path) -> Result<()> {
        let stored =
            serde_json::to_vec(self).map_err(Into::into).and_then(|json| home.replace(&file_of(top), &json));
        stored.map_err(|error| Code::Unavailable.because(format!("The computer {error:#}.")))
    }

    pub fn delete(home: &Home, top: &Path) {
        // One that is left over describes no folder, and so allows nothing.
        let _ = fs::remove_file(home.device(&file_of(top)));
    }
}

pub fn folder(home: &Home) -> PathBuf {
    home.path().join("worktrees")
}

/// Where a branch's worktree goes. People can read the name, and it is never that of another.
pub fn top_for(home: &Home, repository: &Path, branch: &str) -> PathBuf {
    let project = repository.file_name().unwrap_or_default().to_string_lossy();
    let unique = Uuid::new_v5(&Uuid::NAMESPACE_URL, format!("{}\0{branch}", repository.display()).as_bytes());
    folder(home).join(format!("{}-{:08x}", slug(&format!("{project} {branch}"), 60), unique.as_fields().0))
}

/// A name for a new branch that a task makes for this purpose.
pub fn branch_for(purpose: &str, task: TaskId) -> String {
    format!("longarm/{}-{:06x}", slug(purpose, 40), task.0.as_u128() & 0xff_ffff)
}

/// The leading words of `text` that fit in `length` bytes, in a form that suits any file or branch name.
fn slug(text: &str, length: usize) -> String {
    let mut slug = String::new();
    for word in text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.len() + word.len() >= length {
            break;
        }
        slug.extend([if slug.is_empty() { "" } else { "-" }, &word.to_ascii_lowercase()]);
    }
    if slug.is_empty() { "work".into() } else { slug }
}

fn file_of(top: &Path) -> String {
    format!("worktree-{}.json", top.file_name().unwrap_or_default().display())
}

/// Keeps new work out of a worktree for as long as it lives.
pub struct Closing(PathBuf);

impl Closing {
    pub fn begin(top: &Path) -> Self {
        CLOSING.lock().push(top.to_owned());
        Self(top.to_owned())
    }

    pub fn is_under_way(top: &Path) -> bool {
        CLOSING.lock().iter().any(|closing| closing == top)
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        CLOSING.lock().retain(|closing| *closing != self.0);
    }
}
