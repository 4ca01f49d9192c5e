//! The device's durable memory: which tasks it has started, the reports that the gateway has yet to commit, and
//! the tools' own records. One thread owns the SQLite file and commits whatever has queued up, as a group.

mod migrations;
mod records;
mod store;
#[cfg(test)]
mod tests;
mod uplink;

use std::{
    path::Path,
    sync::{Arc, mpsc},
    time::Duration,
};

use anyhow::anyhow;
use longarm_protocol::{
    ArtifactId, DeviceId, Report, Result, TaskId,
    frames::{JournalState, Millis},
    wire::Outbox,
};
pub use records::Change;
use store::Store;
use tokio::sync::oneshot;
use uplink::Uplink;

use crate::artifacts::Artifacts;

const MAX_GROUP: usize = 1024;

pub struct Journal(mpsc::Sender<Command>);

enum Command {
    Claim {
        id: TaskId,
        keep_until: Millis,
        mark: oneshot::Sender<Option<i64>>,
    },
    Append(store::Entry),
    Acknowledge(Vec<(TaskId, i32)>),
    Prune(Millis),
    Write(Vec<Change>, oneshot::Sender<()>),
    /// Runs once everything before it is committed.
    Then(Work),
}

type Work = Box<dyn FnOnce(&Store, &mut Uplink) + Send>;

impl Journal {
    /// Opens the journal. Tasks that were running when it was last closed are reported as interrupted.
    ///
    /// After a new pairing its tasks are forgotten, and so are the collections `of_one_pairing`.
    pub fn open(path: &Path, device: DeviceId, of_one_pairing: &[&str]) -> anyhow::Result<Self> {
        let open = || {
            let store = Store::open(path, device, of_one_pairing)?;
            anyhow::Ok((Uplink::recover(&store)?, store))
        };
        let (uplink, store) = open().map_err(|error| {
            anyhow!(
                "cannot open the journal {}: {error:#}; only if it is damaged, delete it, which reruns nothing but loses this computer's peers",
                path.display()
            )
        })?;
        let (commands, queue) = mpsc::channel();
        std::thread::Builder::new().name("journal".into()).spawn(move || serve(&store, uplink, &queue))?;
        Ok(Self(commands))
    }

    /// Writes the id down, durably, and gives the task's number. `None` if it was claimed before: it must not start.
    ///
    /// The claim takes its place in line when this is called, not when it is awaited.
    pub fn claim(&self, id: TaskId, keep_until: Millis) -> impl Future<Output = Option<i64>> + use<> {
        let (mark, claimed) = oneshot::channel();
        self.send(Command::Claim { id, keep_until, mark });
        answer(claimed)
    }

    pub async fn has_claimed(&self, id: TaskId) -> bool {
        self.then(move |store, _| until_it_works(|| store.has_claimed(id))).await
    }

    /// Stores a report, and sends it on until the gateway acknowledges it. Its `artifacts` are kept as long.
    pub fn append(&self, report: Report, artifacts: Artifacts) {
        self.send(Command::Append(store::Entry::of(report, artifacts)));
    }

    pub async fn artifact(&self, id: ArtifactId) -> Result<Option<Vec<u8>>> {
        self.then(move |store, _| store.artifact(id)).await.map_err(records::unreadable)
    }

    pub fn acknowledge(&self, reports: Vec<(TaskId, i32)>) {
        self.send(Command::Acknowledge(reports));
    }

    /// Forgets settled tasks that could no longer start even if they were delivered again.
    pub fn prune(&self, gateway_time: Millis) {
        self.send(Command::Prune(gateway_time));
    }

    /// Waits until all that was appended is stored, which is how a flood of output is held back.
    pub async fn caught_up(&self) {
        self.then(|_, _| ()).await;
    }

    /// Stops sending reports, and describes the journal for a new link's hello.
    pub async fn detach(&self) -> JournalState {
        self.then(|store, uplink| uplink.detach(store)).await
    }

    /// Sends every unacknowledged report, and each later one, to `outbox`.
    pub fn attach(&self, outbox: Arc<Outbox>, has_streams: bool) {
        self.send(Command::Then(Box::new(move |_, uplink| uplink.attach(outbox, has_streams))));
    }

    pub async fn all_acknowledged(&self) {
        while !self.then(|_, uplink| uplink.is_idle()).await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    async fn then<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store, &mut Uplink) -> T + Send + 'static,
    ) -> T {
        let (sender, receiver) = oneshot::channel();
        self.send(Command::Then(Box::new(|store, uplink| drop(sender.send(work(store, uplink))))));
        answer(receiver).await
    }

    fn send(&self, command: Command) {
        self.0.send(command).expect("the journal's thread runs until its queue is dropped");
    }
}

async fn answer<T>(receiver: oneshot::Receiver<T>) -> T {
    receiver.await.expect("the journal's thread answers each command")
}

fn serve(store: &Store, mut uplink: Uplink, queue: &mpsc::Receiver<Command>) {
    while let Ok(first) = queue.recv() {
        let group: Vec<Command> = std::iter::once(first).chain(queue.try_iter().take(MAX_GROUP)).collect();
        let mut marks = until_it_works(|| commit(store, &uplink, &group)).into_iter();
        for command in group {
            match command {
                Command::Claim { id, mark: claimant, .. } => {
                    let mark = marks.next().flatten();
                    match mark {
                        Some(mark) => uplink.open(id, mark),
                        None => uplink.claimed_again(id),
                    }
                    let _ = claimant.send(mark);
                }
                Command::Append(entry) => uplink.stored(&entry),
                Command::Acknowledge(reports) => {
                    reports.into_iter().for_each(|(id, seq)| uplink.acknowledged(id, seq))
                }
                Command::Prune(_) => {}
                Command::Write(_, writer) => drop(writer.send(())),
                Command::Then(work) => work(store, &mut uplink),
            }
        }
        until_it_works(|| uplink.send_ready(store));
    }
}

/// Commits the group, and returns the outcome of each of its claims.
///
/// Reports alone are not synced: they survive a killed process, and a power cut makes their task `interrupted`.
fn commit(store: &Store, uplink: &Uplink, group: &[Command]) -> rusqlite::Result<Vec<Option<i64>>> {
    let sync = group.iter().any(|command| matches!(command, Command::Claim { .. } | Command::Write(..)));
    store.transaction(sync, || {
        let mut marks = Vec::new();
        for command in group {
            match command {
                Command::Claim { id, keep_until, .. } => marks.push(store.claim(*id, *keep_until)?),
                Command::Append(entry) => store.append(entry)?,
                Command::Acknowledge(reports) => {
                    for (mark, seq, is_last) in reports.iter().filter_map(|&(id, seq)| uplink.locate(id, seq))
                    {
                        store.acknowledge(mark, seq, is_last)?;
                    }
                }
                Command::Prune(time) => store.prune(*time, uplink.acknowledged_mark())?,
                Command::Write(changes, _) => records::write(store, changes)?,
                Command::Then(_) => {}
            }
        }
        Ok(marks)
    })
}

/// With a full disk nothing can start and nothing is lost: everything waits until there is room.
fn until_it_works<T>(mut attempt: impl FnMut() -> rusqlite::Result<T>) -> T {
    let mut warned = false;
    loop {
        match attempt() {
            Ok(done) => return done,
            Err(error) if !std::mem::replace(&mut warned, true) => {
                tracing::error!(%error, "cannot write the journal; work waits until this is mended");
            }
            Err(_) => std::thread::sleep(Duration::from_millis(250)),
        }
    }
}
