//! Which paths of an area are guarded, and what may be in them without a person's approval.

use std::{
    collections::BTreeSet,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Instant,
};

use bstr::ByteSlice;

use super::repositories::{Repositories, Standing};
use crate::{
    git::{Layout, top_of},
    git_data::{
        Settings,
        harmless::is_harmless,
        parse_settings,
        screen::{Part, can_instruct, harmless_record, is_harmless_index, part_of, split_worktree},
        write_settings,
    },
    protected::{end_of, launcher_at, way_to},
    sandbox::linux::guard::{self, Verdict, Version},
};

pub(super) struct Rules<'a> {
    pub root: &'a Path,
    /// Names are looked at from here down.
    pub base: &'a Path,
    pub named: &'a BTreeSet<PathBuf>,
    pub repositories: &'a Repositories,
    /// For searching the history, of which there can be much.
    pub deadline: Instant,
}

impl guard::Rules for Rules<'_> {
    fn name_of(&self, path: &Path, is_link: bool) -> Option<PathBuf> {
        let is_named = path.ancestors().any(|outer| self.named.contains(outer))
            || is_link
                && self.named.range(path.to_owned()..).next().is_some_and(|named| named.starts_with(path));
        let is_of_git = is_pointer(path)
            || self.in_repository(path).is_some_and(|(folder, name)| match part_of(name) {
                Part::Launcher | Part::Config | Part::Index | Part::Pointer => true,
                // Where the folder is a project too, its other links are ordinary ones.
                Part::Unknown => {
                    is_link
                        && (folder.ends_with(".git")
                            || ["hooks", "info"].iter().any(|it| name == Path::new(it)))
                }
                part => is_link || part == Part::Record && can_instruct(name),
            });
        launcher_at(self.base, path, is_link).or_else(|| (is_named || is_of_git).then(|| path.to_owned()))
    }

    fn judge(&self, path: &Path, version: &Version) -> Verdict {
        let verdict = match (version, self.in_repository(path)) {
            _ if is_pointer(path) => {
                Verdict::from(version.content().is_some_and(|it| self.is_harmless_pointer(path, it)))
            }
            (Version::File { content, .. }, Some((folder, name))) => {
                self.judge_in_repository(folder, name, content)
            }
            _ => Verdict::Harmful(None),
        };
        if verdict != Verdict::Harmless && self.is_committed(path, version) {
            Verdict::Harmless
        } else {
            verdict
        }
    }
}

fn is_pointer(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
}

impl Rules<'_> {
    /// The folder of a repository that the sandbox writes directly, and the path in it.
    fn in_repository<'a>(&self, path: &'a Path) -> Option<(&Path, &'a Path)> {
        let (folder, _) = self
            .repositories
            .around(path)
            .filter(|(_, it)| matches!(it, Standing::New | Standing::Lookalike))?;
        Some((folder, path.strip_prefix(folder).ok()?))
    }

    /// What it leads to is then guarded or mirrored as well.
    fn stays_in_sight(&self, target: &Path) -> bool {
        let way = way_to(target);
        let is_mirrored = |end: &Path| self.repositories.mirror_around(end).is_some();
        let is_open = |end: &Path| {
            end.starts_with(self.root)
                && !end.ancestors().any(|it| crate::exposure::is_kept_from(self.root, it))
        };
        way.split_last().is_some_and(|(end, links)| {
            (is_open(end) || is_mirrored(end)) && !links.iter().any(|link| link.starts_with(self.root))
        })
    }

    fn is_harmless_pointer(&self, path: &Path, content: &[u8]) -> bool {
        let target = content.trim_ascii_end().strip_prefix(b"gitdir: ");
        target.is_none_or(|target| self.stays_in_sight(&path.with_file_name("").join(target.to_path_lossy())))
    }

    fn judge_in_repository(&self, folder: &Path, name: &Path, content: &[u8]) -> Verdict {
        let reduced = |harmless: Vec<u8>| {
            if harmless == content { Verdict::Harmless } else { Verdict::Harmful(Some(harmless)) }
        };
        let short = split_worktree(name).1;
        match part_of(name) {
            Part::Config => {
                // Git would stop at the fault, but only after obeying what comes before it.
                let Ok(Some(settings)) = parse_settings(content) else { return Verdict::Harmful(None) };
                let is_kept = |setting: &&_| {
                    is_harmless(setting)
                        || setting.key == "core.worktree"
                            && self.stays_in_sight(&folder.join(&*setting.text()))
                };
                match settings.iter().all(|setting| is_kept(&setting)) {
                    true => Verdict::Harmless,
                    false => Verdict::Harmful(Some(write_settings(settings.iter().filter(is_kept)))),
                }
            }
            Part::Index => is_harmless_index(content).into(),
            Part::Pointer => (short == "gitdir" || content.trim_ascii_end() == b"../..").into(),
            Part::Record => reduced(harmless_record(short, content, b"")),
            _ if short == "objects/info/alternates" => {
                let mut lenders =
                    content.lines().map(|line| end_of(&folder.join("objects").join(line.to_path_lossy())));
                lenders.all(|lender| self.stays_in_sight(&lender)).into()
            }
            _ => is_from_template(name, content).into(),
        }
    }

    fn is_committed(&self, path: &Path, version: &Version) -> bool {
        let content = match version {
            Version::Link(target) => Some(target.as_bytes()),
            version => version.content(),
        };
        let is_committed = || {
            let layout = Layout::at(top_of(path.parent()?)?, |_| true)?;
            let (mirror, below) =
                (self.repositories.mirror_around(&layout.common)?, path.strip_prefix(&layout.top).ok()?);
            Some(mirror.vouches_for(&layout.common, below, content?, self.deadline))
        };
        is_committed() == Some(true)
    }
}

/// Git copies the owner's own hooks into each new repository.
fn is_from_template(name: &Path, content: &[u8]) -> bool {
    let settings = Settings::in_force(None);
    let all = settings.files.iter().flat_map(|file| &file.settings);
    all.filter(|setting| setting.key == "init.templatedir").any(|setting| {
        let folder = crate::folder::with_home(setting.text().as_ref().as_ref()).into_owned();
        std::fs::read(folder.join(name)).is_ok_and(|template| template == content)
    })
}
