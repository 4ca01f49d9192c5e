//! Mounts a view. Other sandboxes may be changing the folders involved, so each step goes from handle to handle and
//! follows no link. bubblewrap cannot do that, nor mount into a sandbox that already runs.

use std::{
    ffi::OsStr,
    io,
    os::fd::{AsFd, AsRawFd, OwnedFd},
    path::Path,
};

use rustix::{
    fs::{self, AtFlags, FileType, Mode, OFlags},
    mount::{
        self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags,
        OpenTreeFlags, UnmountFlags,
    },
    process::{chdir, fchdir, pivot_root},
    thread::{UnshareFlags, move_into_link_name_space},
};
use serde::{Deserialize, Serialize};

use super::{RawPath, namespaces};
use crate::sandbox::linux::disk;

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

const DEVICE_LINKS: [(&str, &str); 5] = [
    ("ptmx", "pts/ptmx"),
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
];

/// Through these, a daemon that runs as root could change the computer.
const ROOTS_CONTROLS: [&str; 5] = ["sys", "sysrq-trigger", "irq", "bus", "fs"];

/// A sandbox that writes beside its workspace must fail, and not write into the void.
const CLOSED: Mode = Mode::from_raw_mode(0o555);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::sandbox) struct Mount {
    pub at: RawPath,
    pub source: Source,
    /// The folder around it is ours, so what is missing or in the way there may be changed.
    pub makes_way: bool,
    /// It hides something of the owner's, so running sandboxes get it too.
    pub is_cover: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::sandbox) enum Source {
    /// A real path, which must still lead to this inode.
    Path {
        path: RawPath,
        inode: u64,
        writable: bool,
    },
    Link(RawPath),
    EmptyFolder,
}

/// Makes the view this process's root.
pub(super) fn enter(view: &[Mount]) -> io::Result<()> {
    leave_the_owners_mounts()?;
    // Our own paths go on leading to the owner's files, since they start below this.
    let root = empty_folder()?;
    attach(&root, &disk::locate("/".as_ref())?)?;
    mount_devices(&root)?;
    mount_processes(&root)?;
    for mount in view {
        explained(mount, open(&mount.source).and_then(|source| place(&root, mount, source)))?;
    }
    fchdir(&root)?;
    pivot_root(".", ".")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    Ok(chdir("/")?)
}

pub(super) fn add(namespace: &OwnedFd, mounts: &[Mount]) -> io::Result<()> {
    leave_the_owners_mounts()?;
    let sources: Vec<_> = mounts.iter().map(|mount| open(&mount.source)).collect();
    move_into_link_name_space(namespace.as_fd(), None)?;
    let root = disk::locate("/".as_ref())?;
    (mounts.iter().zip(sources)).try_for_each(|(mount, source)| {
        explained(mount, source.and_then(|source| place(&root, mount, source)))
    })
}

fn leave_the_owners_mounts() -> io::Result<()> {
    namespaces::unshare(UnshareFlags::NEWNS)?;
    Ok(mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

fn explained(mount: &Mount, outcome: io::Result<()>) -> io::Result<()> {
    outcome.map_err(|error| io::Error::other(format!("cannot mount {}: {error}", mount.at.display())))
}

fn open(source: &Source) -> io::Result<Option<OwnedFd>> {
    match source {
        Source::Path { path, inode, writable } => {
            let handle = disk::locate(path.as_ref())?;
            if fs::fstat(&handle)?.st_ino != *inode {
                return Err(io::Error::other("it was replaced meanwhile"));
            }
            copy_of(&handle, libc::MOUNT_ATTR_NODEV | if *writable { 0 } else { libc::MOUNT_ATTR_RDONLY })
                .map(Some)
        }
        Source::EmptyFolder => empty_folder().map(Some),
        Source::Link(_) => Ok(None),
    }
}

fn place(root: &OwnedFd, mount: &Mount, source: Option<OwnedFd>) -> io::Result<()> {
    let at = Path::new(&mount.at);
    let (Some(parent), Some(name)) = (at.parent(), at.file_name()) else {
        return Err(io::Error::other("allow a folder below it instead"));
    };
    let step = |folder: &OwnedFd, name: &OsStr, kind| entry(folder, name, kind, mount.makes_way);
    let mut names = parent.iter().skip(1);
    let parent =
        names.try_fold(root.try_clone()?, |folder, name| step(&folder, name, FileType::Directory))?;
    match (source, &mount.source) {
        (Some(source), _) => attach(&source, &step(&parent, name, kind_of(&source)?)?),
        (None, Source::Link(target)) => {
            if !fs::readlinkat(&parent, name, []).is_ok_and(|now| now.as_bytes() == target.as_encoded_bytes())
            {
                move_away(&parent, name);
                fs::symlinkat(target, &parent, name)?;
            }
            Ok(())
        }
        (None, _) => Ok(()),
    }
}

/// Opens something in `folder` on which a folder, or else a file, can be mounted.
fn entry(folder: &OwnedFd, name: &OsStr, kind: FileType, makes_way: bool) -> io::Result<OwnedFd> {
    let open = || fs::openat(folder, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
    let is_folder = kind == FileType::Directory;
    let fits = |found: &OwnedFd| {
        kind_of(found)
            .is_ok_and(|found| found != FileType::Symlink && (found == FileType::Directory) == is_folder)
    };
    match open() {
        Ok(found) if fits(&found) => return Ok(found),
        Ok(_) if makes_way => move_away(folder, name),
        Err(error) if !makes_way => return Err(error.into()),
        _ => {}
    }
    if makes_way {
        let is_closed = Mode::from_raw_mode(fs::fstat(folder)?.st_mode) == CLOSED;
        let mode =
            if is_closed { CLOSED } else { Mode::from_raw_mode(if is_folder { 0o755 } else { 0o644 }) };
        // Another cell may be making it too.
        let _ = match is_folder {
            true => fs::mkdirat(folder, name, mode),
            false => fs::mknodat(folder, name, FileType::RegularFile, mode, 0),
        };
    }
    Some(open()?).filter(fits).ok_or_else(|| io::Error::other(format!("{} is in the way", name.display())))
}

fn move_away(folder: &OwnedFd, name: &OsStr) {
    if fs::unlinkat(folder, name, AtFlags::empty()).is_err() {
        let _ = fs::renameat(folder, name, folder, Path::new(name).with_added_extension("moved"));
    }
}

fn kind_of(handle: &OwnedFd) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(fs::fstat(handle)?.st_mode))
}

fn mount_devices(root: &OwnedFd) -> io::Result<()> {
    let folder = entry(root, "dev".as_ref(), FileType::Directory, true)?;
    for name in DEVICES {
        let device = copy_of(&disk::locate(&Path::new("/dev").join(name))?, 0)?;
        attach(&device, &entry(&folder, name.as_ref(), FileType::RegularFile, true)?)?;
    }
    DEVICE_LINKS.iter().try_for_each(|(name, target)| fs::symlinkat(*target, &folder, *name))?;
    let terminals = fresh("devpts", &[("ptmxmode", "0666"), ("mode", "0620")], MountAttrFlags::empty())?;
    attach(&terminals, &entry(&folder, "pts".as_ref(), FileType::Directory, true)?)
}

fn mount_processes(root: &OwnedFd) -> io::Result<()> {
    let processes = fresh("proc", &[], MountAttrFlags::MOUNT_ATTR_NODEV | MountAttrFlags::MOUNT_ATTR_NOEXEC)?;
    attach(&processes, &entry(root, "proc".as_ref(), FileType::Directory, true)?)?;
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let mut controls =
        ROOTS_CONTROLS.iter().filter_map(|name| fs::openat(&processes, *name, flags, Mode::empty()).ok());
    controls.try_for_each(|control| attach(&copy_of(&control, libc::MOUNT_ATTR_RDONLY)?, &control))
}

fn empty_folder() -> io::Result<OwnedFd> {
    fresh(
        "tmpfs",
        &[("mode", "0555"), ("size", "1m"), ("nr_inodes", "16k")],
        MountAttrFlags::MOUNT_ATTR_NODEV,
    )
}

fn fresh(kind: &str, options: &[(&str, &str)], flags: MountAttrFlags) -> io::Result<OwnedFd> {
    let system = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    options.iter().try_for_each(|(name, value)| mount::fsconfig_set_string(&system, *name, *value))?;
    mount::fsconfig_create(&system)?;
    Ok(mount::fsmount(&system, FsMountFlags::FSMOUNT_CLOEXEC, flags | MountAttrFlags::MOUNT_ATTR_NOSUID)?)
}

/// A mount of the same files, with the mounts below them, that is not attached anywhere yet.
#[expect(unsafe_code, reason = "`mount_setattr` has no safe interface")]
fn copy_of(handle: &OwnedFd, attributes: u64) -> io::Result<OwnedFd> {
    let whole = OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::AT_RECURSIVE;
    let copy = mount::open_tree(
        handle,
        "",
        whole | OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC,
    )?;
    let attr_set = attributes | libc::MOUNT_ATTR_NOSUID;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (copy_number, size) = (copy.as_raw_fd(), size_of_val(&change));
    // SAFETY: the string and `change` outlive the call.
    match unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            copy_number,
            c"".as_ptr(),
            whole.bits(),
            &raw const change,
            size,
        )
    } {
        0 => Ok(copy),
        _ => Err(io::Error::last_os_error()),
    }
}

fn attach(source: &OwnedFd, target: &OwnedFd) -> io::Result<()> {
    let by_handles = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(source, "", target, "", by_handles)?)
}
