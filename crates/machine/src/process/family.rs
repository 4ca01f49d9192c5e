//! The processes of one tree, for those who only look at them.

use std::{
    collections::BTreeSet,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicI32, Ordering},
    },
};

/// It has no members until its launch is started, nor once that has ended.
#[derive(Clone, Default)]
pub struct Family(Arc<AtomicI32>);

/// A socket on which a member listens.
#[derive(Clone)]
pub struct Listener {
    /// Where it is reached, in its own network.
    pub address: SocketAddr,
    pub(super) descriptor: PathBuf,
    pub(super) inode: u64,
}

impl Listener {
    /// Once it is not, another program may have its port.
    pub fn is_open(&self) -> bool {
        Self::inode_at(&self.descriptor) == Some(self.inode)
    }

    pub(super) fn inode_at(descriptor: &Path) -> Option<u64> {
        descriptor.read_link().ok()?.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    }
}

impl Family {
    pub(super) fn set_keeper(&self, id: i32) {
        self.0.store(id, Ordering::Relaxed);
    }

    /// The TCP ports on which it listens. This blocks briefly.
    pub fn ports(&self) -> Vec<u16> {
        Vec::from_iter(BTreeSet::from_iter(self.listeners().iter().map(|listener| listener.address.port())))
    }

    /// Only Linux tells. This blocks briefly.
    pub fn listeners(&self) -> Vec<Listener> {
        #[cfg(target_os = "linux")]
        return super::sockets::listening(&self.members());
        #[cfg(not(target_os = "linux"))]
        Vec::new()
    }

    /// This costs what the tree has, not what the computer has, and can miss a process that is just starting.
    #[cfg(target_os = "linux")]
    pub(crate) fn members(&self) -> Vec<i32> {
        let children_of = |parent: i32| {
            let threads = std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
            let lists =
                threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
            lists
                .collect::<String>()
                .split_whitespace()
                .filter_map(|id| id.parse().ok())
                .collect::<Vec<i32>>()
        };
        let (mut found, mut visited) = (children_of(self.0.load(Ordering::Relaxed)), 0);
        while let Some(&parent) = found.get(visited) {
            found.extend(children_of(parent));
            visited += 1;
        }
        found
    }
}
