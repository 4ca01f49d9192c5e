//! An account's conversations: all of them by their latest turn, or those in which some words were said.

use longarm_protocol::{AccountId, PeerId, Result, TaskId};
use longarm_store::db;
use uuid::Uuid;

use super::{Task, Tasks, words::words_of};

const MOST_WORDS: usize = 16;

impl Tasks {
    /// Each one's latest task, newest first.
    pub async fn conversations(
        &self,
        account: AccountId,
        before: Option<TaskId>,
        limit: i64,
    ) -> Result<Vec<Task>> {
        let list = query_tasks!(
            "WITH open AS MATERIALIZED (
                 SELECT DISTINCT ON (peer_id) peer_id, id FROM tasks
                 WHERE finished_at IS NULL AND peer_id IS NOT NULL AND device_id = ANY (ARRAY(SELECT id FROM devices WHERE account_id = $1))
                 ORDER BY peer_id, status = 'running' DESC, id DESC)
             SELECT",
            "FROM tasks t WHERE id = ANY (ARRAY(
                 SELECT id FROM open WHERE id < $2
                 UNION ALL (SELECT task_id FROM conversations WHERE account_id = $1 AND task_id < $2
                            AND peer_id NOT IN (SELECT peer_id FROM open) ORDER BY task_id DESC LIMIT $3)))
             ORDER BY id DESC LIMIT $3",
            account.0,
            before.map_or(Uuid::max(), |id| id.0),
            limit
        );
        let mut search = db::for_search(&self.db).await?;
        let tasks = list.fetch_all(&mut *search).await?;
        search.commit().await?;
        Ok(tasks)
    }

    /// Each one's latest turn that has the start of every word of `text`, newest first.
    pub async fn conversations_with(
        &self,
        account: AccountId,
        text: &str,
        before: Option<TaskId>,
        limit: i64,
    ) -> Result<Vec<Task>> {
        // One letter would start too many words.
        let term = |word: String| {
            let word = word.replace(|letter: char| letter.is_ascii_punctuation(), "");
            format!("'{word}'{}", if word.chars().count() > 1 { ":*" } else { "" })
        };
        let query =
            Vec::from_iter(words_of(text).take(MOST_WORDS).map(term).filter(|term| term != "''")).join(" & ");
        let list = query_tasks!(
            "WITH found AS MATERIALIZED (SELECT peer_id, id FROM tasks WHERE words @@ $4::text::tsquery AND account_id = $1)
             SELECT",
            "FROM tasks t WHERE id = ANY (ARRAY(
                 SELECT id FROM (SELECT DISTINCT ON (peer_id) id FROM found ORDER BY peer_id, id DESC) latest
                 WHERE id < $2 ORDER BY id DESC LIMIT $3))
             ORDER BY id DESC",
            account.0,
            before.map_or(Uuid::max(), |id| id.0),
            limit,
            query
        );
        let mut search = db::for_search(&self.db).await?;
        let tasks = list.fetch_all(&mut *search).await?;
        search.commit().await?;
        Ok(tasks)
    }

    /// The first two tasks of each peer, oldest first. The very first may only have opened it.
    pub async fn openings(&self, peers: &[PeerId]) -> Result<Vec<Task>> {
        let list = query_tasks!(
            "SELECT",
            "FROM tasks t WHERE id = ANY (ARRAY(
                 SELECT id FROM unnest($1::uuid[]) peer, LATERAL (SELECT id FROM tasks WHERE peer_id = peer ORDER BY id LIMIT 2) opening))
             ORDER BY id",
            peers as _
        );
        Ok(list.fetch_all(&self.db).await?)
    }
}
