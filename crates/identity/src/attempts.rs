//! Limits on guessing and on anonymous requests. They are counted in the database, so replicas share them.

use chrono::{TimeDelta, Utc};
use longarm_protocol::{Result, refuse};
use sqlx::{PgExecutor, PgPool};

use crate::secret;

/// At most `most` attempts in `minutes`, for each subject.
#[derive(Clone, Copy)]
pub struct Limit {
    /// In the plural, as the refusal names them. No two limits share it.
    pub what: &'static str,
    pub most: i32,
    pub minutes: i64,
}

impl Limit {
    /// Counts an attempt before it is judged, so that parallel ones cannot slip past.
    pub async fn count(self, db: &PgPool, subject: &str) -> Result<()> {
        let attempts = sqlx::query!(
            "INSERT INTO attempts AS a VALUES ($1, 1, now() + $2) ON CONFLICT (key_hash) DO UPDATE SET
                 count = CASE WHEN a.resets_at > now() THEN a.count + 1 ELSE 1 END,
                 resets_at = CASE WHEN a.resets_at > now() THEN a.resets_at ELSE excluded.resets_at END
             RETURNING count, resets_at",
            self.key(subject) as _,
            TimeDelta::minutes(self.minutes) as _
        )
        .fetch_one(db)
        .await?;
        if attempts.count > self.most {
            let minutes = (attempts.resets_at - Utc::now()).num_minutes() + 1;
            refuse!(
                RateLimited,
                "There were more than {} {}. Try again in {minutes} min.",
                self.most,
                self.what
            );
        }
        Ok(())
    }

    /// Takes back the count of an attempt that turned out to be right.
    pub async fn refund(self, db: &PgPool, subject: &str) -> Result<()> {
        sqlx::query!(
            "UPDATE attempts SET count = count - 1 WHERE key_hash = $1 AND count > 0",
            self.key(subject) as _
        )
        .execute(db)
        .await?;
        Ok(())
    }

    pub(crate) async fn forget(self, db: impl PgExecutor<'_>, subject: &str) -> Result<()> {
        sqlx::query!("DELETE FROM attempts WHERE key_hash = $1", self.key(subject) as _).execute(db).await?;
        Ok(())
    }

    fn key(self, subject: &str) -> secret::Hash {
        secret::hash(&format!("{}\n{subject}", self.what))
    }
}

pub(crate) async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query!("DELETE FROM attempts WHERE resets_at < now()").execute(db).await?;
    Ok(())
}
