//! Keeps a stand-in out of git's sight, by an entry in the repository's private list of ignored files.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::{Path, PathBuf},
};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use super::repository::Worktree;

#[derive(PartialEq, Eq)]
pub(super) struct Exclusion {
    list: PathBuf,
    entry: Vec<u8>,
}

impl Exclusion {
    /// `None` outside a repository.
    pub fn of(path: &Path) -> Option<Self> {
        let (top, git) = path.ancestors().skip(1).find_map(|folder| {
            let git = Worktree::of(folder).map_or(folder.join(".git"), |worktree| worktree.common);
            git.join("HEAD").is_file().then_some((folder, git))
        })?;
        let mut entry = b"\n# Only while Longarm's sandbox runs:\n/".to_vec();
        for &byte in path.strip_prefix(top).ok()?.as_os_str().as_bytes() {
            match byte {
                b'\n' => entry.push(b'?'),
                b'*' | b'?' | b'[' | b'\\' => entry.extend([b'\\', byte]),
                _ => entry.push(byte),
            }
        }
        entry.push(b'\n');
        Some(Self { list: git.join("info/exclude"), entry })
    }

    /// Adds the entry, or takes it out and so restores every byte.
    pub fn set(&self, wanted: bool) -> io::Result<()> {
        if wanted && let Some(folder) = self.list.parent() {
            std::fs::create_dir_all(folder)?;
        }
        // A sandbox can write here, so the list may have become a link or a pipe.
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let list = File::from(openat2(CWD, &self.list, flags, Mode::from(0o666), ResolveFlags::NO_SYMLINKS)?);
        let mut text = Vec::new();
        (&list).take(16 << 20).read_to_end(&mut text)?;
        match memchr::memmem::find(&text, &self.entry) {
            None if wanted => list.write_all_at(&self.entry, list.metadata()?.len()),
            Some(start) if !wanted => {
                list.write_all_at(&text[start + self.entry.len()..], start as u64)?;
                list.set_len((text.len() - self.entry.len()) as u64)
            }
            _ => Ok(()),
        }
    }
}
