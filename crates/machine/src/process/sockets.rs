//! Which process has which socket, from the tables in `/proc`. Every call here blocks.

use std::{
    collections::{HashMap, HashSet},
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
};

use super::Listener;

const LISTENING: &str = "0A";

struct Row {
    address: SocketAddr,
    peer_port: u16,
    is_listening: bool,
    inode: u64,
}

/// The TCP sockets of the network that a process is in.
fn table(process: i32) -> Vec<Row> {
    let row = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_, address, peer, state, _, _, _, _, _, inode, ..] = fields[..] else { return None };
        let (address, peer_port) = (parse_address(address)?, parse_address(peer)?.port());
        Some(Row { address, peer_port, is_listening: state == LISTENING, inode: inode.parse().ok()? })
    };
    let read = |name| fs::read_to_string(format!("/proc/{process}/net/{name}")).unwrap_or_default();
    ["tcp", "tcp6"].map(read).concat().lines().filter_map(row).collect()
}

/// The address is in hexadecimal words, each in the computer's own byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let word = |word: &[u8]| Some(u32::from_str_radix(str::from_utf8(word).ok()?, 16).ok()?.to_ne_bytes());
    let octets = address.as_bytes().chunks(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let address =
        <[u8; 4]>::try_from(&*octets).map(IpAddr::from).or(<[u8; 16]>::try_from(&*octets).map(IpAddr::from));
    Some(SocketAddr::new(address.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

/// The inodes of the sockets that these processes have open.
pub(crate) fn held_by(processes: &[i32]) -> HashSet<u64> {
    descriptors(processes).into_keys().collect()
}

/// By inode.
fn descriptors(processes: &[i32]) -> HashMap<u64, PathBuf> {
    let open =
        processes.iter().filter_map(|id| fs::read_dir(format!("/proc/{id}/fd")).ok()).flatten().flatten();
    open.filter_map(|descriptor| Some((Listener::inode_at(&descriptor.path())?, descriptor.path()))).collect()
}

pub(super) fn listening(processes: &[i32]) -> Vec<Listener> {
    let mut held = descriptors(processes);
    let rows = processes.first().filter(|_| !held.is_empty()).map(|&first| table(first)).unwrap_or_default();
    let listener = |Row { mut address, inode, .. }| {
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        Some(Listener { address, descriptor: held.remove(&inode)?, inode })
    };
    rows.into_iter().filter(|row| row.is_listening).filter_map(listener).collect()
}

/// The inodes of the sockets that are connected from one port to another, in the network that `process` is in.
pub(crate) fn connected(process: i32, from: u16, to: u16) -> Vec<u64> {
    table(process)
        .into_iter()
        .filter(|row| (row.address.port(), row.peer_port) == (from, to) && row.inode != 0)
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
