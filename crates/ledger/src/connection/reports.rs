//! One link's reports, on their way from the socket to the database.
//!
//! A report that names artifacts is held until those are stored, so a result never lacks one. Its task's later
//! reports wait behind it. Other tasks' do not, and the socket is still read, since the artifacts come through it.

use std::collections::VecDeque;

use longarm_protocol::{
    Artifact, ArtifactContent, ArtifactId, Code, Report, Result, Status, TaskId, frames::FromGateway,
    wire::MAX_FRAME,
};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::Notify;
use uuid::Uuid;

use crate::{
    artifacts,
    drops::{FrameDrop, LinkEnd},
    ledger::Ledger,
    links::Link,
};

/// With this many bytes of reports waiting for the database, the socket is not read.
const MAX_READY_BYTES: usize = 2 << 20;

/// Several times what a daemon leaves unacknowledged.
const MAX_HELD: usize = 1024;
const MAX_HELD_BYTES: usize = 4 * MAX_FRAME;

#[derive(Default)]
pub struct Reports {
    queues: Mutex<Queues>,
    became_ready: Notify,
    became_held: Notify,
    taken: Notify,
}

#[derive(Default)]
struct Queues {
    ready: Vec<Report>,
    ready_bytes: usize,
    held: VecDeque<Held>,
}

struct Held {
    report: Report,
    inline: Vec<ArtifactContent>,
    size: usize,
}

/// What can still be told of a report that cannot be read as a whole.
#[derive(Deserialize)]
struct Damaged {
    report: Numbers,
}

#[derive(Deserialize)]
struct Numbers {
    task_id: TaskId,
    seq: i32,
    mark: i64,
}

impl Reports {
    pub fn add(&self, ledger: &Ledger, mut report: Report, size: usize) -> Result<(), LinkEnd> {
        let inline = ledger.tasks.confine(&mut report);
        let queues = &mut *self.queues.lock();
        let is_behind = queues.held.iter().any(|held| held.report.task_id == report.task_id);
        if report.artifacts.is_empty() && inline.is_empty() && !is_behind {
            self.make_ready(queues, report, size);
            return Ok(());
        }
        if queues.held.len() >= MAX_HELD
            || queues.held.iter().map(|held| held.size).sum::<usize>() > MAX_HELD_BYTES
        {
            return Err(LinkEnd::Flooded);
        }
        queues.held.push_back(Held { report, inline, size });
        self.became_held.notify_one();
        Ok(())
    }

    /// A frame that we do not know is passed over. A report is not: its task would never end.
    pub fn add_unreadable(&self, ledger: &Ledger, link: &Link, line: &[u8]) -> Result<(), LinkEnd> {
        let Ok(Damaged { report: Numbers { task_id, seq, mark } }) =
            serde_json::from_str(&String::from_utf8_lossy(line))
        else {
            ledger.drops.frames.count(FrameDrop::Unknown);
            return Ok(());
        };
        ledger.drops.frames.count(FrameDrop::UnreadableReport);
        link.send(&FromGateway::Cancel(task_id));
        let error = Code::Internal.because(
            "The gateway could not read the computer's report, so how this task ended is unknown. It will not be run again.",
        );
        self.add(
            ledger,
            Report { error: Some(error), ..Report::new(task_id, seq, mark, Status::Interrupted) },
            0,
        )
    }

    pub async fn has_room(&self) {
        while self.queues.lock().ready_bytes > MAX_READY_BYTES {
            self.taken.notified().await;
        }
    }

    /// Commits one batch at a time. It returns if one fails, which must end the link, so that a task's stored
    /// reports never have a gap.
    pub async fn record(&self, ledger: &Ledger, link: &Link) -> Result<()> {
        loop {
            self.became_ready.notified().await;
            let batch = {
                let queues = &mut *self.queues.lock();
                queues.ready_bytes = 0;
                std::mem::take(&mut queues.ready)
            };
            self.taken.notify_one();
            if batch.is_empty() {
                continue;
            }
            for report in &batch {
                ledger.apply_facts(link.device_id, Some(report.task_id), &report.facts).await?;
            }
            let acknowledged = batch.iter().map(|report| (report.task_id, report.seq)).collect();
            let finished: Vec<_> =
                batch.iter().filter(|report| report.status.is_final()).map(|report| report.task_id).collect();
            ledger.tasks.record(link.device_id, link.journal_id, batch).await?;
            finished.into_iter().for_each(|task| link.forget_finished(task));
            link.send(&FromGateway::Ack(acknowledged));
        }
    }

    /// Frees the held reports in their order. Returns only if the database fails.
    pub async fn fetch_artifacts(&self, ledger: &Ledger, link: &Link) -> Result<()> {
        loop {
            self.became_held.notified().await;
            while let Some((task, named, inline)) = self.take_first_artifacts() {
                Box::pin(store_artifacts(ledger, link, task, named, inline)).await?;
                let queues = &mut *self.queues.lock();
                if let Some(Held { report, size, .. }) = queues.held.pop_front() {
                    self.make_ready(queues, report, size);
                }
            }
        }
    }

    /// The report itself stays in its place.
    fn take_first_artifacts(&self) -> Option<(TaskId, Vec<Artifact>, Vec<ArtifactContent>)> {
        let queues = &mut *self.queues.lock();
        let Held { report, inline, .. } = queues.held.front_mut()?;
        Some((report.task_id, std::mem::take(&mut report.artifacts), std::mem::take(inline)))
    }

    fn make_ready(&self, queues: &mut Queues, report: Report, size: usize) {
        queues.ready.push(report);
        queues.ready_bytes += size;
        self.became_ready.notify_one();
    }
}

async fn store_artifacts(
    ledger: &Ledger,
    link: &Link,
    task: TaskId,
    named: Vec<Artifact>,
    inline: Vec<ArtifactContent>,
) -> Result<()> {
    let is_wanted = |id, size| artifacts::is_wanted(&ledger.db, link.device_id, task, id, size);
    let store =
        async |id, content: ArtifactContent| match artifacts::store(&ledger.db, task, id, &content).await {
            Err(error) if error.code == Code::Internal => {
                ledger.drops.frames.count(FrameDrop::Artifact);
                Ok(())
            }
            stored => stored,
        };
    for (place, content) in inline.into_iter().take(Artifact::MAX_COUNT).enumerate() {
        // The same each time that the report is sent.
        let id = ArtifactId(Uuid::new_v5(&task.0, &place.to_be_bytes()));
        if is_wanted(id, content.bytes.len() as u64).await? {
            store(id, content).await?;
        }
    }
    for artifact in named.into_iter().take(Artifact::MAX_COUNT) {
        if !is_wanted(artifact.id, artifact.size).await? {
            continue;
        }
        match link.fetch(&artifact).await {
            Ok(bytes) => store(artifact.id, ArtifactContent { mime_type: artifact.mime_type, bytes }).await?,
            // The next link brings the report again.
            Err(error) if error.code == Code::RateLimited => return Err(error),
            Err(_) => ledger.drops.frames.count(FrameDrop::Artifact),
        }
    }
    Ok(())
}
