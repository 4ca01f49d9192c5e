//! Reads stored output by byte position.

use std::ops::Range;

use longarm_protocol::{Report, Result, budget, refuse};
use sqlx::PgPool;

use super::Task;

/// The position that a `cursor` stands for.
pub fn position_of(task: &Task, cursor: Option<&str>) -> Result<i64> {
    match cursor.map_or(Ok(0), str::parse) {
        Ok(position) if (0..=task.output_length).contains(&position) => Ok(position),
        _ => refuse!(
            InvalidArgument,
            "That cursor is not from this task. Pass the one in its last result, or none to start again."
        ),
    }
}

/// Output from `start` that weighs at most `weight`, and the position after it.
pub async fn page(db: &PgPool, task: &Task, start: i64, weight: usize) -> Result<(String, i64)> {
    // A byte weighs at least 2.
    let (start, mut text) = read(db, task, start..start + (weight / 2) as i64).await?;
    text.truncate(budget::head(&text, weight).len());
    let end = start + text.len() as i64;
    Ok((text, end))
}

/// The end of the output, weighing at most `weight`.
pub async fn tail(db: &PgPool, task: &Task, weight: usize) -> Result<String> {
    let (_, text) = read(db, task, task.output_length - (weight / 2) as i64..task.output_length).await?;
    Ok(budget::tail(&text, weight).to_owned())
}

/// The whole characters within `range`, and where they start.
async fn read(db: &PgPool, task: &Task, range: Range<i64>) -> Result<(i64, String)> {
    let range = range.start.max(0)..range.end.min(task.output_length);
    if range.is_empty() {
        return Ok((range.start, String::new()));
    }
    let bytes: Vec<u8> = sqlx::query_scalar(
        "SELECT coalesce(string_agg(substring(output FROM ($2 - start + 1)::integer FOR ($3 - $2)::integer), '' ORDER BY position), '')
         FROM (SELECT output, position, position - length(output) AS start, lag(position, 1, 0::bigint) OVER (ORDER BY position, seq) AS previous
               FROM task_events WHERE task_id = $1 AND position > $2 AND position < $3 + $4) chunks
         WHERE start < $3 AND start >= previous",
    )
    .bind(task.id)
    .bind(range.start)
    .bind(range.end)
    .bind(Report::MAX_OUTPUT as i64)
    .fetch_one(db)
    .await?;
    let torn = budget::torn_start(&bytes);
    let text = bytes[torn..].utf8_chunks().next().map_or("", |chunk| chunk.valid());
    Ok((range.start + torn as i64, text.to_owned()))
}
