//! Commits devices' reports, many to a statement, and wakes whoever waits for them.

use std::collections::HashMap;

use longarm_protocol::{Code, DeviceId, JournalId, Report, Result, Status, TaskId};
use longarm_store::{
    Json, column,
    writer::{self, Writer},
};
use serde_json::value::RawValue;
use sqlx::PgConnection;

use super::{Snapshot, Task, Tasks};
use crate::drops::FrameDrop;

/// Links' batches in one statement. Each can be megabytes.
pub const MAX_BATCHES: usize = 64;

pub struct Batch {
    device: DeviceId,
    journal: JournalId,
    reports: Vec<Report>,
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

impl Tasks {
    /// Returns once the reports are committed. Those already stored, or not about `device`'s tasks, change nothing.
    pub(crate) async fn record(
        &self,
        device: DeviceId,
        journal: JournalId,
        reports: Vec<Report>,
    ) -> Result<()> {
        self.reports.submit(Batch { device, journal, reports }).await
    }

    /// The worker that commits the queued reports.
    pub(crate) async fn write_reports(&self) {
        let mut writer = self.reports.writer().await;
        loop {
            let (batches, links): (Vec<_>, Vec<_>) = writer.next_batch().await.into_iter().unzip();
            let together = self.commit(&mut writer, &batches).await;
            for (batch, link) in batches.into_iter().zip(links) {
                let _ = link.send(match &together {
                    Err(error) if error.code == Code::Internal => {
                        Box::pin(self.commit_singly(&mut writer, batch)).await
                    }
                    outcome => outcome.clone(),
                });
            }
        }
    }

    /// Finds the report that the database refuses. Its device would send it again for ever, so it is stored without
    /// what it says.
    async fn commit_singly(&self, writer: &mut Writer<'_, Batch, ()>, batch: Batch) -> Result<()> {
        for report in batch.reports {
            let bare = without_result(&report);
            let alone =
                |report| [Batch { device: batch.device, journal: batch.journal, reports: vec![report] }];
            match self.commit(writer, &alone(report)).await {
                Err(error) if error.code == Code::Internal => {
                    self.drops.frames.count(FrameDrop::UnstorableReport);
                    self.commit(writer, &alone(bare)).await?;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn commit(&self, writer: &mut Writer<'_, Batch, ()>, batches: &[Batch]) -> Result<()> {
        let mut steps: HashMap<(DeviceId, TaskId), Step> = HashMap::new();
        let mut events = Vec::new();
        for &Batch { device, journal, ref reports } in batches {
            for report in reports {
                let first = || Step {
                    device,
                    journal,
                    last: report,
                    details: None,
                    whole_output: Some(String::new()),
                };
                steps.entry((device, report.task_id)).or_insert_with(first).advance(report);
                if !report.output.is_empty() || !report.notes.is_empty() {
                    events.push((device, report));
                }
            }
        }
        let mut connection = writer.connection().await?;
        let tasks =
            writer::bounded(self.advance(&mut connection, &Vec::from_iter(steps.values()), &events)).await?;
        writer.keep(connection);
        self.announce(tasks.into_iter().map(|task| {
            let output = steps.remove(&(task.device_id, task.id)).and_then(|step| step.whole_output);
            Snapshot { output: output.filter(|output| output.len() as i64 == task.output_length), task }
        }));
        // These were stored before, perhaps by a commit whose acknowledgement was lost and which woke nobody.
        steps.into_keys().for_each(|(_, task)| self.watchers.wake(task));
        Ok(())
    }

    /// An `interrupted` report counts whatever its number: a device that lost power may have lost its last reports.
    async fn advance(
        &self,
        db: &mut PgConnection,
        steps: &[&Step<'_>],
        events: &[(DeviceId, &Report)],
    ) -> sqlx::Result<Vec<Task>> {
        query_tasks!(
            "WITH advanced AS (
                 UPDATE tasks t SET status = s.status, last_seq = s.seq, output_length = greatest(t.output_length, s.output_length),
                     details = coalesce(s.details, t.details), approval = s.approval, error = s.error, watched = s.watched,
                     updated_at = now(), finished_at = CASE WHEN s.status <> 'running' THEN now() END
                 FROM unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::bigint[], $5::integer[], $6::text[], $7::bigint[],
                             $8::text[], $9::text[], $10::text[], $11::boolean[])
                     AS s(id, device_id, journal_id, mark, seq, status, output_length, details, approval, error, watched)
                 WHERE t.id = s.id AND t.device_id = s.device_id AND t.sent_to = s.journal_id AND t.status IN ('queued', 'running')
                   AND (s.seq > t.last_seq OR s.status = 'interrupted')
                 RETURNING",
            "), events AS (
                 INSERT INTO task_events (task_id, position, seq, output, notes)
                 SELECT task_id, position, seq, output, notes
                 FROM unnest($12::uuid[], $13::uuid[], $14::bigint[], $15::integer[], $16::bytea[], $17::text[])
                     AS e(task_id, device_id, position, seq, output, notes)
                 WHERE (e.task_id, e.device_id) IN (SELECT id, device_id FROM advanced)
                 ON CONFLICT DO NOTHING
             ), marks AS (
                 UPDATE devices d SET journal_mark = m.mark
                 FROM (SELECT device_id, journal_id, max(mark) AS mark FROM unnest($2, $3, $4) AS s(device_id, journal_id, mark) GROUP BY 1, 2) m
                 WHERE d.id = m.device_id AND d.journal_id = m.journal_id AND d.journal_mark < m.mark
             )
             SELECT * FROM advanced",
            column(steps, |step| step.last.task_id) as _,
            column(steps, |step| step.device) as _,
            column(steps, |step| step.journal) as _,
            column(steps, |step| step.last.mark) as _,
            column(steps, |step| step.last.seq) as _,
            column(steps, |step| step.last.status) as _,
            column(steps, |step| step.last.end()) as _,
            column(steps, |step| step.details.map(RawValue::get)) as _,
            column(steps, |step| step.last.approval.as_ref().map(Json)) as _,
            column(steps, |step| step.last.error.as_ref().map(Json)) as _,
            column(steps, |step| self.watchers.is_watched(step.last.task_id)) as _,
            column(events, |(_, report)| report.task_id) as _,
            column(events, |(device, _)| *device) as _,
            column(events, |(_, report)| report.end()) as _,
            column(events, |(_, report)| report.seq) as _,
            column(events, |(_, report)| report.output.as_bytes()) as _,
            column(events, |(_, report)| (!report.notes.is_empty()).then_some(Json(&report.notes))) as _,
        )
        .fetch_all(db)
        .await
    }
}

impl<'a> Step<'a> {
    fn advance(&mut self, report: &'a Report) {
        if report.seq >= self.last.seq {
            self.last = report;
            self.details = report.details.as_deref().or(self.details);
            let whole = (self.whole_output.take())
                .filter(|whole| whole.len() as i64 == report.position && whole.len() < Report::MAX_OUTPUT);
            self.whole_output = whole.map(|whole| whole + &report.output);
        }
    }
}

/// The output stays, since it is stored as bytes, and later reports count from its end.
fn without_result(report: &Report) -> Report {
    let status = if report.status == Status::Completed { Status::Failed } else { report.status };
    let error = Code::Internal.because(
        "The task has ended, but the gateway could not store its result. Check what changed before calling again.",
    );
    Report {
        position: report.position,
        output: report.output.clone(),
        error: status.is_final().then_some(error),
        ..Report::new(report.task_id, report.seq, report.mark, status)
    }
}
