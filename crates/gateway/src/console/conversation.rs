//! The page of a task, and that of a peer with its latest turns.

use std::{collections::HashMap, sync::Arc, time::Duration};

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    response::Redirect,
};
use longarm_protocol::{
    AccountId, PeerId, Result, TaskId, budget, fields,
    tools::{AgentSendPeer, IMAGES_FIELD, SessionSend, TaskCancel, Tool},
};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::{
    Frame, Ids, act,
    live::{self, Live, Region},
    missing,
    transcript::{Place, Transcript},
    words,
    work::{self, Which, Work},
};
use crate::{
    Gateway, devices,
    peers::{self, Kind, Peer},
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
        Some(peer) => peers::find(gateway, account, peer).await?,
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
        match self {
            Self::Task(id, _) => work::list(&gateway.db, account, Which::One(id), None, limit).await,
            Self::Peer(id, before) => {
                work::list(&gateway.db, account, Which::OfPeer(id), before, limit).await
            }
        }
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
            self.transcripts.entry(task.id).or_default().catch_up(&gateway.db, task, end, budget).await?;
        }
        self.unfinished =
            shown.iter().filter(|work| work.task.finished_at.is_none()).map(|work| work.task.id.0).collect();
        let device =
            devices::get(gateway, self.account, shown.first().ok_or_else(missing)?.task.device_id).await?;
        let is_offline = !self.unfinished.is_empty() && !devices::is_online(gateway, &device).await;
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
        let context = self.turns.iter().rev().find_map(|(work, _)| work.detail("context"))?;
        Some((context["used"].as_i64()?, context["size"].as_i64().filter(|&size| size > 0)?))
    }

    /// A task's arguments and the fields of its result.
    fn particulars<'a>(&self, work: &'a Work) -> Vec<(&'a str, String)> {
        let fields = work.arguments().into_iter().chain(work.task.details.as_deref()).flatten();
        let says_something = |value: &Value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty);
        let shown = fields.filter(|(name, value)| *name != IMAGES_FIELD && says_something(value));
        shown
            .map(|(name, value)| {
                (&**name, self.brief(&value.as_str().map_or_else(|| value.to_string(), Into::into)))
            })
            .collect()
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
    let work = work::get(&gateway.db, person.account_id, id).await?;
    act(&gateway, &person, TaskCancel::NAME, fields! { "task_id": id }).await?;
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
    let peer = peers::find(&gateway, person.account_id, id).await?.ok_or_else(missing)?;
    let (tool, mut arguments) = match peer.kind {
        Kind::Model => (SessionSend::NAME, fields! { "session_id": id }),
        Kind::Agent => (
            AgentSendPeer::NAME,
            fields! {
                "peer_id": id,
                "workspace_id": peer.workspace_id,
                "ai_session_id": peer.ai_session_id,
                "workflow_id": peer.workflow_id,
            },
        ),
    };
    // Browsers send a text box's line ends as CRLF. The token differs for another message in the same form.
    let (message, token) =
        (form.message.replace("\r\n", "\n"), Uuid::new_v5(&form.nonce, form.message.as_bytes()));
    arguments.extend(fields! { "message": message, "retry_token": token });
    act(&gateway, &person, tool, arguments).await?;
    Ok(Redirect::to(&format!("/peers/{id}")))
}
