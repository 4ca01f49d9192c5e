//! The page of a task, and that of a peer with its latest turns.

use std::{collections::HashMap, sync::Arc, time::Duration};

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    response::Redirect,
};
use longarm_ledger::{
    peers::{Kind, Peer},
    tasks::{history::Filter, output::Place},
};
use longarm_protocol::{
    AccountId, Fields, PeerId, Result, TaskId, budget, fields_of,
    tools::{AgentSendPeer, SessionSend, TaskCancel},
};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    Frame, Ids, act,
    live::{self, Live, Region},
    missing,
    transcript::Transcript,
    words,
    work::{self, Work},
};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn},
};

const TURNS: usize = 6;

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
    /// Makes sending the form twice run it once.
    nonce: Uuid,
}

impl Conversation {
    fn heading(&self) -> &str {
        let peer = self.peer.as_ref().map(|peer| peer.name.as_ref().unwrap_or(&peer.runtime));
        peer.map_or(self.latest.tool_title(), |name| name)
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
    let is_whole_peer = matches!(subject, Subject::Peer(..));
    let region = Turns { account, subject, transcripts: HashMap::new(), unfinished: Vec::new() };
    live.show(region, |turns| {
        let nonce = Uuid::new_v4();
        Frame::new(person, "/").around(|frame| Conversation {
            frame,
            latest,
            peer,
            is_whole_peer,
            turns,
            nonce,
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
    transcripts: HashMap<TaskId, Transcript>,
    unfinished: Vec<Uuid>,
}

#[derive(Template)]
#[template(path = "console/parts/turns.html")]
struct TurnsView<'a> {
    /// Oldest first.
    turns: Vec<(&'a Work, &'a Transcript)>,
    has_earlier: bool,
    is_one_task: bool,
    /// The page shows a stretch before the end of its task.
    looks_back: bool,
    is_offline: bool,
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
        let device = gateway
            .ledger
            .devices
            .get(self.account, shown.first().ok_or_else(missing)?.task.device_id)
            .await?;
        let is_offline = !self.unfinished.is_empty() && !gateway.ledger.links.is_online(&device).await;
        live::html(TurnsView {
            turns: shown.iter().rev().map(|work| (work, &self.transcripts[&work.task.id])).collect(),
            has_earlier,
            is_one_task: matches!(self.subject, Subject::Task(..)),
            looks_back: end.position != Place::END.position,
            is_offline,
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
    act(&gateway, &person, TaskCancel { task_id: id }, Fields::new()).await?;
    Ok(Redirect::to(&work.page()))
}

#[derive(Deserialize)]
pub struct FollowUp {
    message: String,
    nonce: Uuid,
}

pub async fn send(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<PeerId>,
    Form(form): Form<FollowUp>,
) -> PageResult<Redirect> {
    let peer = gateway.ledger.peers.find(person.account_id, id).await?.ok_or_else(missing)?;
    // Browsers send a text box's line ends as CRLF. The token differs for another message in the same form.
    let (message, token) =
        (form.message.replace("\r\n", "\n"), Uuid::new_v5(&form.nonce, form.message.as_bytes()));
    let shared = fields_of(json!({ "retry_token": token, "ai_session_id": peer.ai_session_id }));
    let (files, images) = (Vec::new(), Vec::new());
    match peer.kind {
        Kind::Model => {
            let send = SessionSend {
                session_id: id,
                message,
                files,
                images,
                reload: false,
                include_reasoning: false,
                max_output_tokens: None,
            };
            act(&gateway, &person, send, shared).await?;
        }
        Kind::Agent => {
            let (workspace_id, workflow_id) =
                (peer.workspace_id.ok_or_else(missing)?, peer.workflow_id.as_deref().cloned());
            act(
                &gateway,
                &person,
                AgentSendPeer {
                    attachments: Vec::new(),
                    workspace_id,
                    peer_id: id,
                    message,
                    workflow_id,
                    files,
                    images,
                    local_ports: Vec::new(),
                    model: None,
                    effort: None,
                    plan_first: false,
                },
                shared,
            )
            .await?;
        }
    }
    Ok(Redirect::to(&format!("/peers/{id}")))
}
