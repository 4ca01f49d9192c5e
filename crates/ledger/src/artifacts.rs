//! The stored artifacts of tasks. They are deleted with their task.

use base64::prelude::*;
use longarm_protocol::{Artifact, ArtifactContent, ArtifactId, DeviceId, Fields, Result, TaskId};
use serde::Deserialize;
use sqlx::PgPool;
use uuid::Uuid;

/// Where a daemon without byte streams puts a result's images, as does a report that waited in its journal.
pub const INLINE_FIELD: &str = "image_content";

#[derive(Deserialize)]
struct Inline {
    mime_type: String,
    data: String,
}

/// Takes the images out of a result that holds them in base64.
pub fn take_inline(fields: &mut Fields) -> Vec<ArtifactContent> {
    let images: Option<Vec<Inline>> =
        fields.shift_remove(INLINE_FIELD).and_then(|images| serde_json::from_value(images).ok());
    let decode = |Inline { mime_type, data }| {
        Some(ArtifactContent { mime_type, bytes: BASE64_STANDARD.decode(data).ok()? })
    };
    images.into_iter().flatten().filter_map(decode).collect()
}

/// Whether the device's task is unfinished, lacks this artifact, and has room for it.
pub async fn is_wanted(
    db: &PgPool,
    device: DeviceId,
    task: TaskId,
    id: ArtifactId,
    size: u64,
) -> Result<bool> {
    let held = sqlx::query!(
        r#"SELECT count(a.id) AS "count!", coalesce(sum(length(content)), 0) AS "bytes!", coalesce(bool_or(a.id = $3), false) AS "is_stored!"
           FROM tasks t LEFT JOIN artifacts a ON a.task_id = t.id
           WHERE t.id = $1 AND device_id = $2 AND finished_at IS NULL GROUP BY t.id"#,
        task.0,
        device.0,
        id.0
    );
    Ok(held.fetch_optional(db).await?.is_some_and(|held| {
        let has_room = size.saturating_add(held.bytes.unsigned_abs()) <= Artifact::MAX_BYTES;
        has_room && (held.count as usize) < Artifact::MAX_COUNT && !held.is_stored
    }))
}

pub async fn store(db: &PgPool, task: TaskId, id: ArtifactId, content: &ArtifactContent) -> Result<()> {
    sqlx::query!(
        "WITH marked AS (UPDATE tasks SET has_artifacts = true WHERE id = $1 RETURNING id)
         INSERT INTO artifacts (task_id, id, mime_type, content) SELECT id, $2, $3, $4 FROM marked ON CONFLICT DO NOTHING",
        task.0,
        id.0,
        content.mime_type,
        content.bytes
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn of_task(db: &PgPool, task: TaskId) -> Result<Vec<ArtifactContent>> {
    let all = sqlx::query_as!(
        ArtifactContent,
        "SELECT mime_type, content AS bytes FROM artifacts WHERE task_id = $1 ORDER BY number",
        task.0
    );
    Ok(all.fetch_all(db).await?)
}

pub async fn ids(db: &PgPool, task: TaskId) -> Result<Vec<Uuid>> {
    let all = sqlx::query_scalar!(
        r#"SELECT id AS "id: Uuid" FROM artifacts WHERE task_id = $1 ORDER BY number"#,
        task.0
    );
    Ok(all.fetch_all(db).await?)
}

pub async fn get(db: &PgPool, task: TaskId, id: Uuid) -> Result<Option<ArtifactContent>> {
    let one = sqlx::query_as!(
        ArtifactContent,
        "SELECT mime_type, content AS bytes FROM artifacts WHERE task_id = $1 AND id = $2",
        task.0,
        id
    );
    Ok(one.fetch_optional(db).await?)
}
