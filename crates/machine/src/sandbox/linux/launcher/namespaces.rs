//! Gets the launcher into namespaces that bubblewrap has made, since systems that restrict those trust bubblewrap.
#![expect(unsafe_code, reason = "these system calls have no safe interface")]

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    os::fd::AsFd,
    path::Path,
    process::{Command, Stdio},
};

use rustix::thread::{UnshareFlags, move_into_link_name_space};

use crate::protected::SYSTEM_FOLDERS;

pub(super) fn enter_new(bubblewrap: &Path) -> io::Result<()> {
    rustix::thread::set_name(c"longarm-sandbox")?;
    let mut maker = Command::new(bubblewrap)
        .args(["--unshare-user", "--unshare-net", "--die-with-parent"])
        .args(SYSTEM_FOLDERS.iter().flat_map(|folder| ["--ro-bind-try", folder, folder]))
        .args(["--", "/bin/sh", "-c", "echo $$; read line"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut id = String::new();
    maker.stdout.as_mut().map(|said| BufReader::new(said).read_line(&mut id)).transpose()?;
    let namespaces = ["user", "net"].map(|kind| File::open(format!("/proc/{}/ns/{kind}", id.trim())));
    let ended = maker.wait_with_output()?;
    if id.is_empty() {
        let said = String::from_utf8_lossy(&ended.stderr);
        return Err(io::Error::other(if said.is_empty() {
            ended.status.to_string()
        } else {
            said.trim().into()
        }));
    }
    for namespace in namespaces {
        move_into_link_name_space(namespace?.as_fd(), None)?;
    }
    // In a user namespace of its own, a process could leave our mounts behind and delete what they cover.
    // The limit is that of the namespace just entered, not the computer's.
    fs::write("/proc/sys/user/max_user_namespaces", "0")
}

/// Returns whether this is the child.
pub(super) fn fork() -> io::Result<bool> {
    // SAFETY: the launcher has one thread, so its fork finds no lock held.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        child => Ok(child == 0),
    }
}

pub(super) fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: there is no other thread with which descriptors could be shared.
    Ok(unsafe { rustix::thread::unshare_unsafe(namespaces) }?)
}

/// Orphaned keepers come to the launcher, since a container's first process may not reap them.
pub(super) fn reap_without_waiting(is_on: bool) -> io::Result<()> {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGCHLD, if is_on { libc::SIG_IGN } else { libc::SIG_DFL }) };
    Ok(rustix::process::set_child_subreaper(is_on.then(rustix::process::getpid))?)
}

/// The owner's session may hold keys, such as Kerberos tickets.
pub(super) fn leave_keyring() {
    // SAFETY: a null name asks for a new keyring. A kernel without keyrings has none to leave.
    unsafe { libc::syscall(libc::SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, std::ptr::null::<u8>()) };
}
