//! What is not committed yet, and the tree that committing it would give.

use std::path::Path;

use longarm_protocol::Result;
pub use longarm_protocol::tools::{Change, ChangeKind};

use super::{Repository, call::Call};
use crate::protected::{STORES_ANYWHERE, is_store_name};

#[derive(Default)]
pub(super) struct Status {
    /// None before the first commit.
    pub head: Option<String>,
    pub branch: Option<String>,
    pub changes: Vec<Change>,
    /// The path of each change as git gave it: relative to the top, and in any encoding.
    names: Vec<Vec<u8>>,
}

/// Starts each pathspec that leaves out a credential store at any depth.
const NO_STORE: &str = ":(top,exclude,glob,icase)";

impl Repository {
    /// The pathspecs for `paths`, or else for the whole workspace. They leave out what is refused.
    pub(super) fn pathspecs(&self, paths: &[String]) -> Result<Vec<String>> {
        let mut wanted = Vec::new();
        for path in paths.iter().map(Path::new) {
            // To git, a link is a file.
            wanted.push(match (path.parent(), path.file_name()) {
                (Some(parent), Some(name)) if self.folder.path().join(path).is_symlink() => {
                    self.folder.resolve(parent)?.join(name)
                }
                _ => self.folder.resolve(path)?,
            });
        }
        if wanted.is_empty() {
            wanted.push(self.folder.path().to_owned());
        }
        let wanted =
            wanted.iter().filter_map(|path| self.below_top(path)).map(|path| format!(":(top,literal){path}"));
        let refused = self.folder.refused().iter().filter_map(|path| self.below_top(path));
        let stores = STORES_ANYWHERE.iter().flat_map(|name| [format!("**/{name}"), format!("**/{name}/**")]);
        Ok(wanted
            .chain(refused.map(|path| format!(":(top,exclude,literal,icase){path}")))
            .chain(stores.map(|glob| format!("{NO_STORE}{glob}")))
            .collect())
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

    pub(super) async fn status(&self, pathspecs: &[String]) -> Result<Status> {
        // Git would take twice as long to match these against every file, so they are applied to its answer.
        let (no_stores, pathspecs): (Vec<_>, Vec<_>) =
            pathspecs.iter().partition(|pathspec| pathspec.starts_with(NO_STORE));
        let call = self
            .reading(["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"])
            .args(["--untracked-files=all", "--ignore-submodules=dirty", "--"]);
        let (listing, prefix) = (call.args(pathspecs).bytes().await?, self.prefix());
        let mut status = Status::default();
        for record in listing.split(|&byte| byte == 0) {
            let after =
                |fields: usize| record.splitn(fields + 1, |&byte| byte == b' ').last().unwrap_or(record);
            let header = |name: &str| {
                let value = String::from_utf8_lossy(record.strip_prefix(name.as_bytes())?);
                (!matches!(&*value, "(initial)" | "(detached)")).then(|| value.into_owned())
            };
            let (change, name) = match record {
                [b'?', .., b'/'] => (ChangeKind::NestedRepository, after(1)),
                [b'?', ..] => (ChangeKind::New, after(1)),
                [b'u', ..] => (ChangeKind::Conflicted, after(10)),
                [b'1', _, b'D', ..] | [b'1', _, _, b'D', ..] => (ChangeKind::Deleted, after(8)),
                [b'1', _, b'A', ..] | [b'1', _, _, b'A', ..] => (ChangeKind::New, after(8)),
                [b'1', ..] => (ChangeKind::Modified, after(8)),
                _ => {
                    status.head = header("# branch.oid ").or(status.head);
                    status.branch = header("# branch.head ").or(status.branch);
                    continue;
                }
            };
            let path =
                String::from_utf8_lossy(name.strip_prefix(prefix.as_bytes()).unwrap_or(name)).into_owned();
            if no_stores.is_empty() || !Path::new(&path).iter().any(is_store_name) {
                status.changes.push(Change { path, change });
                status.names.push(name.to_owned());
            }
        }
        Ok(status)
    }
}

impl Status {
    pub fn has_work(&self) -> bool {
        self.changes.iter().any(|change| change.change != ChangeKind::NestedRepository)
    }

    /// Writes the tree of `head` with the changes. `call` must use an index of its own.
    pub async fn write_tree(&self, call: impl Fn(&[&str]) -> Call) -> Result<String> {
        use ChangeKind::*;
        call(&["read-tree", self.head.as_deref().unwrap_or("--empty")]).bytes().await?;
        let steps: [(&[_], &[_]); 2] = [
            (&[Deleted], &["--force-remove"]),
            (&[New, Modified, Conflicted], &["--add", "--remove", "--replace"]),
        ];
        for (kinds, options) in steps {
            let changes = self.changes.iter().zip(&self.names).filter(|(it, _)| kinds.contains(&it.change));
            let names: Vec<_> = changes.flat_map(|(_, name)| name.iter().copied().chain([0])).collect();
            if !names.is_empty() {
                call(&["update-index"]).args(options).args(["-z", "--stdin"]).input(names).bytes().await?;
            }
        }
        call(&["write-tree"]).text().await
    }
}
