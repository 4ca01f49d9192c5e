//! Goes through a tree by handles. Links are never followed, so it cannot be led outside.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use longarm_protocol::{Code, Result};

use super::{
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
    folder: &'a Folder,
    /// With whether a file has to match it, or must not.
    glob: Option<(Gitignore, bool)>,
    from: Position,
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

impl<'a> Walk<'a> {
    pub fn new(folder: &'a Folder, glob: Option<&str>, from: Position) -> Result<Self> {
        Ok(Self { folder, glob: glob.map(|glob| parse_glob(folder, glob)).transpose()?, from })
    }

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
        let ignores =
            parent.ignores.inside(&dir, &real, |name| entries.iter().any(|(entry, _)| entry == name));
        let level = Arc::new(Level { dir, real, path, ignores });

        let (mut jobs, mut files) = (Vec::new(), Vec::new());
        for (name, kind) in entries {
            let (real, path) = (level.real.join(&name), level.path_of(&name, kind == Kind::Folder));
            let is_ahead =
                path >= self.from.path || kind == Kind::Folder && self.from.path.starts_with(&path);
            if !is_ahead || name == ".git" || !self.shows(&level, &real, kind) {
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

    fn shows(&self, level: &Level, real: &Path, kind: Kind) -> bool {
        let passes = |(glob, wanted): &(Gitignore, bool)| {
            glob.matched_path_or_any_parents(real, false).is_ignore() == *wanted
        };
        kind != Kind::Link
            && (kind == Kind::Folder || self.glob.as_ref().is_none_or(passes))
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

fn parse_glob(folder: &Folder, given: &str) -> Result<(Gitignore, bool)> {
    let (glob, wanted) = given.strip_prefix('!').map_or((given, true), |glob| (glob, false));
    let rooted = glob.strip_prefix(&*folder.path().to_string_lossy()).or_else(|| glob.strip_prefix('.'));
    let glob = rooted.filter(|rest| rest.starts_with('/')).unwrap_or(glob);
    if glob.split('/').any(|name| name == "..") {
        return Err(
            Code::NotAllowed.because(format!("The glob {given} leads outside the workspace. Drop the `..`."))
        );
    }
    let mut builder = GitignoreBuilder::new(folder.path());
    let built = builder.allow_unclosed_class(false).add_line(None, glob).and_then(|builder| builder.build());
    built.map(|glob| (glob, wanted)).map_err(|error| {
        Code::InvalidArgument
            .because(format!("The glob is not valid ({error}). Write it like `src/**/*.rs`."))
    })
}
