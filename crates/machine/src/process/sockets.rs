//! Which process has which socket, from the tables in `/proc`. Every call here blocks.

use std::{collections::HashSet, fs, path::PathBuf};

const LISTENING: &str = "0A";

struct Row {
    port: u16,
    peer_port: u16,
    is_listening: bool,
    inode: u64,
}

/// The TCP sockets of the network that a process is in.
fn table(process: i32) -> Vec<Row> {
    let port = |address: &str| u16::from_str_radix(address.rsplit(':').next()?, 16).ok();
    let row = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_, address, peer, state, _, _, _, _, _, inode, ..] = fields[..] else { return None };
        let is_listening = state == LISTENING;
        Some(Row { port: port(address)?, peer_port: port(peer)?, is_listening, inode: inode.parse().ok()? })
    };
    let read = |name| fs::read_to_string(format!("/proc/{process}/net/{name}")).unwrap_or_default();
    ["tcp", "tcp6"].map(read).concat().lines().filter_map(row).collect()
}

/// The inodes of the sockets that these processes have open.
pub(crate) fn held_by(processes: &[i32]) -> HashSet<u64> {
    let open =
        processes.iter().filter_map(|id| fs::read_dir(format!("/proc/{id}/fd")).ok()).flatten().flatten();
    let inode = |target: PathBuf| target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok();
    open.filter_map(|descriptor| inode(descriptor.path().read_link().ok()?)).collect()
}

pub(super) fn listening(processes: &[i32]) -> Vec<u16> {
    let held = held_by(processes);
    let rows = processes.first().filter(|_| !held.is_empty()).map(|&first| table(first)).unwrap_or_default();
    let ports =
        rows.into_iter().filter(|row| row.is_listening && held.contains(&row.inode)).map(|row| row.port);
    Vec::from_iter(std::collections::BTreeSet::from_iter(ports))
}

/// The inodes of the sockets that are connected from one port to another, in the network that `process` is in.
pub(crate) fn connected(process: i32, from: u16, to: u16) -> Vec<u64> {
    table(process)
        .into_iter()
        .filter(|row| (row.port, row.peer_port) == (from, to) && row.inode != 0)
        .map(|row| row.inode)
        .collect()
}

/// The paths to which Unix sockets are bound in the network that `process` is in, as their programs spelt them.
pub(crate) fn bound_paths(process: i32) -> Vec<PathBuf> {
    let table = fs::read(format!("/proc/{process}/net/unix")).unwrap_or_default();
    let path = |line: &str| {
        let path = (0..7).try_fold(line, |rest, _| Some(rest.trim_start().split_once(' ')?.1))?;
        (!path.starts_with('@')).then(|| PathBuf::from(path))
    };
    String::from_utf8_lossy(&table).lines().skip(1).filter_map(path).collect()
}
