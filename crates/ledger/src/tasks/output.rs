//! Reads stored output: by byte position, or as the events that it came in.

use std::ops::Range;

use longarm_protocol::{Note, Report, Result, budget};
use longarm_store::Json;

use super::{Task, Tasks};

/// Counted for each event beside its bytes, so that a budget also bounds how many are read.
const EVENT_COST: i64 = 16;

/// An event's place among its task's.
#[derive(Clone, Copy)]
pub struct Place {
    pub position: i64,
    pub seq: i32,
}

impl Place {
    pub const START: Self = Self { position: -1, seq: 0 };
    pub const END: Self = Self { position: i64::MAX, seq: 0 };
}

/// The output and the notes of one report.
pub struct Event {
    position: i64,
    seq: i32,
    pub output: Vec<u8>,
    pub notes: Option<Json<Vec<Note>>>,
    pub size: i64,
    /// The search found others before it.
    pub has_earlier: bool,
}

impl Event {
    /// How many bytes of output came before it.
    pub fn start(&self) -> i64 {
        self.position - self.output.len() as i64
    }

    pub fn place(&self) -> Place {
        Place { position: self.position, seq: self.seq }
    }
}

impl Tasks {
    /// Output from `start` that weighs at most `weight`, and the position after it.
    pub async fn page(&self, task: &Task, start: i64, weight: usize) -> Result<(String, i64)> {
        // A byte weighs at least 2.
        let (start, mut text) = self.read(task, start..start + (weight / 2) as i64).await?;
        text.truncate(budget::head(&text, weight).len());
        let end = start + text.len() as i64;
        Ok((text, end))
    }

    /// The end of the output, weighing at most `weight`.
    pub async fn tail(&self, task: &Task, weight: usize) -> Result<String> {
        let (_, text) = self.read(task, task.output_length - (weight / 2) as i64..task.output_length).await?;
        Ok(budget::tail(&text, weight).to_owned())
    }

    /// The last events between `start` and `end` that fit in `budget` bytes, and at least one.
    pub async fn events(&self, task: &Task, start: Place, end: Place, budget: i64) -> Result<Vec<Event>> {
        let read = sqlx::query_as!(
            Event,
            r#"SELECT position, seq, output, notes, size AS "size!", has_earlier AS "has_earlier!" FROM (
                   SELECT *, sum(size) OVER backwards - size AS later, lead(seq) OVER backwards IS NOT NULL AS has_earlier
                   FROM (SELECT position, seq, output, notes, $7::bigint + octet_length(output) + coalesce(octet_length(notes), 0) AS size
                         FROM task_events WHERE task_id = $1 AND (position, seq) > ($2, $3) AND (position, seq) < ($4, $5)
                         ORDER BY position DESC, seq DESC LIMIT $6::bigint / $7 + 2) latest
                   WINDOW backwards AS (ORDER BY position DESC, seq DESC ROWS UNBOUNDED PRECEDING)
               ) sized WHERE later < $6 ORDER BY position, seq"#,
            task.id.0,
            start.position,
            start.seq,
            end.position,
            end.seq,
            budget,
            EVENT_COST
        );
        Ok(read.fetch_all(&self.db).await?)
    }

    /// The whole characters within `range`, and where they start.
    pub async fn read(&self, task: &Task, range: Range<i64>) -> Result<(i64, String)> {
        let range = range.start.max(0)..range.end.min(task.output_length);
        if range.is_empty() {
            return Ok((range.start, String::new()));
        }
        let bytes = sqlx::query_scalar!(
            r#"SELECT coalesce(string_agg(substring(output FROM ($2 - start + 1)::integer FOR ($3 - $2)::integer), '' ORDER BY position), '') AS "bytes!"
               FROM (SELECT output, position, position - length(output) AS start, lag(position, 1, 0::bigint) OVER (ORDER BY position, seq) AS previous
                     FROM task_events WHERE task_id = $1 AND position > $2 AND position < $3::bigint + $4) chunks
               WHERE start < $3 AND start >= previous"#,
            task.id.0,
            range.start,
            range.end,
            Report::MAX_OUTPUT as i64
        )
        .fetch_one(&self.db)
        .await?;
        let torn = budget::torn_start(&bytes);
        let text = bytes[torn..].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        Ok((range.start + torn as i64, text.to_owned()))
    }
}
