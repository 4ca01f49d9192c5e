//! The files that hosts hand to calls, from when they are fetched until their tasks have ended.

use bytes::{Bytes, BytesMut};
use futures_util::{Stream, TryStreamExt};
use longarm_protocol::{AccountId, Code, DeviceId, Result, UploadId, refuse, stream::ByteStream};
use sha2::{Digest, Sha256};
use sqlx::PgPool;
use uuid::Uuid;

pub const CHUNK: usize = 512 << 10;

/// One account may have this many of the largest files stored.
const LARGEST_AT_ONCE: u64 = 4;

#[derive(Clone)]
pub struct Uploads {
    db: PgPool,
}

pub struct NewUpload {
    pub account_id: AccountId,
    pub device_id: DeviceId,
    /// Without one it is named after its content.
    pub name: Option<UploadId>,
    pub max_bytes: u64,
}

impl Uploads {
    pub(crate) fn new(db: &PgPool) -> Self {
        Self { db: db.clone() }
    }

    /// Whether it is stored whole. It is then kept for one more call.
    pub async fn renew(&self, device: DeviceId, name: UploadId) -> Result<bool> {
        let renew = sqlx::query!(
            "UPDATE uploads SET used_at = now() WHERE device_id = $1 AND name = $2",
            device.0,
            name.0
        );
        Ok(renew.execute(&self.db).await?.rows_affected() > 0)
    }

    /// No task can name it unless all of `bytes` has arrived.
    pub async fn store(
        &self,
        new: NewUpload,
        bytes: impl Stream<Item = Result<Bytes>> + Unpin,
    ) -> Result<UploadId> {
        let id = Uuid::now_v7();
        let begin = sqlx::query!(
            "INSERT INTO uploads (id, account_id, device_id) VALUES ($1, $2, $3)",
            id,
            new.account_id.0,
            new.device_id.0
        );
        begin.execute(&self.db).await?;
        let hash = self.fill(id, &new, bytes).await;
        if hash.is_err() {
            sqlx::query!("DELETE FROM uploads WHERE id = $1", id).execute(&self.db).await?;
        }
        let of_content = UploadId(Uuid::new_v5(&new.account_id.0, &hash?.finalize()));
        let name = new.name.unwrap_or(of_content);
        let finish = sqlx::query!("UPDATE uploads SET name = $2, used_at = now() WHERE id = $1", id, name.0);
        finish.execute(&self.db).await?;
        Ok(name)
    }

    async fn fill(
        &self,
        id: Uuid,
        new: &NewUpload,
        mut bytes: impl Stream<Item = Result<Bytes>> + Unpin,
    ) -> Result<Sha256> {
        let (mut hash, mut chunk, mut start) = (Sha256::new(), BytesMut::new(), 0);
        loop {
            let more = bytes.try_next().await?;
            chunk.extend_from_slice(more.as_deref().unwrap_or_default());
            check_size(start + chunk.len() as u64, new.max_bytes)?;
            if chunk.len() >= CHUNK || more.is_none() && !chunk.is_empty() {
                self.add(id, new, start, &chunk).await?;
                hash.update(&chunk);
                start += chunk.len() as u64;
                chunk.clear();
            }
            if more.is_none() {
                return Ok(hash);
            }
        }
    }

    async fn add(&self, id: Uuid, new: &NewUpload, start: u64, chunk: &[u8]) -> Result<()> {
        let add = sqlx::query_scalar!(
            r#"WITH added AS (INSERT INTO upload_chunks VALUES ($1, $2, $3)),
                    grown AS (UPDATE uploads SET size = size + length($3::bytea) WHERE id = $1)
               SELECT sum(size)::bigint AS "stored!" FROM uploads WHERE account_id = $4"#,
            id,
            start as i64,
            chunk,
            new.account_id.0
        );
        let most = new.max_bytes.saturating_mul(LARGEST_AT_ONCE);
        if add.fetch_one(&self.db).await?.unsigned_abs() + chunk.len() as u64 > most {
            refuse!(
                RateLimited,
                "This account has {} MB of files stored for its tasks. Repeat the call a quarter of an hour after those have ended.",
                most >> 20
            );
        }
        Ok(())
    }

    pub(crate) async fn send(
        &self,
        device: DeviceId,
        name: UploadId,
        mut start: u64,
        stream: &ByteStream,
    ) -> Result<()> {
        let gone = || {
            Code::NotFound
                .because("The gateway no longer has that file. Send it again, with a new retry_token.")
        };
        let find = sqlx::query!(
            "SELECT id, size FROM uploads WHERE device_id = $1 AND name = $2 ORDER BY id DESC LIMIT 1",
            device.0,
            name.0
        );
        let upload = find.fetch_optional(&self.db).await?.ok_or_else(gone)?;
        while start < upload.size.unsigned_abs() {
            let next = sqlx::query_scalar!(
                r#"SELECT substr(bytes, ($2 - start + 1)::integer) AS "bytes!" FROM upload_chunks
                   WHERE upload_id = $1 AND start <= $2 ORDER BY start DESC LIMIT 1"#,
                upload.id,
                start as i64
            );
            let bytes = next.fetch_optional(&self.db).await?.ok_or_else(gone)?;
            start += bytes.len() as u64;
            stream.write(bytes.into()).await?;
        }
        Ok(())
    }

    /// Spares the newest, whose task may be about to be stored.
    pub(crate) async fn delete_spent(&self) -> Result<()> {
        sqlx::query!(
            "DELETE FROM uploads u WHERE used_at < now() - interval '5 minutes' AND NOT EXISTS (
                 SELECT FROM tasks t WHERE t.device_id = u.device_id AND finished_at IS NULL AND u.name IS NOT NULL
                 AND strpos(t.operation, u.name::text) > 0)"
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }
}

pub fn check_size(size: u64, max_bytes: u64) -> Result<()> {
    if size > max_bytes {
        refuse!(
            TooLarge,
            "The file is over the limit of {max_bytes} bytes. Have a command on the computer download it."
        );
    }
    Ok(())
}
