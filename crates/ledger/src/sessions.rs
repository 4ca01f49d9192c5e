//! AI sessions: hosts' conversations, and which of them may carry on another's work.

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, TryStreamExt};
use longarm_identity::names;
use longarm_protocol::{AccountId, AiSessionId, Result, refuse};
use longarm_store::{Cache, Json};
use sqlx::{PgExecutor, PgPool};

pub struct Session {
    pub id: AiSessionId,
    pub title: Option<Json<String>>,
    pub goal: Option<Json<String>>,
    pub created_at: DateTime<Utc>,
    pub open_peers: i64,
    pub folders: Vec<String>,
    peer_words: Option<String>,
}

/// Which sessions to list.
#[derive(Default)]
pub struct Filter<'a> {
    pub id: Option<AiSessionId>,
    /// Each must occur in the title, the goal, a peer's name or a folder.
    pub words: Vec<&'a str>,
    /// Only those older than this one.
    pub before: Option<AiSessionId>,
}

pub struct Sessions {
    db: PgPool,
    pub(crate) owners: Cache<AiSessionId, AccountId>,
    joined: Cache<(AiSessionId, AiSessionId), ()>,
}

impl Sessions {
    pub(crate) fn new(db: &PgPool) -> Self {
        Self { db: db.clone(), owners: Cache::default(), joined: Cache::default() }
    }

    /// Refuses a session that is not the account's.
    pub async fn check(&self, account: AccountId, id: AiSessionId) -> Result<()> {
        let load = || {
            sqlx::query_scalar!("SELECT account_id FROM ai_sessions WHERE id = $1", id.0)
                .fetch_optional(&self.db)
        };
        if self.owners.get(id, load).await?.as_deref() != Some(&account) {
            refuse!(
                NotFound,
                "There is no AI session {id}. Find it with list_ai_sessions, or leave ai_session_id out."
            );
        }
        Ok(())
    }

    /// Stores a conversation's own session the first time that it is needed.
    pub async fn ensure(&self, account: AccountId, id: AiSessionId) -> Result<()> {
        let load = || async { insert(&self.db, account, id).await.map(|()| Some(account)) };
        self.owners.get(id, load).await.map(drop)
    }

    /// Makes or names the session `id`. False if it has another name already.
    pub async fn name(
        &self,
        account: AccountId,
        id: AiSessionId,
        title: Option<&str>,
        goal: Option<&str>,
    ) -> Result<bool> {
        let name = sqlx::query!(
            "INSERT INTO ai_sessions AS s (id, account_id, title, goal) VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET title = $3, goal = $4, named_at = now()
             WHERE (s.title IS NULL AND s.goal IS NULL) OR (s.title, s.goal) IS NOT DISTINCT FROM ($3, $4)",
            id.0,
            account.0,
            title.map(Json) as _,
            goal.map(Json) as _
        );
        Ok(name.execute(&self.db).await?.rows_affected() == 1)
    }

    pub async fn join(&self, conversation: AiSessionId, session: AiSessionId) -> Result<()> {
        sqlx::query!(
            "INSERT INTO joined_sessions (conversation_id, ai_session_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            conversation.0,
            session.0
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }

    pub async fn has_joined(&self, conversation: AiSessionId, session: AiSessionId) -> Result<bool> {
        let load = || async {
            let find = sqlx::query!(
                "SELECT FROM joined_sessions WHERE conversation_id = $1 AND ai_session_id = $2",
                conversation.0,
                session.0
            );
            Ok(find.fetch_optional(&self.db).await?.map(drop))
        };
        Ok(self.joined.get((conversation, session), load).await?.is_some())
    }

    /// Newest first.
    pub async fn list(&self, account: AccountId, filter: Filter<'_>, limit: i64) -> Result<Vec<Session>> {
        // Words are matched here, since how the database folds case depends on its locale.
        let words: Vec<_> = filter.words.iter().map(|word| names::key(word)).collect();
        let rows = sqlx::query_as!(
            Session,
            r#"SELECT s.id, s.title, s.goal, s.created_at, open_peers AS "open_peers!", coalesce(folders[1:5], '{}') AS "folders!", peer_words
               FROM ai_sessions s, LATERAL (
                   SELECT count(*) FILTER (WHERE p.opened AND NOT p.closed) AS open_peers,
                          array_agg(DISTINCT w.path) FILTER (WHERE w.path IS NOT NULL) AS folders,
                          string_agg(concat_ws(',', p.name, p.runtime, p.workflow_id, w.path), ',') AS peer_words
                   FROM peers p LEFT JOIN workspaces w ON w.id = p.workspace_id WHERE p.ai_session_id = s.id
               ) work
               WHERE s.account_id = $1 AND ($2::uuid IS NULL OR s.id = $2)
                 AND ($3::uuid IS NULL OR (s.created_at, s.id) < (SELECT created_at, id FROM ai_sessions WHERE id = $3 AND account_id = $1))
               ORDER BY s.created_at DESC, s.id DESC LIMIT $4"#,
            account.0,
            filter.id as _,
            filter.before as _,
            words.is_empty().then_some(limit)
        );
        let matching = rows.fetch(&self.db).try_filter(|session| {
            let parts = [session.title.as_deref(), session.goal.as_deref(), session.peer_words.as_ref()];
            let text: String = parts.into_iter().flatten().map(|part| names::key(part) + ",").collect();
            std::future::ready(words.iter().all(|word| text.contains(word)))
        });
        Ok(matching.take(limit as usize).try_collect().await?)
    }

    /// Forgets the goal of each session that has no task left, if it is older than `time` or among those that have
    /// just `lost` tasks. One that no peer belongs to is deleted whole.
    pub(crate) async fn delete_spent(&self, time: DateTime<Utc>, lost: &[AiSessionId]) -> Result<()> {
        sqlx::query!(
            "WITH spent AS (
                 SELECT id, EXISTS (SELECT FROM peers WHERE ai_session_id = s.id) AS has_peers FROM ai_sessions s
                 WHERE (created_at < $1 OR id = ANY ($2)) AND (named_at IS NULL OR named_at < $1)
                   AND NOT EXISTS (SELECT FROM tasks WHERE ai_session_id = s.id AND peer_id IS NULL)
                   AND NOT EXISTS (SELECT FROM peers p JOIN tasks t ON t.peer_id = p.id WHERE p.ai_session_id = s.id)
             ), deleted AS (DELETE FROM ai_sessions WHERE id IN (SELECT id FROM spent WHERE NOT has_peers))
             UPDATE ai_sessions SET goal = NULL WHERE goal IS NOT NULL AND id IN (SELECT id FROM spent WHERE has_peers)",
            time,
            lost as _
        )
        .execute(&self.db)
        .await?;
        self.owners.clear();
        Ok(())
    }
}

pub(crate) async fn insert(db: impl PgExecutor<'_>, account: AccountId, id: AiSessionId) -> sqlx::Result<()> {
    let insert = sqlx::query!(
        "INSERT INTO ai_sessions (id, account_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        id.0,
        account.0
    );
    insert.execute(db).await.map(drop)
}
