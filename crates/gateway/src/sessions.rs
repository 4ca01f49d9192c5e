//! AI sessions: hosts' conversations, and which of them may carry on another's work.

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, TryStreamExt};
use longarm_protocol::{AccountId, AiSessionId, Result, refuse};
use sqlx::{PgExecutor, PgPool};

use crate::{Gateway, db::Json, names};

#[derive(serde::Serialize, sqlx::FromRow)]
pub struct Summary {
    #[serde(rename = "ai_session_id")]
    pub id: AiSessionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<Json<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<Json<String>>,
    pub created_at: DateTime<Utc>,
    pub open_peers: i64,
    pub folders: Vec<String>,
    #[serde(skip)]
    peer_words: Option<String>,
}

/// Refuses a session that is not the account's.
pub async fn check(gateway: &Gateway, account: AccountId, id: AiSessionId) -> Result<()> {
    let load = || {
        sqlx::query_scalar("SELECT account_id FROM ai_sessions WHERE id = $1")
            .bind(id)
            .fetch_optional(&gateway.db)
    };
    if gateway.caches.sessions.get(id, load).await?.as_deref() != Some(&account) {
        refuse!(
            NotFound,
            "There is no AI session {id}. Find it with list_ai_sessions, or leave ai_session_id out."
        );
    }
    Ok(())
}

/// Stores a conversation's own session the first time that it is needed.
pub async fn ensure(gateway: &Gateway, account: AccountId, id: AiSessionId) -> Result<()> {
    let load = || async { insert(&gateway.db, account, id).await.map(|()| Some(account)) };
    gateway.caches.sessions.get(id, load).await.map(drop)
}

pub async fn insert(db: impl PgExecutor<'_>, account: AccountId, id: AiSessionId) -> sqlx::Result<()> {
    let insert =
        sqlx::query("INSERT INTO ai_sessions (id, account_id) VALUES ($1, $2) ON CONFLICT DO NOTHING");
    insert.bind(id).bind(account).execute(db).await.map(drop)
}

/// Makes or names the session `id`. False if it has another name already.
pub async fn name(
    db: &PgPool,
    account: AccountId,
    id: AiSessionId,
    title: Option<&str>,
    goal: Option<&str>,
) -> Result<bool> {
    let named = sqlx::query(
        "INSERT INTO ai_sessions AS s (id, account_id, title, goal) VALUES ($1, $2, $3, $4)
         ON CONFLICT (id) DO UPDATE SET title = $3, goal = $4
         WHERE (s.title IS NULL AND s.goal IS NULL) OR (s.title, s.goal) IS NOT DISTINCT FROM ($3, $4)",
    );
    Ok(named
        .bind(id)
        .bind(account)
        .bind(title.map(Json))
        .bind(goal.map(Json))
        .execute(db)
        .await?
        .rows_affected()
        == 1)
}

pub async fn join(db: &PgPool, conversation: AiSessionId, session: AiSessionId) -> Result<()> {
    let join = sqlx::query(
        "INSERT INTO joined_sessions (conversation_id, ai_session_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
    );
    join.bind(conversation).bind(session).execute(db).await?;
    Ok(())
}

pub async fn has_joined(gateway: &Gateway, conversation: AiSessionId, session: AiSessionId) -> Result<bool> {
    let load = || async {
        let find =
            sqlx::query("SELECT FROM joined_sessions WHERE conversation_id = $1 AND ai_session_id = $2");
        Ok(find.bind(conversation).bind(session).fetch_optional(&gateway.db).await?.map(drop))
    };
    Ok(gateway.caches.joined.get((conversation, session), load).await?.is_some())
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

/// Newest first.
pub async fn list(db: &PgPool, account: AccountId, filter: Filter<'_>, limit: i64) -> Result<Vec<Summary>> {
    // Words are matched here, since how the database folds case depends on its locale.
    let words: Vec<_> = filter.words.iter().map(|word| names::key(word)).collect();
    let rows = sqlx::query_as::<_, Summary>(
        "SELECT s.id, s.title, s.goal, s.created_at, open_peers, coalesce(folders[1:5], '{}') AS folders, peer_words
         FROM ai_sessions s, LATERAL (
             SELECT count(*) FILTER (WHERE p.opened AND NOT p.closed) AS open_peers,
                    array_agg(DISTINCT w.path) FILTER (WHERE w.path IS NOT NULL) AS folders,
                    string_agg(concat_ws(',', p.name, p.runtime, p.workflow_id, w.path), ',') AS peer_words
             FROM peers p LEFT JOIN workspaces w ON w.id = p.workspace_id WHERE p.ai_session_id = s.id
         ) work
         WHERE s.account_id = $1 AND ($2 IS NULL OR s.id = $2)
           AND ($3 IS NULL OR (s.created_at, s.id) < (SELECT created_at, id FROM ai_sessions WHERE id = $3 AND account_id = $1))
         ORDER BY s.created_at DESC, s.id DESC LIMIT $4",
    )
    .bind(account)
    .bind(filter.id)
    .bind(filter.before)
    .bind(words.is_empty().then_some(limit))
    .fetch(db);
    let matching = rows.try_filter(|session| {
        let parts = [session.title.as_deref(), session.goal.as_deref(), session.peer_words.as_ref()];
        let text: String = parts.into_iter().flatten().map(|part| names::key(part) + ",").collect();
        std::future::ready(words.iter().all(|word| text.contains(word)))
    });
    Ok(matching.take(limit as usize).try_collect().await?)
}
