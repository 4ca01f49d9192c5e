//! One repository's two folders, and what they held when they last agreed. Each submodule is a pair of its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use bstr::ByteSlice;
use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use super::{
    Mirror, Purpose, State, config,
    history::History,
    objects,
    refs::{self, Refs},
    side::{Content, SKELETON, Side},
};
use crate::{
    git_data::screen::Part,
    sandbox::{Findings, linux::disk},
};

/// The private folder is never synced to disk, so after a restart of the computer it is not believed.
static BOOT: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    Done,
    PrivateBusy,
    OwnersBusy,
    Damaged,
}

/// What tells which side has changed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Base {
    boot: String,
    /// The owner's digest and the private one. They differ for what stays private.
    pub files: BTreeMap<OsString, (Option<u64>, Option<u64>)>,
    pub refs: Refs,
    /// The owner's text of each config file.
    pub configs: BTreeMap<OsString, Vec<u8>>,
}

pub(super) struct Pair {
    pub owners: Side,
    pub private: Side,
    pub base: Base,
    /// Each index as both sides last had it.
    pub indexes: BTreeMap<PathBuf, Vec<u8>>,
    /// Ids that the owner's side has stopped naming in this pass, each with the log that may still do so.
    pub unnamed: Vec<(String, PathBuf)>,
    pub findings: Findings,
    pub progress: Progress,
    /// A folder of ours, for the base and for drafts.
    pub books: PathBuf,
    /// Lists the commits that were made in a sandbox, for either purpose.
    pub made: PathBuf,
    /// Whether what may not go out goes on holding inside.
    pub keeps_private: bool,
    borrowed: PathBuf,
    saved: Base,
    /// No pass has run since [`Self::tidy`].
    is_tidy: bool,
}

pub(super) fn sync_all(
    mirror: &Mirror,
    state: &mut State,
    watch: &dyn Fn(&Dir),
    may_rebuild: bool,
) -> io::Result<Progress> {
    let private = disk::open_folder(&mirror.private_path())?;
    let (mut progress, mut ahead, mut present) = (Progress::Done, vec![PathBuf::new()], BTreeSet::new());
    while let Some(path) = ahead.pop() {
        let pair = match state.pairs.entry(path.clone()) {
            std::collections::btree_map::Entry::Occupied(pair) => pair.into_mut(),
            vacant => vacant.or_insert(Pair::open(mirror, &private, &path)?),
        };
        pair.follow(&mirror.owners, &private, &path)?;
        progress = progress.max(pair.sync(watch, may_rebuild)?);
        let top = mirror.owners_path().join(&path);
        state.findings.kept_inside.extend(pair.findings.kept_inside.drain(..).map(|file| top.join(file)));
        state.findings.notices.append(&mut pair.findings.notices);

        let known = submodules(&pair.owners.dir, watch);
        for new in submodules(&pair.private.dir, watch).difference(&known) {
            if state.pairs.contains_key(&path.join(new)) {
                // The owner has deleted it.
                private.remove_dir_all(path.join(new))?;
            } else if config::adopt_submodule(mirror, &private, &path.join(new))? {
                ahead.push(path.join(new));
            }
        }
        ahead.extend(known.iter().map(|below| path.join(below)));
        present.insert(path);
    }
    state.pairs.retain(|path, _| present.contains(path));
    Ok(progress)
}

/// Each worktree has its own. Their names can hold slashes, so the folders on the way are searched.
fn submodules(repository: &Dir, watch: &dyn Fn(&Dir)) -> BTreeSet<PathBuf> {
    let worktrees = repository.read_dir("worktrees").into_iter().flatten().flatten();
    let holders =
        worktrees.map(|entry| Path::new("worktrees").join(entry.file_name())).chain([PathBuf::new()]);
    let open = |path: PathBuf| Some((open_below(repository, &path).ok()?, path));
    let mut ahead = Vec::from_iter(holders.filter_map(|holder| open(holder.join("modules"))));
    let mut found = BTreeSet::new();
    while let Some((dir, path)) = ahead.pop() {
        watch(&dir);
        if dir.is_file("HEAD") && dir.is_dir("objects") && dir.is_dir("refs") {
            found.insert(path);
        } else if path.iter().count() < 16 {
            let names = dir.entries().into_iter().flatten().flatten().map(|entry| entry.file_name());
            ahead
                .extend(names.filter_map(|name| Some((dir.open_dir_nofollow(&name).ok()?, path.join(name)))));
        }
    }
    found
}

fn open_below(folder: &Dir, path: &Path) -> io::Result<Dir> {
    path.iter().try_fold(folder.try_clone()?, |dir, name| dir.open_dir_nofollow(name))
}

impl Pair {
    fn open(mirror: &Mirror, private: &Dir, path: &Path) -> io::Result<Self> {
        let books = mirror.books().join(disk::name_for(path));
        fs::create_dir_all(&books)?;
        let base =
            fs::read(books.join("base")).ok().and_then(|bytes| postcard::from_bytes::<Base>(&bytes).ok());
        let base = base.filter(|base| base.boot == *BOOT).unwrap_or_default();
        Ok(Self {
            owners: Side::new(mirror.owners.try_clone()?),
            private: Side::new(private.try_clone()?),
            saved: base.clone(),
            is_tidy: false,
            base,
            indexes: BTreeMap::new(),
            unnamed: Vec::new(),
            findings: Findings::default(),
            progress: Progress::Done,
            made: mirror.folder.join(format!("made-{}", disk::name_for(path))),
            keeps_private: mirror.purpose == Purpose::Tasks,
            books,
            borrowed: mirror.borrowed_path().join(path).join("objects"),
        })
    }

    /// Marks a private folder as one that the owner's is to be filled from.
    pub fn begin_from_private(mirror: &Mirror, private: &Dir, path: &Path) -> io::Result<()> {
        let mut pair = Self::open(mirror, private, path)?;
        pair.follow(&mirror.owners, private, path)?;
        // Without one, git would not take the owner's folder for a repository.
        let head = Content::plain("ref: refs/heads/main\n");
        pair.owners.dir.write("HEAD", &head.bytes)?;
        let files = [("HEAD".into(), (Some(head.digest()), Some(head.digest())))].into();
        pair.base = Base { boot: BOOT.clone(), files, ..Base::default() };
        pair.private.dir.create_dir_all("objects/info")?;
        pair.private
            .dir
            .write("objects/info/alternates", pair.alternates(mirror.owners_path().join(path)))?;
        pair.save()
    }

    /// A submodule's folders can be deleted and made again.
    fn follow(&mut self, owners: &Dir, private: &Dir, path: &Path) -> io::Result<()> {
        self.owners.dir = open_below(owners, path)?;
        self.private.dir = open_below(private, path).or_else(|_| {
            path.ancestors().for_each(|step| drop(private.remove_file(step)));
            private.create_dir_all(path)?;
            open_below(private, path)
        })?;
        Ok(())
    }

    pub fn owners_path(&self) -> PathBuf {
        disk::path_to(&self.owners.dir).read_link().unwrap_or_default()
    }

    pub fn history(&self) -> Option<History> {
        History::open(self)
    }

    /// Only while no sandbox uses the private folder.
    pub fn tidy(&mut self) {
        if std::mem::replace(&mut self.is_tidy, true) {
            return;
        }
        objects::remove_empty_folders(self);
        // Their gits were killed.
        self.private.locks.drain(..).for_each(|lock| drop(self.private.dir.remove_file(lock)));
        objects::forget_imported_packs(self);
    }

    fn sync(&mut self, watch: &dyn Fn(&Dir), may_rebuild: bool) -> io::Result<Progress> {
        self.is_tidy = false;
        self.owners.list(watch)?;
        if !self.owners.dir.is_dir("objects") {
            // The owner is deleting it, and the sandbox must not bring it back.
            return Ok(Progress::Done);
        }
        if self.base.boot.is_empty() {
            self.rebuild(watch)?;
        } else if self.private.list(watch).is_err() || self.is_damaged() {
            if !may_rebuild {
                return Ok(Progress::Damaged);
            }
            // Whatever can still be read may be wanted.
            let _ = objects::import(self, watch);
            self.rebuild(watch)?;
            self.findings.notices.push(format!(
                "The sandbox's copy of {} was damaged or deleted, so it was made again. The user's own is untouched: \
                 deleting a repository takes unsandboxed: true.",
                self.owners_path().display()
            ));
        }
        // After the listing, since git writes objects before whatever names them.
        objects::import(self, watch)?;
        self.progress = Progress::Done;
        let outcome = self.exchange();
        refs::keep_dropped(self)?;
        self.save().and(outcome).map(|()| self.progress)
    }

    fn exchange(&mut self) -> io::Result<()> {
        self.sync_files(&[Part::Shallow, Part::Pointer, Part::Index])?;
        // A branch that moved without its index would look as if its commit were staged to be undone.
        if self.progress != Progress::OwnersBusy {
            refs::sync(self)?;
            self.sync_files(&[
                Part::Head,
                Part::Log,
                Part::Config,
                Part::Record,
                Part::Launcher,
                Part::Unknown,
            ])?;
        }
        Ok(())
    }

    /// Whether it was changed in a way in which git never leaves it.
    fn is_damaged(&self) -> bool {
        let private = &self.private;
        let alternates = disk::read(&private.dir, "objects/info/alternates".as_ref(), 1 << 20);
        let is_link = |path: &str| private.dir.symlink_metadata(path).is_ok_and(|found| !found.is_file());
        !alternates.is_ok_and(|(text, _)| text.contains_str(self.borrowed.as_os_str().as_bytes()))
            || private.value("HEAD").is_none_or(str::is_empty)
            || !private.dir.is_dir("refs/heads")
            || is_link("packed-refs")
            || refs::has_lost_its_branch(self)
    }

    fn alternates(&self, owners_path: PathBuf) -> Vec<u8> {
        let all =
            [self.borrowed.clone()].into_iter().chain(objects::alternates(&self.owners.dir, &owners_path));
        all.flat_map(|path| [path.as_os_str().as_bytes(), b"\n"].concat()).collect()
    }

    fn rebuild(&mut self, watch: &dyn Fn(&Dir)) -> io::Result<()> {
        disk::empty(&self.private.dir)?;
        SKELETON.into_iter().try_for_each(|folder| self.private.dir.create_dir_all(folder))?;
        self.private.dir.write("objects/info/alternates", self.alternates(self.owners_path()))?;
        if let Some(packed) = self.owners.read("packed-refs".as_ref())? {
            self.private.dir.write("packed-refs", packed.bytes)?;
        }
        self.private.list(watch)?;
        self.base = Base { boot: BOOT.clone(), refs: refs::all(&self.private)?, ..Base::default() };
        self.owners.has_new_refs = true;
        Ok(())
    }

    fn save(&mut self) -> io::Result<()> {
        if self.base != self.saved {
            disk::replace(
                &self.books.join("base"),
                &postcard::to_stdvec(&self.base).map_err(io::Error::other)?,
            )?;
            self.saved = self.base.clone();
        }
        Ok(())
    }

    /// Notes that a write met a lock or a newer file, and passes on whether it was done.
    pub fn unless_busy(&mut self, is_done: bool, busy: Progress) -> bool {
        if !is_done {
            self.progress = self.progress.max(busy);
        }
        is_done
    }
}
