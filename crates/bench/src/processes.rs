//! What `/proc` says of processes.

use std::{fs, time::Duration};

use rustix::process::{Pid, Signal, kill_process};

/// The kernel reports times in hundredths of a second on every architecture that we run on.
const TICK: Duration = Duration::from_millis(10);

pub struct Process {
    pub id: u32,
    pub name: String,
    pub parent: u32,
    /// Its own, and that of the children that it has reaped.
    cpu: Duration,
}

/// Every living process.
pub fn all() -> Vec<Process> {
    let read = |id: u32| {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        let ticks: u32 = fields.get(11..15)?.iter().filter_map(|ticks| ticks.parse::<u32>().ok()).sum();
        (fields[0] != "Z").then_some(Process {
            id,
            name: name.into(),
            parent: fields[1].parse().ok()?,
            cpu: TICK * ticks,
        })
    };
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| read(entry.ok()?.file_name().to_str()?.parse().ok()?))
        .collect()
}

/// The `roots` and all their descendants.
pub fn trees(roots: &[u32]) -> Vec<Process> {
    let (mut found, mut rest): (Vec<_>, Vec<_>) =
        all().into_iter().partition(|process| roots.contains(&process.id));
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.id) {
        found.extend(rest.extract_if(.., |process| process.parent == parent));
        next += 1;
    }
    found
}

/// The CPU time that the trees have used, less this process's own.
pub fn cpu(roots: &[u32]) -> Duration {
    trees(roots).iter().filter(|process| process.id != std::process::id()).map(|process| process.cpu).sum()
}

/// A size from `/proc/ID/status`, such as `VmRSS`, in megabytes.
pub fn megabytes(id: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse::<f64>().ok());
    kibibytes.unwrap_or(f64::NAN) * 1024.0 / 1e6
}

pub fn descriptors(id: u32) -> usize {
    fs::read_dir(format!("/proc/{id}/fd")).map_or(0, Iterator::count)
}

pub fn kill(id: u32) {
    // It may have ended by itself just now.
    let _ = Pid::from_raw(id as i32).map(|pid| kill_process(pid, Signal::KILL));
}
