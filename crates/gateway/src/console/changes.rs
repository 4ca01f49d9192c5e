//! The page of a diff: one task's, or all that a workspace has beside its base.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use longarm_ledger::{
    peers::{self, Kind},
    tasks::history::Filter,
    workspaces::Workspace,
};
use longarm_protocol::{
    PeerId, Result, Status, TaskId, WorkspaceId, budget,
    diff::{self, File, Line},
    tools::{CheckState, GitPublish, GitReview, RequestState, Review, Tone, Tool},
};
use serde::Deserialize;

use super::{
    Frame, Ids, conversations, markdown, missing, tools, words,
    work::{self, Work},
};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn},
};

/// Of a result's pages, in one of ours.
const PAGES: usize = 6;
const RECENT_TASKS: usize = 20;
const QUOTE_WEIGHT: usize = 240;

#[derive(Deserialize)]
pub struct Wanted {
    cursor: Option<String>,
    /// One file of a long diff.
    path: Option<String>,
    /// Who gets comments.
    peer: Option<PeerId>,
}

#[derive(Template)]
#[template(path = "console/changes.html")]
struct Changes {
    frame: Frame,
    workspace: Arc<Workspace>,
    /// Absent for the whole workspace.
    work: Option<Work>,
    review: Result<Review>,
    /// An open conversation there, with its name.
    peer: Option<(PeerId, String)>,
    path: Option<String>,
    /// It shows a later stretch of its diff.
    is_continued: bool,
    commit_message: String,
}

pub async fn of_task(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<TaskId>,
    Query(wanted): Query<Wanted>,
) -> PageResult {
    let work = work::get(&gateway, person.account_id, id).await?;
    let (workspace, peer) = (work.workspace().ok_or_else(missing)?, work.task.peer_id);
    show(&gateway, &person, workspace, Some(work), Wanted { peer, ..wanted }).await
}

pub async fn of_workspace(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<WorkspaceId>,
    Query(wanted): Query<Wanted>,
) -> PageResult {
    show(&gateway, &person, id, None, wanted).await
}

async fn show(
    gateway: &Gateway,
    person: &SignedIn,
    id: WorkspaceId,
    work: Option<Work>,
    wanted: Wanted,
) -> PageResult {
    let (workspace, account) = (tools::workspace(gateway, person, id).await?, person.account_id);
    let question = GitReview {
        workspace_id: id,
        base: None,
        task_id: work.as_ref().map(|work| work.task.id),
        path: wanted.path.clone(),
        cursor: wanted.cursor.clone(),
    };
    let review = review(gateway, person, question).await;
    let open = peers::Filter { kind: Some(Kind::Agent), workspace_id: Some(id), ..Default::default() };
    let peer = match wanted.peer {
        Some(peer) => {
            gateway.ledger.peers.find(account, peer).await?.filter(|peer| !peer.closed).map(|peer| peer.id)
        }
        None => gateway.ledger.peers.list(account, open, 1).await?.pop().map(|peer| peer.id),
    };
    let peer = conversations::names(gateway, account, peer.as_slice()).await?.into_iter().next();
    let name = peer.as_ref().map(|(_, name)| name.clone()).filter(|name| !name.ends_with('…'));
    let commit_message = refused_message(gateway, person, id).await?.or(name).unwrap_or_default();
    let (path, is_continued) = (wanted.path, wanted.cursor.is_some());
    Frame::new(person, "/projects").around(|frame| Changes {
        frame,
        workspace,
        work,
        review,
        peer,
        path,
        is_continued,
        commit_message,
    })
}

/// That of the last commit, if it did not come about.
async fn refused_message(
    gateway: &Gateway,
    person: &SignedIn,
    workspace: WorkspaceId,
) -> Result<Option<String>> {
    let latest = Filter { workspace_id: Some(workspace), ..Filter::default() };
    let latest = work::list(gateway, person.account_id, latest, RECENT_TASKS).await?;
    let commit = latest.iter().find(|work| work.task.tool == GitPublish::NAME);
    Ok(commit
        .filter(|work| work.task.status() == Status::Failed)
        .and_then(|work| Some(work.request()?.into())))
}

async fn review(gateway: &Gateway, person: &SignedIn, question: GitReview) -> Result<Review> {
    let mut whole: Review = tools::ask(gateway, person, question.clone(), tools::nothing()).await?;
    if whole.files.len() > 1 {
        return Ok(Review { diff: String::new(), cursor: None, ..whole });
    }
    for _ in 1..PAGES {
        let Some(cursor) = whole.cursor.take() else { break };
        let more: Review = tools::ask(
            gateway,
            person,
            GitReview { cursor: Some(cursor), ..question.clone() },
            tools::nothing(),
        )
        .await?;
        (whole.diff, whole.cursor) = (whole.diff + &more.diff, more.cursor);
    }
    Ok(whole)
}

/// How far the work has come.
struct Stage {
    is_dirty: bool,
    /// These two are of its pull request.
    is_open: bool,
    was_merged: bool,
    /// It has commits that no pull request or merge has taken.
    is_ahead: bool,
}

impl Stage {
    fn of(review: &Review) -> Self {
        let state = review.pull_request.as_ref().map(|request| request.state);
        let merged = review.pull_request.as_ref().filter(|request| request.state == RequestState::Merged);
        let is_all_merged = merged
            .zip(review.log.first())
            .is_some_and(|(request, head)| request.commit.starts_with(&head.commit));
        let is_ahead =
            review.commits.map_or(merged.is_some() || review.ahead > Some(0), |commits| commits > 0);
        Self {
            is_ahead: is_ahead && !is_all_merged,
            is_dirty: review.uncommitted.as_ref().is_some_and(|changes| !changes.is_empty()),
            is_open: state.is_some_and(RequestState::is_open),
            was_merged: merged.is_some(),
        }
    }
}

impl Changes {
    /// What a comment on it starts with.
    fn about(&self, file: &File, line: &Line) -> Option<String> {
        let (number, which) = (line.number?, if line.class == "removed" { "removed line" } else { "line" });
        let quote = budget::brief(line.text.get(1..).unwrap_or_default().trim(), QUOTE_WEIGHT);
        self.peer.as_ref().map(|_| format!("About {}, {which} {number}: {quote}", file.name))
    }

    /// Where a part of a file is shown, the counts are those of the whole, or else left out.
    fn counts(&self, review: &Review, file: &File) -> Option<(usize, usize)> {
        let is_whole = !self.is_continued && review.cursor.is_none();
        let listed = review
            .files
            .iter()
            .find(|(name, ..)| *name == file.name)
            .map(|&(_, added, removed)| (added, removed));
        listed.or(is_whole.then(|| (file.count("added"), file.count("removed"))))
    }

    /// Whether that must be said of the file, since others are in commits.
    fn is_uncommitted(&self, review: &Review, name: &str) -> bool {
        review.commits > Some(0) && review.uncommitted.iter().flatten().any(|change| change.path == name)
    }

    /// This page with another file or stretch.
    fn link(&self, path: Option<&str>, cursor: Option<&str>) -> String {
        let peer = self.peer.as_ref().map(|(id, _)| id.to_string());
        let pairs = [("path", path), ("cursor", cursor), ("peer", peer.as_deref())];
        let pairs = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
        format!("?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
    }

    /// The files from which the person must choose, since not all of the changes may be this task's.
    fn doubtful(&self, work: &Work) -> Vec<String> {
        let changes = work.task.progress().changes;
        let is_doubtful = changes.overlapped == Some(true) || work.task.status() == Status::Interrupted;
        changes.changed_files.filter(|_| is_doubtful).unwrap_or_default()
    }

    fn check(&self, state: &CheckState) -> (Tone, &'static str) {
        match state {
            CheckState::Failed => (Tone::Bad, "Failed"),
            CheckState::Pending => (Tone::Busy, "Running"),
            CheckState::Passed => (Tone::Good, "Passed"),
            CheckState::Skipped => (Tone::Idle, "Skipped"),
            CheckState::None => (Tone::Idle, "None"),
        }
    }

    fn request(&self, state: &RequestState) -> (Tone, &'static str) {
        match state {
            RequestState::Open => (Tone::Busy, "Open"),
            RequestState::Draft => (Tone::Idle, "Draft"),
            RequestState::Merged => (Tone::Good, "Merged"),
            RequestState::Closed => (Tone::Idle, "Closed"),
        }
    }
}
