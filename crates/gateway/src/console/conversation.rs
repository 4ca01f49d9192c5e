//! The page of a task, and that of a peer with its latest turns.

use std::{collections::HashMap, sync::Arc, time::Duration};

use askama::Template;
use axum::{
    extract::{Query, State},
    response::Redirect,
};
use longarm_ledger::{
    peers::{Kind, Peer},
    tasks::{history::Filter, output::Place},
};
use longarm_protocol::{
    AccountId, PeerId, Result, Status, TaskId, WorkspaceId, budget, diff,
    tools::{AgentClosePeer, TaskCancel, Tool, WorkspaceUndo},
};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::{
    Frame, Ids,
    aftermath::Aftermath,
    conversations,
    live::{self, Live, Region},
    markdown, missing, tools,
    transcript::Transcript,
    words,
    work::{self, Work},
};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn},
};

const TURNS: usize = 6;
const RECENT_TASKS: i64 = 50;

/// How many bytes of transcript are shown for a task alone, and for each turn among others.
const TASK_BUDGET: i64 = 128 << 10;
const TURN_BUDGET: i64 = 48 << 10;

/// The most of one argument or result field that is shown.
const VALUE_WEIGHT: usize = 8_000;

#[derive(Template)]
#[template(path = "console/conversation.html")]
struct Conversation {
    frame: Frame,
    /// Its latest task, which names the place.
    latest: Work,
    peer: Option<Arc<Peer>>,
    is_whole_peer: bool,
    turns: String,
    heading: String,
}

impl Conversation {
    fn is_with_agent(&self) -> bool {
        self.peer.as_ref().is_some_and(|peer| peer.kind == Kind::Agent)
    }
}

#[derive(Deserialize)]
pub struct Paging {
    /// On a peer's page: only turns before this.
    before: Option<TaskId>,
    /// On a task's page: only events before this place.
    position: Option<i64>,
    seq: Option<i32>,
}

pub async fn task(
    State(gateway): State<Gateway>,
    person: SignedIn,
    live: Live,
    Ids(id): Ids<TaskId>,
    Query(paging): Query<Paging>,
) -> PageResult {
    let end = paging.position.zip(paging.seq).map_or(Place::END, |(position, seq)| Place { position, seq });
    show(&gateway, &person, live, Subject::Task(id, end)).await
}

pub async fn peer(
    State(gateway): State<Gateway>,
    person: SignedIn,
    live: Live,
    Ids(id): Ids<PeerId>,
    Query(paging): Query<Paging>,
) -> PageResult {
    show(&gateway, &person, live, Subject::Peer(id, paging.before)).await
}

async fn show(gateway: &Gateway, person: &SignedIn, live: Live, subject: Subject) -> PageResult {
    let account = person.account_id;
    let latest = subject.list(gateway, account, 1).await?.pop().ok_or_else(missing)?;
    let peer = match latest.task.peer_id {
        Some(peer) => gateway.ledger.peers.find(account, peer).await?,
        None => None,
    };
    let heading = match &peer {
        Some(peer) => conversations::names(gateway, account, &[peer.id]).await?.remove(&peer.id),
        None => None,
    };
    let heading = heading.unwrap_or_else(|| latest.tool_title().into());
    let is_whole_peer = matches!(subject, Subject::Peer(..));
    let undone = undone_in(gateway, account, latest.workspace()).await?;
    let region = Turns { account, subject, undone, transcripts: HashMap::new(), unfinished: Vec::new() };
    live.show(region, |turns| {
        Frame::new(person, if peer.is_some() { "/conversations" } else { "/" }).around(|frame| Conversation {
            frame,
            latest,
            peer,
            is_whole_peer,
            turns,
            heading,
        })
    })
    .await
}

#[derive(Clone, Copy)]
enum Subject {
    Task(TaskId, Place),
    Peer(PeerId, Option<TaskId>),
}

impl Subject {
    async fn list(self, gateway: &Gateway, account: AccountId, limit: usize) -> Result<Vec<Work>> {
        let filter = match self {
            Self::Task(id, _) => Filter { id: Some(id), ..Filter::default() },
            Self::Peer(id, before) => Filter { peer_id: Some(id), before, ..Filter::default() },
        };
        work::list(gateway, account, filter, limit).await
    }
}

struct Turns {
    account: AccountId,
    subject: Subject,
    undone: Vec<TaskId>,
    transcripts: HashMap<TaskId, Transcript>,
    unfinished: Vec<Uuid>,
}

#[derive(Template)]
#[template(path = "console/parts/turns.html")]
struct TurnsView<'a> {
    /// Oldest first.
    turns: Vec<(&'a Work, &'a Transcript)>,
    undone: &'a [TaskId],
    has_earlier: bool,
    is_one_task: bool,
    /// The page shows a stretch before the end of its task.
    looks_back: bool,
}

impl Region for Turns {
    const PACE: Duration = Duration::from_millis(40);

    async fn render(&mut self, gateway: &Gateway) -> Result<String> {
        let mut shown = self.subject.list(gateway, self.account, TURNS + 1).await?;
        let has_earlier = work::cut(&mut shown, TURNS);
        let (end, budget) = match self.subject {
            Subject::Task(_, end) => (end, TASK_BUDGET),
            Subject::Peer(..) => (Place::END, TURN_BUDGET),
        };
        self.transcripts.retain(|id, _| shown.iter().any(|work| work.task.id == *id));
        for Work { task, .. } in &shown {
            self.transcripts
                .entry(task.id)
                .or_default()
                .catch_up(&gateway.ledger.tasks, task, end, budget)
                .await?;
        }
        self.unfinished =
            shown.iter().filter(|work| work.task.finished_at.is_none()).map(|work| work.task.id.0).collect();
        live::html(TurnsView {
            turns: shown.iter().rev().map(|work| (work, &self.transcripts[&work.task.id])).collect(),
            undone: &self.undone,
            has_earlier,
            is_one_task: matches!(self.subject, Subject::Task(..)),
            looks_back: end.position != Place::END.position,
        })
    }

    fn subjects(&self) -> Vec<Uuid> {
        let peer = if let Subject::Peer(peer, _) = self.subject { Some(peer.0) } else { None };
        self.unfinished.iter().copied().chain(peer).collect()
    }
}

impl TurnsView<'_> {
    /// Tokens used and available, as last reported.
    fn context(&self) -> Option<(i64, i64)> {
        let context = self.turns.iter().rev().find_map(|(work, _)| work.highlights.context)?;
        Some((context.used.try_into().ok()?, context.size.try_into().ok().filter(|&size| size > 0)?))
    }

    /// The ports of the servers that the latest work may have left running. 0 stands for one that is not known.
    fn servers(&self) -> Option<(WorkspaceId, Vec<u16>)> {
        let works = || self.turns.iter().rev().map(|(work, _)| work);
        let listening = works().map(|work| work.task.progress().ports).find(|ports| !ports.is_empty());
        let last = works().find(|work| work.task.finished_at.is_some());
        let ports = listening.or_else(|| last?.turn().background.map(|_| vec![0]))?;
        Some((works().next()?.workspace()?, ports))
    }

    /// A task's arguments and the fields of its result.
    fn particulars(&self, work: &Work) -> Vec<(String, String)> {
        let fields = work.arguments().into_iter().chain(work.task.details.as_deref().cloned()).flatten();
        let says_something = |value: &Value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty);
        let text = |value: Value| self.brief(&value.as_str().map_or_else(|| value.to_string(), Into::into));
        fields.filter(|(_, value)| says_something(value)).map(|(name, value)| (name, text(value))).collect()
    }

    fn brief(&self, text: &str) -> String {
        budget::brief(text, VALUE_WEIGHT)
    }
}

pub async fn cancel(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<TaskId>,
) -> PageResult<Redirect> {
    let work = work::get(&gateway, person.account_id, id).await?;
    tools::act(&gateway, &person, TaskCancel { task_id: id }, tools::nothing()).await?;
    Ok(Redirect::to(&work.page()))
}

pub async fn close(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<PeerId>,
) -> PageResult<Redirect> {
    gateway.ledger.peers.find(person.account_id, id).await?.ok_or_else(missing)?;
    tools::act(&gateway, &person, AgentClosePeer { peer_id: id }, tools::nothing()).await?;
    Ok(Redirect::to(&format!("/peers/{id}")))
}

/// The tasks that were lately undone in a workspace.
async fn undone_in(
    gateway: &Gateway,
    account: AccountId,
    workspace: Option<WorkspaceId>,
) -> Result<Vec<TaskId>> {
    let Some(workspace) = workspace else { return Ok(Vec::new()) };
    let recent = Filter { workspace_id: Some(workspace), ..Filter::default() };
    let mut undos = gateway.ledger.tasks.list(account, recent, RECENT_TASKS).await?;
    undos.retain(|task| task.tool == WorkspaceUndo::NAME && task.status() == Status::Completed);
    let mut undone = Vec::new();
    for undo in work::describe(gateway, undos).await? {
        // An undo that was itself undone does not count.
        if undo.highlights.shortfall.is_none() && !undone.contains(&undo.task.id) {
            let arguments = undo.arguments().and_then(|arguments| WorkspaceUndo::deserialize(arguments).ok());
            undone.extend(arguments.filter(|it| it.paths.is_empty()).map(|it| it.task_id));
        }
    }
    Ok(undone)
}
