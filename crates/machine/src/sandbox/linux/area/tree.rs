//! Walks every folder that a sandbox can write, ignored ones too, and from then on sees each name that comes or goes.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::{OsStr, OsString},
    io,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use cap_std::fs::Dir;
use rustix::{
    fs::{
        self, AtFlags, FileType, Mode, OFlags, RawDir,
        inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    },
    io::Errno,
};

use crate::sandbox::linux::disk::{self, Unlocked};

/// ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs. Others may be changed where this kernel does not see it.
const LOCAL_FILE_SYSTEMS: [u32; 8] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e, 0x0102_1994, 0x794c_7630];

const EVENTS: WatchFlags =
    WatchFlags::ATTRIB.union(WatchFlags::CREATE).union(WatchFlags::DELETE).union(WatchFlags::MOVE);

/// One of these can make its folder a repository's own.
const OF_A_REPOSITORY: [&str; 4] = ["HEAD", "objects", "refs", "commondir"];

/// Whether inotify sees every change in it.
pub fn is_watchable(dir: &Dir) -> bool {
    fs::fstatfs(dir).is_ok_and(|system| LOCAL_FILE_SYSTEMS.contains(&(system.f_type as u32)))
}

pub(super) trait Visitor {
    /// Whether to go into a folder.
    fn enters(&mut self, folder: &Path) -> bool;
    /// The same for one in which git would see a repository.
    fn enters_repository(&mut self, folder: &Path) -> bool;
    /// Anything but a folder.
    fn sees(&mut self, path: &Path, kind: FileType);
}

#[derive(Default)]
pub(super) struct Tree {
    root: PathBuf,
    /// `None` once it has turned out that not all can be watched. Each look is then a whole walk.
    queue: Option<OwnedFd>,
    folders: HashMap<i32, Folder>,
    is_in_step: bool,
    /// The files with several names that were met since this was last emptied.
    pub linked: BTreeSet<PathBuf>,
}

struct Folder {
    path: PathBuf,
    /// The device, and the inode of each file. `None` once a name has come or gone.
    files: Option<(u64, Vec<u64>)>,
}

struct Entry {
    name: OsString,
    kind: FileType,
    inode: u64,
}

impl Tree {
    pub fn new(root: &Path) -> Self {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Self { root: root.to_owned(), queue, ..Self::default() }
    }

    /// The paths that have come, gone or changed their mode. `None` if any may have.
    pub fn take_changed(&mut self) -> Option<BTreeSet<PathBuf>> {
        let (mut buffer, mut changed) = ([MaybeUninit::uninit(); 16 << 10], BTreeSet::new());
        let mut events = inotify::Reader::new(self.queue.as_ref()?, &mut buffer);
        loop {
            let event = match events.next() {
                Err(Errno::AGAIN) => return self.is_in_step.then_some(changed),
                event => event.ok()?,
            };
            self.is_in_step &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            } else if let Some((folder, name)) = self.folders.get_mut(&event.wd()).zip(event.file_name()) {
                folder.files = None;
                changed.insert(folder.path.join(OsStr::from_bytes(name.to_bytes())));
            }
        }
    }

    pub fn walk_all(&mut self, visitor: &mut impl Visitor) {
        if self.queue.is_none() {
            self.folders.clear();
        }
        self.is_in_step = true;
        self.walk(self.root.clone(), true, visitor);
    }

    /// Looks at one path, and at all that is new below it.
    pub fn look(&mut self, path: &Path, is_whole: bool, visitor: &mut impl Visitor) {
        let Ok((dir, name)) = disk::open_parent(path) else { return };
        if OF_A_REPOSITORY.iter().any(|known| name.eq_ignore_ascii_case(known))
            && is_repository(|it| has(&dir, it))
        {
            return self.walk(path.with_file_name("").components().collect(), true, visitor);
        }
        match fs::statat(&dir, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(found) if FileType::from_raw_mode(found.st_mode) == FileType::Directory => {
                // Unlocking a folder is an event too.
                let is_known = || self.folders.values().any(|folder| folder.path == path);
                if is_whole || found.st_mode & 0o500 == 0o500 || !is_known() {
                    self.walk(path.to_owned(), is_whole, visitor);
                }
            }
            Ok(found) => {
                self.report(path, FileType::from_raw_mode(found.st_mode), found.st_nlink > 1, visitor)
            }
            Err(_) => {}
        }
    }

    /// Stops watching a folder.
    pub fn forget(&mut self, folder: &Path) {
        for (id, _) in self.folders.extract_if(|_, known| known.path.starts_with(folder)) {
            self.queue.as_ref().map(|queue| inotify::remove_watch(queue, id));
        }
    }

    /// How many names each of these files has in the tree, by its device and inode.
    pub fn count_names(&mut self, wanted: &HashSet<(u64, u64)>) -> HashMap<(u64, u64), u64> {
        let mut counts = HashMap::new();
        for folder in self.folders.values_mut() {
            let list =
                || disk::open_folder(&folder.path).and_then(|dir| Ok(files_in(&dir, &entries(&dir)?))).ok();
            folder.files = folder.files.take().or_else(list);
            let files =
                folder.files.iter().flat_map(|(device, inodes)| inodes.iter().map(|inode| (*device, *inode)));
            files.filter(|file| wanted.contains(file)).for_each(|file| *counts.entry(file).or_default() += 1);
        }
        counts
    }

    /// Unless it `is_whole`, folders further down that are watched already are passed over.
    fn walk(&mut self, start: PathBuf, is_whole: bool, visitor: &mut impl Visitor) {
        let (mut ahead, mut unlocked) = (vec![start.clone()], Vec::new());
        while let Some(path) = ahead.pop() {
            let Some(dir) = visitor.enters(&path).then(|| disk::open_folder(&path).ok()).flatten() else {
                continue;
            };
            unlocked.extend(Unlocked::new(&dir, 0o500));
            let Some(id) = self.watch(&dir) else { continue };
            let is_known = self.folders.get(&id).is_some_and(|known| known.path == path);
            let Some(entries) =
                (is_whole || path == start || !is_known).then(|| entries(&dir).ok()).flatten()
            else {
                continue;
            };
            self.folders.insert(id, Folder { path: path.clone(), files: Some(files_in(&dir, &entries)) });
            let has = |name: &str| entries.iter().any(|entry| entry.name.eq_ignore_ascii_case(name));
            if is_repository(has) && !visitor.enters_repository(&path) {
                self.forget(&path);
                continue;
            }
            for Entry { name, kind, .. } in entries {
                let found =
                    (kind != FileType::Directory).then(|| fs::statat(&dir, &name, AtFlags::SYMLINK_NOFOLLOW));
                match found
                    .map(|found| found.map(|it| (FileType::from_raw_mode(it.st_mode), it.st_nlink > 1)))
                {
                    None | Some(Ok((FileType::Directory, _))) => ahead.push(path.join(name)),
                    Some(Ok((kind, is_linked))) => self.report(&path.join(name), kind, is_linked, visitor),
                    Some(Err(_)) => {}
                }
            }
        }
    }

    fn report(&mut self, path: &Path, kind: FileType, is_linked: bool, visitor: &mut impl Visitor) {
        if is_linked && kind == FileType::RegularFile {
            self.linked.insert(path.to_owned());
        }
        visitor.sees(path, kind);
    }

    /// A number for the folder. `None` if it is another user's, and closed to us.
    fn watch(&mut self, dir: &Dir) -> Option<i32> {
        match self.queue.as_ref().map(|queue| inotify::add_watch(queue, disk::path_to(dir), EVENTS)) {
            Some(Ok(id)) if is_watchable(dir) => return Some(id),
            Some(Err(Errno::ACCESS)) => return None,
            // The watches go back to the owner's other programs.
            _ => self.queue = None,
        }
        Some(-1 - self.folders.len() as i32)
    }
}

fn has(dir: &Dir, name: &str) -> bool {
    dir.symlink_metadata(name).is_ok()
}

fn is_repository(has: impl Fn(&str) -> bool) -> bool {
    has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

fn entries(dir: &Dir) -> io::Result<Vec<Entry>> {
    let listing = fs::openat(dir, ".", OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let (mut buffer, mut entries) = ([MaybeUninit::uninit(); 32 << 10], Vec::new());
    let mut listing = RawDir::new(listing, &mut buffer);
    while let Some(entry) = listing.next().transpose()? {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." {
            entries.push(Entry { name: name.to_owned(), kind: entry.file_type(), inode: entry.ino() });
        }
    }
    Ok(entries)
}

fn files_in(dir: &Dir, entries: &[Entry]) -> (u64, Vec<u64>) {
    let files = entries.iter().filter(|entry| entry.kind != FileType::Directory);
    (fs::fstat(dir).map_or(0, |folder| folder.st_dev), files.map(|entry| entry.inode).collect())
}
