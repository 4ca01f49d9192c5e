//! Commits devices' reports, many to a statement, and wakes whoever waits for them.

use std::collections::HashMap;

use longarm_protocol::{DeviceId, Fields, JournalId, Report, Result, Status, TaskId, budget, refuse};
use serde_json::value::RawValue;
use sqlx::PgConnection;
use tokio::sync::{mpsc, oneshot};

use super::{Snapshot, Task};
use crate::{
    Gateway,
    db::{Json, column},
    writer::{self, Writer},
};

/// The device keeps the limit on output. This much over it is allowed for the note that marks the gap.
const OUTPUT_SLACK: usize = 4096;

/// Several times the most that a daemon asks a person to read.
const MAX_APPROVAL_WEIGHT: usize = 2 << 20;

/// Links' batches in one statement. Each can be megabytes.
const MAX_BATCHES: usize = 64;

struct Batch {
    device: DeviceId,
    journal: JournalId,
    reports: Vec<Report>,
    done: oneshot::Sender<Result<()>>,
}

pub struct Recorder(mpsc::UnboundedSender<Batch>);

impl Recorder {
    /// The queue is bounded by the links, which each wait for one batch before they send another.
    pub fn new() -> (Self, Reports) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), Reports(receiver))
    }

    /// Returns once the reports are committed. Those already stored, or not about `device`'s tasks, change nothing.
    pub async fn record(&self, device: DeviceId, journal: JournalId, reports: Vec<Report>) -> Result<()> {
        let (done, committed) = oneshot::channel();
        let _ = self.0.send(Batch { device, journal, reports, done });
        match committed.await {
            Ok(result) => result,
            Err(_) => refuse!(Unavailable, "The gateway is stopping."),
        }
    }
}

pub struct Reports(mpsc::UnboundedReceiver<Batch>);

impl Reports {
    pub async fn run(mut self, gateway: Gateway) {
        let (mut writer, mut batches) = (Writer::new(&gateway.db), Vec::new());
        while self.0.recv_many(&mut batches, MAX_BATCHES).await > 0 {
            let result = commit(&gateway, &mut writer, &batches).await;
            for batch in batches.drain(..) {
                let _ = batch.done.send(result.clone());
            }
        }
    }
}

/// Keeps a faulty device from storing what readers of the ledger do not expect, or failing a commit that it shares.
pub fn confine(gateway: &Gateway, report: &mut Report) {
    let max_output = (gateway.settings.limits.max_output_bytes + OUTPUT_SLACK) as i64;
    report.position = report.position.clamp(0, max_output);
    let room = Report::MAX_OUTPUT.min((max_output - report.position) as usize);
    report.output.truncate(report.output.floor_char_boundary(room));
    report.details.take_if(|details| serde_json::from_str::<Fields>(details.get()).is_err());
    report.approval.take_if(|approval| budget::weight_of_json(approval) > MAX_APPROVAL_WEIGHT);
    if let Some(error) = &mut report.error {
        error.message = budget::brief(&error.message, budget::RESULT);
    }
    if !report.status.is_final() {
        report.status = Status::Running;
    }
}

/// Where one task stands after its reports in this commit.
struct Step<'a> {
    device: DeviceId,
    journal: JournalId,
    last: &'a Report,
    details: Option<&'a RawValue>,
    /// Its output from the very start, if these reports hold it all.
    whole_output: Option<String>,
}

async fn commit(gateway: &Gateway, writer: &mut Writer, batches: &[Batch]) -> Result<()> {
    let mut steps: HashMap<(DeviceId, TaskId), Step> = HashMap::new();
    let mut events = Vec::new();
    for Batch { device, journal, reports, .. } in batches {
        for report in reports {
            let first = || Step {
                device: *device,
                journal: *journal,
                last: report,
                details: None,
                whole_output: Some(String::new()),
            };
            let step = steps.entry((*device, report.task_id)).or_insert_with(first);
            if report.seq >= step.last.seq {
                step.last = report;
                step.details = report.details.as_deref().or(step.details);
                let whole = step.whole_output.take().filter(|whole| {
                    whole.len() as i64 == report.position && whole.len() < Report::MAX_OUTPUT
                });
                step.whole_output = whole.map(|whole| whole + &report.output);
            }
            if !report.output.is_empty() || !report.notes.is_empty() {
                events.push((*device, report));
            }
        }
    }
    let mut connection = writer.connection().await?;
    let tasks =
        writer::bounded(store(gateway, &mut connection, &steps.values().collect::<Vec<_>>(), &events))
            .await?;
    writer.keep(connection);
    super::announce(
        gateway,
        tasks.into_iter().map(|task| {
            let output = steps.remove(&(task.device_id, task.id)).and_then(|step| step.whole_output);
            Snapshot { output: output.filter(|output| output.len() as i64 == task.output_length), task }
        }),
    );
    // These were stored before, perhaps by a commit whose acknowledgement was lost and which woke nobody.
    steps.into_keys().for_each(|(_, task)| gateway.watchers.wake(task));
    Ok(())
}

/// An `interrupted` report counts whatever its number: a device that lost power may have lost its last reports.
async fn store(
    gateway: &Gateway,
    db: &mut PgConnection,
    steps: &[&Step<'_>],
    events: &[(DeviceId, &Report)],
) -> sqlx::Result<Vec<Task>> {
    sqlx::query_as(concat!(
        "WITH advanced AS (
             UPDATE tasks t SET status = s.status, last_seq = s.seq, output_length = greatest(t.output_length, s.output_length),
                 details = coalesce(s.details, t.details), approval = s.approval, error = s.error, watched = s.watched,
                 updated_at = now(), finished_at = CASE WHEN s.status <> 'running' THEN now() END
             FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
                 AS s(id, device_id, journal_id, mark, seq, status, output_length, details, approval, error, watched)
             WHERE t.id = s.id AND t.device_id = s.device_id AND t.sent_to = s.journal_id AND t.status IN ('queued', 'running')
               AND (s.seq > t.last_seq OR s.status = 'interrupted')
             RETURNING ",
        task_columns!(),
        "), events AS (
             INSERT INTO task_events (task_id, position, seq, output, notes)
             SELECT task_id, position, seq, output, notes FROM unnest($12, $13, $14, $15, $16, $17) AS e(task_id, device_id, position, seq, output, notes)
             WHERE (e.task_id, e.device_id) IN (SELECT id, device_id FROM advanced)
             ON CONFLICT DO NOTHING
         ), marks AS (
             UPDATE devices d SET journal_mark = m.mark
             FROM (SELECT device_id, journal_id, max(mark) AS mark FROM unnest($2, $3, $4) AS s(device_id, journal_id, mark) GROUP BY 1, 2) m
             WHERE d.id = m.device_id AND d.journal_id = m.journal_id AND d.journal_mark < m.mark
         )
         SELECT * FROM advanced"
    ))
    .bind(column(steps, |step| step.last.task_id))
    .bind(column(steps, |step| step.device))
    .bind(column(steps, |step| step.journal))
    .bind(column(steps, |step| step.last.mark))
    .bind(column(steps, |step| step.last.seq))
    .bind(column(steps, |step| step.last.status))
    .bind(column(steps, |step| step.last.end()))
    .bind(column(steps, |step| step.details.map(RawValue::get)))
    .bind(column(steps, |step| step.last.approval.as_ref().map(Json)))
    .bind(column(steps, |step| step.last.error.as_ref().map(Json)))
    .bind(column(steps, |step| gateway.watchers.is_watched(step.last.task_id)))
    .bind(column(events, |(_, report)| report.task_id))
    .bind(column(events, |(device, _)| *device))
    .bind(column(events, |(_, report)| report.end()))
    .bind(column(events, |(_, report)| report.seq))
    .bind(column(events, |(_, report)| report.output.as_bytes()))
    .bind(column(events, |(_, report)| (!report.notes.is_empty()).then_some(Json(&report.notes))))
    .fetch_all(db)
    .await
}
