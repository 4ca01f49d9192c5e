//! Stops the work that is about to fill a disk. Quotas would need root, so the free space is watched instead.

use std::{collections::HashMap, fs, path::PathBuf, sync::Arc};

use super::session::Stay;

/// For the owner's own programs, and the daemon's journal.
const RESERVE: u64 = 128 << 20;

/// Work that writes less between two looks is not what fills the disk, and may be cleaning it up.
const GREEDY: u64 = 4 << 20;

/// As of the last look.
#[derive(Default)]
pub(super) struct FreeSpace {
    free: HashMap<PathBuf, u64>,
    written: HashMap<*const Stay, u64>,
}

impl FreeSpace {
    pub fn look(&mut self, running: &[Arc<Stay>]) {
        let before = std::mem::take(self);
        for stay in running {
            let mut is_filling = false;
            for folder in stay.site.written_folders() {
                let free = *self.free.entry(folder.to_owned()).or_insert_with(|| {
                    rustix::fs::statvfs(folder)
                        .map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
                });
                let taken = before.free.get(folder).map_or(0, |then| then.saturating_sub(free));
                is_filling |= taken >= GREEDY && free < RESERVE + 2 * taken;
            }
            let written = stay.family().members().into_iter().filter_map(written_by).sum::<u64>();
            self.written.insert(Arc::as_ptr(stay), written);
            if is_filling && written >= before.written.get(&Arc::as_ptr(stay)).unwrap_or(&0) + GREEDY {
                stay.stop_for_disk();
            }
        }
    }
}

/// In bytes, with those of the children that it has had.
fn written_by(process: i32) -> Option<u64> {
    let counts = fs::read_to_string(format!("/proc/{process}/io")).ok()?;
    let count = |name: &str| counts.lines().find_map(|line| line.strip_prefix(name)?.parse().ok());
    count("wchar: ").max(count("write_bytes: "))
}
