//! The list of conversations, and the search by what was said in them.

use std::collections::HashMap;

use askama::Template;
use axum::extract::{Query, State};
use longarm_calls::view;
use longarm_protocol::{AccountId, PeerId, Result, TaskId, budget};
use serde::Deserialize;

use super::{
    Frame,
    work::{self, Work},
};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn},
};

const A_PAGE: usize = 30;
const NAME_WEIGHT: usize = 160;

#[derive(Deserialize)]
pub struct Wanted {
    #[serde(default)]
    q: String,
    before: Option<TaskId>,
}

#[derive(Template)]
#[template(path = "console/conversations.html")]
struct Conversations {
    frame: Frame,
    search: String,
    /// Each one's name, with its latest turn or its latest match.
    rows: Vec<(String, Work)>,
    has_older: bool,
}

pub async fn show(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Query(Wanted { q: search, before }): Query<Wanted>,
) -> PageResult {
    let (tasks, account, limit) = (&gateway.ledger.tasks, person.account_id, A_PAGE as i64 + 1);
    tasks.index_words(view::summary_of).await?;
    let found = match search.trim() {
        "" => tasks.conversations(account, before, limit).await?,
        words => tasks.conversations_with(account, words, before, limit).await?,
    };
    let mut found = work::describe(&gateway, found).await?;
    let has_older = work::cut(&mut found, A_PAGE);
    let mut names =
        names(&gateway, account, &Vec::from_iter(found.iter().filter_map(|work| work.task.peer_id))).await?;
    let rows =
        found.into_iter().filter_map(|work| Some((names.remove(&work.task.peer_id?)?, work))).collect();
    Frame::new(&person, "/conversations").around(|frame| Conversations { frame, search, rows, has_older })
}

/// What each peer was named, or else how its first message starts, or else its agent.
pub async fn names(
    gateway: &Gateway,
    account: AccountId,
    peers: &[PeerId],
) -> Result<HashMap<PeerId, String>> {
    let (openings, mut names) =
        (work::describe(gateway, gateway.ledger.tasks.openings(peers).await?).await?, HashMap::new());
    for &id in peers {
        let Some(peer) = gateway.ledger.peers.find(account, id).await? else { continue };
        let first = openings.iter().filter(|work| work.task.peer_id == Some(id)).find_map(Work::request);
        let name =
            peer.name.as_deref().map(String::as_str).or(first.and_then(|first| first.trim().lines().next()));
        names.insert(id, budget::brief(name.unwrap_or(&peer.runtime), NAME_WEIGHT));
    }
    Ok(names)
}
