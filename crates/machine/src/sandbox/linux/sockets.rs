//! Finds the Unix sockets through which a sandbox could reach a server of the owner's. Read-only mounts do not stop that.

use std::{
    os::unix::{fs::FileTypeExt, net::UnixDatagram},
    path::{Path, PathBuf},
};

use super::{disk, view::View};
use crate::{process::sockets::bound_paths, protected::end_of};

/// `in_area` are those that lie in the folder that it writes. `launcher` is a process in its network.
pub(super) fn of_others(view: &View, in_area: &[PathBuf], launcher: i32) -> Vec<PathBuf> {
    let outside = bound_paths(std::process::id() as i32);
    let inside = if in_area.is_empty() { Vec::new() } else { bound_paths(launcher) };
    // A program may have bound it by a relative path.
    let has = |bound: &[PathBuf], socket: &Path| {
        bound
            .iter()
            .any(|path| path == socket || path.is_relative() && path.file_name() == socket.file_name())
    };
    let of_others = in_area.iter().filter(|socket| has(&outside, socket) || !has(&inside, socket)).cloned();
    let elsewhere = outside.iter().filter(|path| path.is_absolute()).map(|path| end_of(path));
    of_others.chain(elsewhere).filter(|socket| view.shows(socket) && has_server(socket)).collect()
}

/// A file whose server has ended can never get another, and the sandbox may want to delete it.
fn has_server(socket: &Path) -> bool {
    let Ok(handle) = disk::locate(socket).map(std::fs::File::from) else { return false };
    // No server notices this: it is the wrong kind of connection for most, and sends nothing to the rest.
    let connected = || UnixDatagram::unbound()?.connect(disk::path_to(&handle));
    handle.metadata().is_ok_and(|found| found.file_type().is_socket())
        && !connected().is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused)
}
