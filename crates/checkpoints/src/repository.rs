//! Reads a repository's index and objects as plain data. No config is obeyed, and no program runs.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use gix_index::{
    State as Index,
    entry::{Flags, Stage, stat::Time},
    hash::ObjectId,
};
use gix_object::Find;
use longarm_machine::{
    folder::open_regular,
    git::{LARGEST_INDEX, name_in_index, parse_index},
};

use crate::{
    entry::{SECOND, Stamp, nanoseconds},
    git_paths::{git_folder_of, is_ref, packed_refs},
    places::Location,
};

pub struct Repository {
    top: PathBuf,
    index: Index,
    index_written: i128,
    objects: Option<gix_odb::Handle>,
}

impl Repository {
    pub fn open(location: &Location, top: &Path) -> Option<Self> {
        let layout = location.layout_at(top)?;
        let (bytes, index_written) = read(location, &layout.own.join("index")).ok()?;
        let index = parse_index(&bytes)?;
        let listed = index.entries().iter().map(|entry| entry.path(&index));
        let mut attributes = (listed.filter(|path| path.ends_with(b".gitattributes")))
            .map(|path| top.join(path.to_path_lossy()))
            .chain([layout.common.join("info/attributes")]);
        // Git LFS and line ends change a file's size, which shows. Another filter need not.
        let is_filtered = attributes.any(|path| {
            read(location, &path)
                .is_ok_and(|(text, _)| text.replace("filter=lfs", "").contains_str("filter="))
        });
        let objects =
            gix_odb::at(layout.common.join("objects"), index.object_hash()).ok().filter(|_| !is_filtered);
        Some(Self { top: top.to_owned(), index, index_written, objects })
    }

    /// The blob that git made of this file, if the file has not been touched since.
    pub fn blob_of(&self, file: &Path, stamp: &Stamp) -> Option<Vec<u8>> {
        self.objects.as_ref()?;
        let name = name_in_index(&self.top, file)?;
        let entry = self.index.entry_by_path_and_stage(name.as_bstr(), Stage::Unconflicted)?;
        let time = |time: Time| i128::from(time.secs) * SECOND + i128::from(time.nsecs);
        let seen =
            (entry.stat.ino, u64::from(entry.stat.size), time(entry.stat.mtime), time(entry.stat.ctime));
        let is_untouched = seen == (stamp.inode as u32, stamp.size, stamp.modified, stamp.changed)
            && stamp.changed < self.index_written;
        (is_untouched && !entry.flags.contains(Flags::INTENT_TO_ADD)).then(|| entry.id.as_bytes().to_vec())
    }

    /// The bytes that a file of `size` had when git made `blob` of it.
    pub fn file_of(&self, blob: &[u8], size: u64) -> Option<Vec<u8>> {
        let mut buffer = Vec::new();
        let stored =
            self.objects.as_ref()?.try_find(&ObjectId::try_from(blob).ok()?, &mut buffer).ok()??.data;
        let file = if stored.len() as u64 == size { stored.to_vec() } else { stored.replace("\n", "\r\n") };
        (file.len() as u64 == size).then_some(file)
    }
}

/// Whether two indexes stage the same. Git rewrites the file whenever it notes a file's times.
pub fn stage_the_same(one: &[u8], other: &[u8]) -> bool {
    fn staged(index: &Index) -> impl Iterator<Item = impl PartialEq> {
        let meant = Flags::STAGE_MASK | Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE | Flags::ASSUME_VALID;
        index
            .entries()
            .iter()
            .map(move |entry| (entry.path(index), entry.id, entry.mode, entry.flags & meant))
    }
    parse_index(one).zip(parse_index(other)).is_some_and(|(one, other)| staged(&one).eq(staged(&other)))
}

/// The id that `packed-refs` gives the branch or tag whose own file would be `path`.
pub fn packed_id(location: &Location, path: &Path) -> Option<Vec<u8>> {
    let real = (path.is_absolute() || git_folder_of(path).is_some()).then(|| location.real(path))?;
    let git = real.ancestors().find(|git| real.strip_prefix(git).is_ok_and(is_ref))?;
    packed_refs(&read(location, &git.join("packed-refs")).ok()?.0).remove(real.strip_prefix(git).ok()?)
}

/// A file's bytes, and when it was written.
fn read(location: &Location, real: &Path) -> io::Result<(Vec<u8>, i128)> {
    let (dir, name) = location.open_parent(real)?;
    let ((file, metadata), mut bytes) = (open_regular(&dir, name)?, Vec::new());
    file.take(LARGEST_INDEX).read_to_end(&mut bytes)?;
    Ok((bytes, nanoseconds(metadata.modified()?)))
}
