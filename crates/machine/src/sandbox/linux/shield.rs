//! A helper that adds mounts to a sandbox from outside.
//!
//! bubblewrap cannot mount on a link, nor once the sandbox runs. Both are needed, because Linux drops a
//! mount when a program outside replaces the file under it, as `git config` does.
#![expect(unsafe_code, reason = "these system calls have no safe interface")]

use std::{
    collections::BTreeMap,
    ffi::{CString, OsString},
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, AsRawFd, FromRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx},
    process::Pid,
    thread::{LinkNameSpaceType, move_into_link_name_space},
};
use tokio::io::AsyncReadExt;

use super::{
    inside,
    stand_in::{self, Shape},
    view::under,
};
use crate::{
    environment::Environment,
    helper::OURSELVES,
    process::{Launch, Tree},
};

pub(crate) const FLAG: &str = "--shield-sandbox";

/// The link that [`Cover::Absent`] mounts.
const DEAD_END: &str = "absent";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cover {
    /// Mounted on itself, so that it cannot be renamed or removed.
    Pinned,
    ReadOnly,
    /// Looks like no file, and cannot be written.
    Absent,
}

impl Cover {
    fn word(self) -> &'static str {
        match self {
            Self::Pinned => "pinned",
            Self::ReadOnly => "read-only",
            Self::Absent => "absent",
        }
    }
}

/// Makes what [`Cover::Absent`] needs in the folder that every sandbox is shown.
pub(super) fn prepare(shared: &Path) -> io::Result<()> {
    stand_in::create(&shared.join(DEAD_END), Shape::DeadEnd)
}

/// Whether the sandbox whose root is `root` has a mount at `path`.
pub(super) fn is_covered(root: &Path, path: &Path) -> bool {
    statx(CWD, under(root, path), AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
        .is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// Runs the helper on the sandbox whose first process is `init`.
pub(super) async fn apply(init: Pid, covers: &BTreeMap<PathBuf, Cover>) -> io::Result<()> {
    let covers = covers.iter().flat_map(|(path, cover)| [cover.word().as_ref(), path.as_os_str()]);
    let launch = Launch::new(OURSELVES, Environment::new(), "/").args([FLAG, &init.to_string()]).args(covers);
    let (mut helper, mut pipes) = Tree::spawn(&launch).await?;
    if helper.wait().await?.success() {
        return Ok(());
    }
    let mut said = String::new();
    pipes.stderr.read_to_string(&mut said).await?;
    Err(io::Error::other(said.trim().trim_start_matches("longarm: ")))
}

pub(crate) fn run(init: OsString, mut args: impl Iterator<Item = OsString>) -> io::Result<i32> {
    let mounts = File::open(Path::new("/proc").join(init).join("ns/mnt"))?;
    // SAFETY: this request takes no argument, and returns a new descriptor.
    let owner = unsafe { descriptor(libc::ioctl(mounts.as_raw_fd(), libc::NS_GET_USERNS).into()) }?;
    move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User))?;
    // In a user namespace of its own, a process could leave our mounts behind and delete what they cover.
    // The limit is that of the namespace just entered, not the computer's.
    fs::write("/proc/sys/user/max_user_namespaces", "0")?;
    move_into_link_name_space(mounts.as_fd(), Some(LinkNameSpaceType::Mount))?;

    let dead_end = Path::new(inside::SHARED).join(DEAD_END);
    while let (Some(word), Some(path)) = (args.next(), args.next()) {
        let source = if word == Cover::Absent.word() { &dead_end } else { Path::new(&path) };
        mount(source, path.as_ref(), word != Cover::Pinned.word())
            .map_err(|error| io::Error::other(format!("cannot protect {}: {error}", path.display())))?;
    }
    Ok(0)
}

/// Follows no link at the end of either path. Mounts below `source` come along as they are.
fn mount(source: &Path, target: &Path, read_only: bool) -> io::Result<()> {
    let [source, target] = [source, target].map(|path| CString::new(path.as_os_str().as_bytes()));
    let (source, target, none) = (source?, target?, c"".as_ptr());
    let flags = libc::OPEN_TREE_CLONE as libc::c_int | libc::AT_RECURSIVE | libc::AT_SYMLINK_NOFOLLOW;
    let change =
        libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: the strings and `change` outlive the calls, and `open_tree` returns a new descriptor.
    unsafe {
        let copy = descriptor(libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, source.as_ptr(), flags))?;
        let copy = copy.as_raw_fd();
        if read_only {
            let size = size_of_val(&change);
            checked(libc::syscall(
                libc::SYS_mount_setattr,
                copy,
                none,
                libc::AT_EMPTY_PATH,
                &raw const change,
                size,
            ))?;
        }
        let flags = libc::MOVE_MOUNT_F_EMPTY_PATH;
        checked(libc::syscall(libc::SYS_move_mount, copy, none, libc::AT_FDCWD, target.as_ptr(), flags))
            .map(drop)
    }
}

/// # Safety
/// `result` must come from a call that returns a new descriptor.
unsafe fn descriptor(result: libc::c_long) -> io::Result<OwnedFd> {
    // SAFETY: nothing else owns a new descriptor.
    checked(result).map(|raw| unsafe { OwnedFd::from_raw_fd(raw as libc::c_int) })
}

fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
