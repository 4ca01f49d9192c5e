//! Finds the processes below a process.

use rustix::process::Pid;

/// Parents come before their children.
pub(super) fn of(root: Pid) -> Vec<Pid> {
    let mut children_of = family();
    let mut found = children_of(root);
    let mut visited = 0;
    while let Some(&parent) = found.get(visited) {
        found.extend(children_of(parent));
        visited += 1;
    }
    found
}

#[cfg(target_os = "linux")]
fn family() -> impl FnMut(Pid) -> Vec<Pid> {
    use std::{collections::HashMap, fs};

    fn with_parent(entry: fs::DirEntry) -> Option<(Pid, Pid)> {
        let process = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        // "pid (name) state parent …", where the name can hold any bytes.
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        Some((process, Pid::from_raw(after_name.split_whitespace().nth(1)?.parse().ok()?)?))
    }

    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    for (process, parent) in fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent) {
        children.entry(parent).or_default().push(process);
    }
    move |parent| children.remove(&parent).unwrap_or_default()
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "libproc has no safe interface")]
fn family() -> impl FnMut(Pid) -> Vec<Pid> {
    |parent: Pid| {
        let mut children = [0; 4096];
        let bytes = size_of_val(&children) as libc::c_int;
        // SAFETY: the buffer is valid for the size given.
        unsafe { libc::proc_listchildpids(parent.as_raw_pid(), children.as_mut_ptr().cast(), bytes) };
        children.into_iter().map_while(Pid::from_raw).collect()
    }
}
