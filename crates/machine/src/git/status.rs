//! What is not committed yet.

use std::path::Path;

use longarm_protocol::Result;
pub use longarm_protocol::tools::{BranchStanding, Change, ChangeKind};

use super::{Repository, fields};
use crate::protected::{STORES_ANYWHERE, is_store_name};

#[derive(Default)]
pub(super) struct Status {
    /// None before the first commit.
    pub head: Option<String>,
    pub branch: Option<String>,
    /// The commits that only it has, and those that only its upstream has.
    pub divergence: Option<(u64, u64)>,
    pub entries: Vec<Entry>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub change: Change,
    /// Its path as git gave it: relative to the top, and in any encoding.
    pub name: Vec<u8>,
    pub is_untracked: bool,
    /// The file differs from what is staged.
    pub is_unstaged: bool,
    /// Git was told not to look at it.
    pub is_unwatched: bool,
}

/// Starts each pathspec that leaves out a credential store at any depth.
const NO_STORE: &str = ":(top,exclude,glob,icase)";

pub(super) fn literally(name: &str) -> String {
    format!(":(top,literal){name}")
}

impl Repository {
    /// In few enough steps for a list of many. A folder of new files counts once, as `git status` shows it.
    pub async fn standing(&self) -> Result<BranchStanding> {
        let Status { branch, divergence, entries, .. } = self.ask_status("normal", &[], None).await?;
        let (ahead, behind) = divergence.unzip();
        Ok(BranchStanding { branch, uncommitted: Some(entries.len()), ahead, behind })
    }

    /// The pathspecs for `paths`, or else for the whole workspace. They leave out what is refused.
    pub(super) fn pathspecs(&self, paths: &[String]) -> Result<Vec<String>> {
        let mut wanted = paths.iter().map(|path| self.name_of(path.as_ref())).collect::<Result<Vec<_>>>()?;
        if wanted.is_empty() {
            wanted.extend(self.below_top(self.folder.path()));
        }
        let refused = self.folder.refused().iter().filter_map(|path| self.below_top(path));
        let stores = STORES_ANYWHERE.iter().flat_map(|name| [format!("**/{name}"), format!("**/{name}/**")]);
        Ok((wanted.iter().map(|name| literally(name)))
            .chain(refused.map(|path| format!(":(top,exclude,literal,icase){path}")))
            .chain(stores.map(|glob| format!("{NO_STORE}{glob}")))
            .collect())
    }

    /// How git names a path of the caller's.
    pub(super) fn name_of(&self, path: &Path) -> Result<String> {
        let real = match (path.parent(), path.file_name()) {
            // To git, a link is a file.
            (Some(parent), Some(name)) if self.folder.path().join(path).is_symlink() => {
                self.folder.resolve(parent)?.join(name)
            }
            _ => self.folder.resolve(path)?,
        };
        Ok(self.below_top(&real).unwrap_or_default())
    }

    pub(super) fn below_top(&self, real: &Path) -> Option<String> {
        let names: Vec<_> =
            real.strip_prefix(self.top()).ok()?.iter().map(|name| name.to_string_lossy()).collect();
        Some(names.join("/"))
    }

    /// The workspace's path below the top, with its closing `/` unless it is the top.
    pub(super) fn prefix(&self) -> String {
        self.below_top(self.folder.path())
            .filter(|path| !path.is_empty())
            .map(|path| path + "/")
            .unwrap_or_default()
    }

    /// How the caller names what git calls `name`.
    pub(super) fn shown(&self, prefix: &str, name: &[u8]) -> String {
        let Some(inside) = name.strip_prefix(prefix.as_bytes()) else {
            return "../".repeat(prefix.matches('/').count()) + &String::from_utf8_lossy(name);
        };
        String::from_utf8_lossy(inside).into_owned()
    }

    pub(super) async fn status(&self, pathspecs: &[String], index: Option<&Path>) -> Result<Status> {
        // Git would take twice as long to match these against every file, so they are applied to its answer.
        let (no_stores, pathspecs): (Vec<_>, Vec<_>) =
            pathspecs.iter().partition(|it| it.starts_with(NO_STORE));
        let mut status = self.ask_status("all", &pathspecs, index).await?;
        for entry in &mut status.entries {
            if entry.is_untracked && entry.name.ends_with(b"/") {
                entry.change.change = ChangeKind::NestedRepository;
            }
        }
        status
            .entries
            .retain(|it| no_stores.is_empty() || !Path::new(&it.change.path).iter().any(is_store_name));
        Ok(status)
    }

    async fn ask_status(
        &self,
        untracked: &str,
        pathspecs: &[&String],
        index: Option<&Path>,
    ) -> Result<Status> {
        let call =
            self.reading(["status", "--porcelain=v2", "-z", "--branch", "--ahead-behind", "--no-renames"]);
        let call = index.into_iter().fold(call, |call, index| call.index(index));
        let call = call.args([&format!("--untracked-files={untracked}"), "--ignore-submodules=dirty", "--"]);
        // Any pathspec turns git's cache of untracked files off.
        let narrowing = pathspecs.iter().copied().filter(|it| pathspecs.len() > 1 || **it != literally(""));
        let (listing, prefix) = (call.args(narrowing).bytes().await?, self.prefix());
        let mut status = Status::default();
        for record in fields(&listing) {
            let after =
                |count: usize| record.splitn(count + 1, |&byte| byte == b' ').last().unwrap_or(record);
            let (change, name) = match record {
                [b'?', ..] => (ChangeKind::New, after(1)),
                [b'u', ..] => (ChangeKind::Conflicted, after(10)),
                [b'1', _, b'D', ..] | [b'1', _, _, b'D', ..] => (ChangeKind::Deleted, after(8)),
                [b'1', _, b'A', ..] | [b'1', _, _, b'A', ..] => (ChangeKind::New, after(8)),
                [b'1', ..] => (ChangeKind::Modified, after(8)),
                _ => {
                    status.read_header(&String::from_utf8_lossy(record));
                    continue;
                }
            };
            status.entries.push(Entry {
                change: Change { path: self.shown(&prefix, name), change },
                name: name.to_owned(),
                is_untracked: record[0] == b'?',
                is_unstaged: !matches!(record, [b'1', _, _, b'.', ..]),
                is_unwatched: false,
            });
        }
        Ok(status)
    }
}

impl Status {
    fn read_header(&mut self, header: &str) {
        match *Vec::from_iter(header.split(' ')) {
            [_, _, "(initial)" | "(detached)"] => {}
            [_, "branch.oid", id] => self.head = Some(id.into()),
            [_, "branch.head", name] => self.branch = Some(name.into()),
            [_, "branch.ab", ahead, behind] => {
                self.divergence = ahead.parse().ok().zip(behind.trim_start_matches('-').parse().ok());
            }
            _ => {}
        }
    }
}

impl Entry {
    /// A nested repository's files can be in no diff and no commit.
    pub fn is_work(&self) -> bool {
        self.change.change != ChangeKind::NestedRepository
    }
}
