//! Goes through a tree by handles. Links are never followed, so it cannot be led outside.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use longarm_protocol::Result;

use super::{
    glob::Glob,
    ignores::Ignores,
    page::{BUDGET, Hit, Position},
    scan::{Scanner, UNREADABLE},
};
use crate::{
    files::{Kind, listing::sorted_entries},
    folder::{Folder, explain, open_regular},
};

const FILES_PER_JOB: usize = 32;

pub(super) struct Walk<'a> {
    pub folder: &'a Folder,
    pub glob: Option<&'a Glob>,
    pub from: Position,
}

/// An open folder of the tree.
pub(super) struct Level {
    dir: Dir,
    real: PathBuf,
    /// As in [`Position`].
    path: Vec<u8>,
    ignores: Ignores,
}

pub(super) enum Job {
    Enter(Arc<Level>, OsString),
    Files(Arc<Level>, Vec<OsString>),
}

#[derive(Default)]
pub(super) struct Done {
    pub jobs: Vec<(Position, Job)>,
    pub hits: Vec<(Position, Hit)>,
}

impl Walk<'_> {
    pub fn start(&self) -> Result<Job> {
        let real = self.folder.path().to_owned();
        let dir = self.folder.locate(".".as_ref())?.open_folder()?;
        let ignores = Ignores::around(&real).map_err(|error| explain(&real, &error))?;
        Ok(Job::Enter(Arc::new(Level { dir, real, path: Vec::new(), ignores }), ".".into()))
    }

    pub fn run(&self, job: Job, scanner: Option<&mut Scanner>) -> Done {
        match job {
            Job::Files(level, names) => {
                Done { hits: self.search(&level, &names, scanner), ..Done::default() }
            }
            Job::Enter(parent, name) => match self.enter(&parent, &name) {
                Ok(jobs) => Done { jobs, ..Done::default() },
                Err(_) => {
                    let position = Position { path: parent.path_of(&name, true), line: 0 };
                    Done { hits: vec![(position, Hit::Skipped(UNREADABLE))], ..Done::default() }
                }
            },
        }
    }

    fn enter(&self, parent: &Level, name: &OsStr) -> io::Result<Vec<(Position, Job)>> {
        let dir = parent.dir.open_dir_nofollow(name)?;
        let (real, path) = match name == "." {
            true => (parent.real.clone(), Vec::new()),
            false => (parent.real.join(name), parent.path_of(name, true)),
        };
        let entries = sorted_entries(&dir)?;
        let outer = if name == "." { parent.ignores.clone() } else { parent.ignores.entering(&real) };
        let ignores = outer.inside(&dir, &real, |name| entries.iter().any(|(entry, _)| entry == name));
        let level = Arc::new(Level { dir, real, path, ignores });

        let (mut jobs, mut files) = (Vec::new(), Vec::new());
        for (name, kind) in entries {
            let (real, path) = (level.real.join(&name), level.path_of(&name, kind == Kind::Folder));
            let is_ahead =
                path >= self.from.path || kind == Kind::Folder && self.from.path.starts_with(&path);
            if !is_ahead || name == ".git" || !self.shows(&level, &real, &path, kind) {
                continue;
            }
            match kind {
                Kind::Folder => jobs.push((Position { path, line: 0 }, Job::Enter(level.clone(), name))),
                _ => files.push(name),
            }
        }
        for names in files.chunks(FILES_PER_JOB) {
            let position = Position { path: level.path_of(&names[0], false), line: 0 };
            jobs.push((position, Job::Files(level.clone(), names.to_vec())));
        }
        Ok(jobs)
    }

    fn shows(&self, level: &Level, real: &Path, path: &[u8], kind: Kind) -> bool {
        kind != Kind::Link
            && (kind == Kind::Folder || self.glob.is_none_or(|glob| glob.admits(path)))
            && !level.ignores.hide(real, kind == Kind::Folder)
            && !self.folder.refuses(real)
    }

    fn search(
        &self,
        level: &Level,
        names: &[OsString],
        mut scanner: Option<&mut Scanner>,
    ) -> Vec<(Position, Hit)> {
        let (mut hits, mut weight) = (Vec::new(), 0);
        for name in names {
            let path = level.path_of(name, false);
            let first_line = if path == self.from.path { self.from.line } else { 0 };
            // Goes past a page by one hit, from which the page learns where the next one starts.
            let mut found = |line, hit: Hit| {
                if line >= first_line {
                    weight += hit.weight(&path);
                    hits.push((Position { path: path.clone(), line }, hit));
                }
                weight <= BUDGET
            };
            match scanner.as_deref_mut() {
                None => _ = found(0, Hit::File),
                Some(scanner) => scanner.scan(open_regular(&level.dir, name), found),
            }
            if weight > BUDGET {
                break;
            }
        }
        hits
    }
}

impl Level {
    fn path_of(&self, name: &OsStr, is_folder: bool) -> Vec<u8> {
        [self.path.as_slice(), name.as_encoded_bytes(), if is_folder { b"/" } else { b"" }].concat()
    }
}
