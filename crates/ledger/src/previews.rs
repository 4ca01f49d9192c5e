//! Previews: the servers that a person was given a link to, where each is served, and what its page was kept from.

use chrono::{DateTime, Utc};
use longarm_protocol::{AccountId, Code, DeviceId, PreviewId, Result, WorkspaceId};
use sqlx::PgPool;
use uuid::Uuid;

const MAX_BLOCKED_HOSTS: i32 = 20;

pub struct Preview {
    pub id: PreviewId,
    pub account_id: AccountId,
    pub device_id: DeviceId,
    pub workspace_id: WorkspaceId,
    /// The workspace's.
    pub path: String,
    pub port: i32,
    pub project: String,
    pub origin: Option<String>,
    pub blocked_hosts: Vec<String>,
    /// The person has not been shown all of those.
    pub has_news_of_hosts: bool,
    pub is_agreed: bool,
}

pub struct Previews {
    db: PgPool,
}

macro_rules! query_previews {
    ($rest:literal, $($argument:expr),+) => {
        sqlx::query_as!(
            Preview,
            r#"SELECT p.id, w.account_id, w.device_id, workspace_id, path, port, project, origin, blocked_hosts, has_news_of_hosts,
                      EXISTS (SELECT FROM preview_consents c WHERE (c.device_id, c.project) = (w.device_id, p.project)) AS "is_agreed!"
               FROM previews p JOIN workspaces w ON w.id = workspace_id JOIN devices d ON d.id = w.device_id
               WHERE NOT closed AND removed_at IS NULL AND "# + $rest,
            $($argument),+
        )
    };
}

impl Previews {
    pub(crate) fn new(db: &PgPool) -> Self {
        Self { db: db.clone() }
    }

    /// A port of a workspace keeps its preview. The id is random, so that no page can guess another's.
    pub async fn open(&self, workspace: WorkspaceId, port: u16, project: &str) -> Result<Preview> {
        let open = sqlx::query_scalar!(
            "INSERT INTO previews (id, workspace_id, port, project) VALUES ($1, $2, $3, $4)
             ON CONFLICT (workspace_id, port) DO UPDATE SET project = $4, used_at = now() RETURNING id",
            Uuid::new_v4(),
            workspace.0,
            i32::from(port),
            project
        );
        self.get(open.fetch_one(&self.db).await?).await
    }

    pub async fn get(&self, id: PreviewId) -> Result<Preview> {
        let found = query_previews!("p.id = $1", id.0).fetch_optional(&self.db).await?;
        found.ok_or_else(|| Code::NotFound.because("There is no such preview. Ask for a new link."))
    }

    pub async fn at(&self, origin: &str) -> Result<Option<Preview>> {
        Ok(query_previews!("origin = $1", origin).fetch_optional(&self.db).await?)
    }

    /// Those of the last day, latest first.
    pub async fn recent(&self, account: AccountId) -> Result<Vec<Preview>> {
        let list = query_previews!(
            "w.account_id = $1 AND used_at > now() - interval '1 day' ORDER BY used_at DESC LIMIT 5",
            account.0
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    /// Where previews were served in the last day, latest first.
    pub async fn recent_origins(&self) -> Result<Vec<String>> {
        let list = sqlx::query_scalar!(
            r#"SELECT origin AS "origin!" FROM previews WHERE origin IS NOT NULL AND used_at > now() - interval '1 day'
               ORDER BY used_at DESC"#
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    /// Gives it one of `origins`: its own, or a free one, or else that of the preview that was used longest ago.
    pub async fn place(&self, id: PreviewId, origins: &[String]) -> Result<String> {
        let mut transaction = self.db.begin().await?;
        sqlx::query!("SELECT FROM pg_advisory_xact_lock(hashtext('preview origins'))")
            .execute(&mut *transaction)
            .await?;
        let choose = sqlx::query_scalar!(
            r#"WITH chosen AS (
                   SELECT o FROM unnest($2::text[]) o LEFT JOIN previews ON origin = o
                   ORDER BY id IS NOT DISTINCT FROM $1 DESC, used_at NULLS FIRST LIMIT 1),
               freed AS (UPDATE previews SET origin = NULL FROM chosen WHERE origin = o)
               SELECT o AS "origin!" FROM chosen"#,
            id.0,
            origins
        );
        let origin = choose.fetch_one(&mut *transaction).await?;
        let take =
            sqlx::query!("UPDATE previews SET origin = $2, used_at = now() WHERE id = $1", id.0, origin);
        take.execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(origin)
    }

    /// The person has seen the preview's page, with its warning and its blocked hosts, and has gone on.
    pub async fn agree(&self, preview: &Preview) -> Result<()> {
        sqlx::query!(
            "WITH told AS (UPDATE previews SET has_news_of_hosts = false WHERE id = $1)
             INSERT INTO preview_consents VALUES ($2, $3) ON CONFLICT DO NOTHING",
            preview.id.0,
            preview.device_id.0,
            preview.project
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }

    pub async fn note_blocked(&self, id: PreviewId, host: &str) -> Result<()> {
        sqlx::query!(
            "UPDATE previews SET blocked_hosts = blocked_hosts[cardinality(blocked_hosts) - $3 + 2:] || $2::text,
                 has_news_of_hosts = true
             WHERE id = $1 AND $2 <> ALL (blocked_hosts)",
            id.0,
            host,
            MAX_BLOCKED_HOSTS
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }

    pub(crate) async fn delete_before(&self, time: DateTime<Utc>) -> Result<()> {
        sqlx::query!("DELETE FROM previews WHERE used_at < $1", time).execute(&self.db).await?;
        Ok(())
    }
}

impl Preview {
    pub fn port(&self) -> u16 {
        self.port as u16
    }

    /// Of its link, on the console.
    pub fn page(&self) -> String {
        format!("/previews/{}", self.id)
    }

    /// The server's own address on its computer, which no other browser reaches.
    pub fn is_own(&self, host: &str) -> bool {
        ["localhost", "127.0.0.1"].iter().any(|name| host == format!("{name}:{}", self.port))
    }

    /// Those that are still not among `allowed`.
    pub fn blocked_beside(&self, allowed: &[String]) -> Vec<String> {
        let is_allowed =
            |host: &String| allowed.iter().any(|pattern| longarm_protocol::covers_host(pattern, host));
        self.blocked_hosts.iter().filter(|host| !is_allowed(host)).cloned().collect()
    }
}
