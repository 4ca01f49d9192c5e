//! The index by which a conversation is found from what was said in it. It is written behind the turns.

use std::{collections::BTreeSet, time::Duration};

use longarm_protocol::{Fields, Result, frames::Operation, tools::Summary};
use longarm_store::Json;
use tokio::time::{Instant, sleep};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use unicode_segmentation::UnicodeSegmentation;

use super::Tasks;

const TURNS_AT_ONCE: i64 = 100;
const PAUSE: Duration = Duration::from_secs(5);

/// It rests this many times as long as it has worked, so that a flood of turns keeps most of the database.
const REST: u32 = 9;

/// How much is read of each of a turn's message and answer.
const READ_BYTES: i32 = 128 << 10;
const LONGEST_WORD: usize = 64;

/// Gives a task's message.
pub type Summarise = fn(&Operation) -> Option<Summary>;

/// Without case or accents. Chinese and Japanese have no spaces, so each of their characters is a word.
pub fn words_of(text: &str) -> impl Iterator<Item = String> {
    let words =
        text.unicode_words().flat_map(|word| word.split(|letter: char| letter.is_ascii_punctuation()));
    let plain = |word: &str| {
        word.nfkd()
            .filter(|&letter| !is_combining_mark(letter))
            .flat_map(char::to_lowercase)
            .take(LONGEST_WORD)
            .collect()
    };
    words.map(plain).filter(|word: &String| !word.is_empty())
}

impl Tasks {
    pub async fn keep_words_indexed(&self, summarise: Summarise) {
        loop {
            let start = Instant::now();
            let has_more = self.index_words(summarise).await == Ok(true);
            sleep(if has_more { start.elapsed() * REST } else { PAUSE }).await;
        }
    }

    /// Indexes the latest turns that lack their words, and says whether more may.
    pub async fn index_words(&self, summarise: Summarise) -> Result<bool> {
        let read = sqlx::query!(
            r#"SELECT t.id, summary, CASE WHEN octet_length(operation) <= $2 THEN operation END AS "operation: Json<Operation>",
                      CASE WHEN octet_length(details) <= $2 THEN details END AS "details: Json<Fields>",
                      (SELECT string_agg(output, '' ORDER BY position, seq) FROM task_events WHERE task_id = t.id AND position <= $2) AS output,
                      (SELECT name FROM peers WHERE id = t.peer_id) AS "name: Json<String>",
                      (SELECT runtime FROM peers WHERE id = t.peer_id) AS "runtime: Json<String>",
                      (SELECT path FROM workspaces WHERE id = t.workspace_id) AS folder
               FROM tasks t WHERE peer_id IS NOT NULL AND finished_at IS NOT NULL AND words IS NULL ORDER BY id DESC LIMIT $1"#,
            TURNS_AT_ONCE,
            READ_BYTES
        );
        let turns = read.fetch_all(&self.db).await?;
        let ids = Vec::from_iter(turns.iter().map(|turn| turn.id));
        if ids.is_empty() {
            return Ok(false);
        }
        let words = turns.into_iter().map(move |turn| {
            let summary = turn.summary.map(|it| it.0).or_else(|| summarise(turn.operation.as_ref()?));
            let told = turn.details.as_ref().and_then(|details| details.get("told")?.as_array());
            let output = String::from_utf8_lossy(turn.output.as_deref().unwrap_or_default());
            let project = turn.folder.as_ref().and_then(|path| path.rsplit(['/', '\\']).next());
            let names = [&turn.name, &turn.runtime].map(|name| name.as_deref().map(String::as_str));
            let texts =
                [summary.as_ref().map(Summary::text), Some(&output), project].into_iter().chain(names);
            let texts = texts.chain(told.into_iter().flatten().map(|line| line.as_str())).flatten();
            Vec::from_iter(BTreeSet::from_iter(texts.flat_map(words_of))).join(" ")
        });
        let words = tokio::task::spawn_blocking(move || Vec::from_iter(words)).await.unwrap_or_default();
        // Rows are taken in order, so that replicas cannot deadlock.
        sqlx::query!(
            "WITH free AS (SELECT id FROM tasks WHERE id = ANY ($1) AND words IS NULL FOR UPDATE SKIP LOCKED),
             indexed AS (
                 UPDATE tasks t SET words = array_to_tsvector(string_to_array(coalesce(s.words, ''), ' '))
                 FROM unnest($1::uuid[], $2::text[]) s(id, words) JOIN free USING (id) WHERE t.id = s.id RETURNING t.id, peer_id)
             INSERT INTO conversations AS c
             SELECT DISTINCT ON (p.id) p.id, account_id, indexed.id FROM indexed JOIN peers p ON p.id = peer_id ORDER BY p.id, indexed.id DESC
             ON CONFLICT (peer_id) DO UPDATE SET task_id = excluded.task_id WHERE c.task_id < excluded.task_id",
            ids as _,
            &words
        )
        .execute(&self.db)
        .await?;
        Ok(ids.len() as i64 == TURNS_AT_ONCE)
    }
}
