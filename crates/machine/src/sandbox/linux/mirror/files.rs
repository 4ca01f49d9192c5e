//! Keeps all but the objects and the branches in step, file by file. Where both sides changed one, the owner's wins.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use super::{
    config, index,
    pair::{Pair, Progress},
    refs,
    side::{Content, Kind, Side},
};
use crate::{
    exposure,
    git::path_in,
    git_data::screen::{Part, harmless_record, part_of, split_worktree},
};

/// What a file is to hold, if it is to exist: on the owner's side, and on the private one.
pub(super) type Outcome = (Option<Content>, Option<Content>);

/// A file that the sandbox has changed.
pub(super) struct Change<'a> {
    pub path: &'a Path,
    pub owners: Option<Content>,
    pub private: Option<Content>,
    pub has_owner_changed: bool,
}

impl Change<'_> {
    pub fn owners_wins(self) -> Outcome {
        (self.owners.clone(), self.owners)
    }

    pub fn private_wins(self) -> Outcome {
        (self.private.clone(), self.private)
    }

    pub fn stays_private(self) -> Outcome {
        (self.owners, self.private)
    }

    pub fn texts(&self) -> (&[u8], &[u8]) {
        (bytes_of(&self.owners), bytes_of(&self.private))
    }
}

pub(super) fn bytes_of(content: &Option<Content>) -> &[u8] {
    content.as_ref().map_or(&[], |content| &content.bytes)
}

impl Pair {
    /// In the order of `parts`, and deletions first, since a file can take a folder's name.
    pub(super) fn sync_files(&mut self, parts: &[Part]) -> io::Result<()> {
        let known = self.base.files.keys().map(Path::new);
        let all =
            self.owners.files.keys().chain(self.private.files.keys()).map(PathBuf::as_path).chain(known);
        let mut changed = BTreeSet::new();
        for path in all {
            let (now, base) = ((self.owners.digest(path), self.private.digest(path)), self.base_of(path));
            if let Some(rank) =
                (now != base).then(|| parts.iter().position(|part| *part == part_of(path))).flatten()
            {
                let is_deleted = now.0.is_none() && base.0.is_some() || now.1.is_none() && base.1.is_some();
                // An index names the shared one that it rests on.
                changed.insert((
                    rank,
                    !is_deleted,
                    !path.to_string_lossy().contains("sharedindex."),
                    path.to_owned(),
                ));
            }
        }
        changed.into_iter().try_for_each(|(.., path)| self.sync_file(&path))
    }

    fn base_of(&self, path: &Path) -> (Option<u64>, Option<u64>) {
        self.base.files.get(path.as_os_str()).copied().unwrap_or_default()
    }

    fn sync_file(&mut self, path: &Path) -> io::Result<()> {
        let (part, base) = (part_of(path), self.base_of(path));
        let digest = |content: &Option<Content>| content.as_ref().map(Content::digest);
        let (owners, private) = (self.owners.read(path)?, self.private.read(path)?);
        let now = (digest(&owners), digest(&private));
        // What has changed since the listing may name objects that were not imported.
        if !self
            .unless_busy(now == (self.owners.digest(path), self.private.digest(path)), Progress::OwnersBusy)
        {
            return Ok(());
        }
        let change = Change { path, owners, private, has_owner_changed: now.0 != base.0 };
        let outcome = match part {
            _ if now.0 == now.1 => Some(change.stays_private()),
            Part::Config if now.1 == base.1 && base.0 != base.1 => Some(config::merge(self, change, false)?),
            _ if now.1 == base.1 => Some(change.owners_wins()),
            _ => self.judge(part, change)?,
        };
        let Some((owners, private)) = outcome else { return Ok(()) };
        let private = if self.keeps_private
            || !matches!(part, Part::Config | Part::Launcher) && !path.starts_with("info")
        {
            private
        } else {
            owners.clone()
        };

        let agreed = (digest(&owners), digest(&private));
        if agreed.0 != now.0 {
            if matches!(part, Part::Head | Part::Log) {
                refs::note_unnamed(self, path, bytes_of(&owners))?;
            }
            let is_done = write(&mut self.owners, path, &owners)?;
            if !self.unless_busy(is_done, Progress::OwnersBusy) {
                return Ok(());
            }
        }
        if agreed.1 != now.1 {
            let is_done = write(&mut self.private, path, &private)?;
            if !self.unless_busy(is_done, Progress::PrivateBusy) {
                return Ok(());
            }
        }
        match agreed {
            (None, None) => self.base.files.remove(path.as_os_str()),
            _ => self.base.files.insert(path.into(), agreed),
        };
        match part {
            Part::Config => drop(self.base.configs.insert(path.into(), bytes_of(&owners).into())),
            Part::Index if path.ends_with("index") => {
                drop(self.indexes.insert(path.into(), bytes_of(&owners).into()))
            }
            _ => {}
        }
        Ok(())
    }

    /// `None` if it cannot be told yet.
    fn judge(&mut self, part: Part, change: Change) -> io::Result<Option<Outcome>> {
        let (worktree, name) = split_worktree(change.path);
        if worktree != Path::new("") {
            let owners_files = path_in(&self.owners_path().join(&worktree), "gitdir", "");
            // To git inside, a worktree that the sandbox does not show is gone.
            if self.private.value(worktree.join("HEAD")).is_none() && owners_files.is_some() {
                return Ok(Some(change.owners_wins()));
            }
            let is_removed = change.private.is_none();
            if (owners_files.is_none() || part == Part::Pointer)
                && !is_removed
                && !self.is_real_worktree(&worktree)?
            {
                return Ok(None);
            }
        }
        let is_link = change.private.as_ref().is_some_and(|private| private.kind == Kind::Link);
        Ok(Some(match part {
            _ if is_link && part != Part::Launcher => change.owners_wins(),
            Part::Index => index::merge(self, change),
            Part::Config => config::merge(self, change, true)?,
            Part::Head => refs::judge_head(self, change)?,
            // With a `HEAD` of its own, any folder could pass for a repository.
            Part::Record if name.ends_with("HEAD") => change.stays_private(),
            Part::Log if !change.texts().1.lines().all(is_log_line) => change.owners_wins(),
            Part::Log if change.has_owner_changed && !name.ends_with("refs/stash") => merge_logs(change),
            _ if change.has_owner_changed => change.owners_wins(),
            Part::Pointer
                if change.private.is_none() && self.private.value(worktree.join("HEAD")).is_some() =>
            {
                change.owners_wins()
            }
            Part::Log | Part::Pointer => change.private_wins(),
            Part::Shallow if self.history().is_some_and(|it| it.may_become_shallow(change.texts())) => {
                change.private_wins()
            }
            Part::Shallow => change.owners_wins(),
            Part::Record => {
                let (owners, private) = change.texts();
                let harmless = harmless_record(name, private, owners);
                if harmless == private {
                    return Ok(Some(change.private_wins()));
                }
                self.findings.kept_inside.push(change.path.into());
                let is_needed = !harmless.is_empty() || name.ends_with("git-rebase-todo");
                (is_needed.then(|| Content::plain(harmless)), change.private)
            }
            _ => {
                if part == Part::Launcher || name.starts_with("info") && !name.ends_with("refs") {
                    self.findings.kept_inside.push(change.path.into());
                }
                change.stays_private()
            }
        }))
    }

    /// Whether the private side has a worktree whose files lie where a sandbox writes, and name it back.
    fn is_real_worktree(&self, worktree: &Path) -> io::Result<bool> {
        let (pointer, common) =
            (self.private.read(&worktree.join("gitdir"))?, self.private.read(&worktree.join("commondir"))?);
        let own = self.owners_path().join(worktree);
        let pointer = own.join(bytes_of(&pointer).trim_ascii_end().to_path_lossy());
        Ok(bytes_of(&common).trim_ascii_end() == b"../.."
            && pointer.ends_with(".git")
            && pointer.parent().is_some_and(|top| names_back(top, &own)))
    }
}

/// Whether the working tree at `top` lies where a sandbox writes, and has `own` as its repository's folder.
pub(super) fn names_back(top: &Path, own: &Path) -> bool {
    let top = crate::protected::end_of(top);
    exposure::folder_of(&top).is_some() && crate::git::pointed_to_by(&top).is_some_and(|named| named == own)
}

/// Git appends to a log while it holds the lock of the branch.
fn write(side: &mut Side, path: &Path, content: &Option<Content>) -> io::Result<bool> {
    let (worktree, name) = split_worktree(path);
    let Ok(branch) = name.strip_prefix("logs") else { return side.swap(path, content.as_ref(), None) };
    let holder = Side::new(side.dir.try_clone()?);
    let branch = worktree.join(branch);
    // The folder of a branch that is gone must not come back.
    let lock = side.dir.is_file(&branch).then(|| holder.lock(&branch, Kind::File)).transpose()?;
    Ok(!matches!(lock, Some(None)) && side.swap(path, content.as_ref(), None)?)
}

fn is_log_line(line: &[u8]) -> bool {
    line.split_str(" ").take(2).all(refs::is_id)
}

fn merge_logs(change: Change) -> Outcome {
    let (owners, private) = change.texts();
    let known: HashSet<_> = owners.lines_with_terminator().collect();
    let lines = owners
        .lines_with_terminator()
        .chain(private.lines_with_terminator().filter(|it| !known.contains(it)));
    let merged = change.owners.as_ref().map(|_| Content::plain(Vec::from_iter(lines.flatten().copied())));
    (merged.clone(), merged)
}
