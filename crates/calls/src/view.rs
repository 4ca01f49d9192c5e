//! A stored task or peer as callers see it.

use std::{collections::HashMap, sync::Arc};

use longarm_ledger::{
    Ledger,
    peers::{Kind, Peer},
    tasks::{
        Snapshot, Task,
        history::{self, Context},
    },
};
use longarm_protocol::{
    ApprovalId, Error, Fields, PeerId, Result, Status, TaskId, WorkspaceId, budget,
    frames::Operation,
    tools::{
        Highlights, LatestTurn, ListedPeer, OpenQuestion, PendingApproval, Summary, TaskHeading, TaskLine,
        TaskView, TurnInBrief,
    },
};
use serde::Deserialize;

use crate::{
    advice::{self, Circumstances},
    catalogue::catalogue,
    standing,
};

const TAIL: usize = 4_000;

/// The most of an error or of an approval's summary in a result.
const MESSAGE: usize = 5_000;

/// The most of either, or of the request, in a line of a list.
const LINE_MESSAGE: usize = 280;

/// The most that a computer may add to `next`.
const ADVICE: usize = 3_000;

/// Room for `next`, `cursor` and the envelope, which are added after the output is measured.
const RESERVE: usize = 2_000;

/// The device's fields never take the room of a useful page of output.
const MAX_RESULT: usize = 16_000;

/// The page on which a person decides.
pub fn approval_url(public_url: &str, task: TaskId, approval: ApprovalId) -> String {
    format!("{public_url}/tasks/{task}/approvals/{approval}")
}

pub fn highlights(task: &Task) -> Highlights {
    catalogue().highlights(&task.tool, task.details.as_deref())
}

/// A task may move to a worktree of its own.
pub fn workspace(task: &Task) -> Option<WorkspaceId> {
    let moved_to =
        task.details.as_ref().and_then(|details| Deserialize::deserialize(details.get("workspace_id")?).ok());
    moved_to.or(task.workspace_id)
}

pub fn summary_of(operation: &Operation) -> Option<Summary> {
    catalogue().summary(operation)
}

pub fn summary(context: &Context) -> Option<Summary> {
    context.summary.as_deref().cloned().or_else(|| catalogue().summary(context.operation.as_ref()?))
}

#[derive(Clone, Copy)]
pub struct Views<'a> {
    pub ledger: &'a Ledger,
    pub public_url: &'a str,
}

/// How a call came to its task.
pub(crate) struct Sighting {
    /// Where in the output to start.
    pub position: i64,
    pub replayed: bool,
    pub online: bool,
}

impl Views<'_> {
    pub(crate) async fn task(self, snapshot: &Snapshot, sighting: Sighting) -> Result<TaskView> {
        let (task, tasks, Sighting { position, replayed, online }) =
            (&snapshot.task, &self.ledger.tasks, sighting);
        let (heading, peer) = self.heading(task, MESSAGE).await?;
        let has_advice = task.details.as_ref().is_some_and(|details| details.contains_key("advice"));
        let advice = has_advice.then(|| budget::brief(&task.progress().advice.join(" "), ADVICE));
        let mut room = budget::RESULT - RESERVE - budget::weight_of_json(&heading);
        room -= advice.as_deref().map_or(0, budget::weight);
        let fitted = Fitted::of(task, if task.output_length > 0 { MAX_RESULT.min(room) } else { room });
        room -= fitted.weight;

        let whole = snapshot.output.as_ref().filter(|whole| position == 0 && budget::weight(whole) <= room);
        let (mut output, mut end) = match whole {
            Some(whole) => (whole.clone(), task.output_length),
            None => Box::pin(tasks.page(task, position, room)).await?,
        };
        let mut tail = None;
        if end < task.output_length && heading.status.is_final() {
            let kept = budget::head(&output, room.saturating_sub(TAIL)).len();
            end -= (output.len() - kept) as i64;
            output.truncate(kept);
            tail = Some(Box::pin(tasks.tail(task, TAIL)).await?);
        }
        let held_by =
            if advice::is_held_up(task) { Box::pin(self.turn_that_asks(task)).await? } else { None };
        let (more, open_peer) = (end < task.output_length, peer.filter(|peer| !peer.closed));
        let highlights = highlights(task);
        Ok(TaskView {
            standing: standing::of(task, &highlights, online),
            heading,
            replayed,
            result: fitted.fields,
            omitted_as_too_large: (!fitted.omitted.is_empty())
                .then(|| budget::brief(&fitted.omitted.join(", "), 200)),
            output,
            cursor: end.to_string(),
            more,
            tail,
            next: advice::next(
                task,
                &Circumstances { highlights, replayed, online, more, open_peer, held_by, advice },
            ),
            artifacts: if position == 0 { tasks.artifacts(task).await? } else { Vec::new() },
            created_at: task.created_at,
            updated_at: task.updated_at,
        })
    }

    /// An earlier turn of the task's peer that waits for a person.
    async fn turn_that_asks(self, task: &Task) -> Result<Option<TaskId>> {
        let Some(peer) = task.peer_id else { return Ok(None) };
        let open = history::Filter {
            peer_id: Some(peer),
            finished: Some(false),
            urgent_first: true,
            ..Default::default()
        };
        let first = self.ledger.tasks.list(task.account_id, open, 1).await?.pop();
        Ok(first.filter(|first| first.pending_approval().is_some()).map(|first| first.id))
    }

    /// The lines of a list.
    pub async fn lines(self, tasks: Vec<Task>) -> Result<Vec<TaskLine>> {
        let mut lines = Vec::new();
        for (task, context) in self.ledger.tasks.with_context(tasks).await? {
            let summary = summary(&context);
            let summary = summary.as_ref().map_or(catalogue().title(&task.tool), Summary::text);
            lines.push(TaskLine {
                heading: self.heading(&task, LINE_MESSAGE).await?.0,
                summary: budget::brief(summary.trim(), LINE_MESSAGE),
                exit_code: highlights(&task).exit_code,
                created_at: task.created_at,
                tool: task.tool,
                tail: None,
            });
        }
        Ok(lines)
    }

    pub(crate) async fn latest_turns(self, peers: &[PeerId]) -> Result<HashMap<PeerId, LatestTurn>> {
        let (tasks, mut turns) = (&self.ledger.tasks, HashMap::new());
        for (task, context) in tasks.with_context(tasks.latest_of(peers).await?).await? {
            let last_message = match summary(&context) {
                Some(Summary::Request(request)) => Some(budget::brief(request.trim(), LINE_MESSAGE)),
                _ => None,
            };
            let last_output = Some(tasks.tail(&task, LINE_MESSAGE).await?).filter(|tail| !tail.is_empty());
            let (status, last_task_id, updated_at) = (task.status(), task.id, task.updated_at);
            let turn = LatestTurn {
                path: context.folder,
                status,
                last_task_id,
                last_message,
                last_output,
                updated_at,
            };
            turns.extend(task.peer_id.map(|peer| (peer, turn)));
        }
        Ok(turns)
    }

    /// The start of a task's message and the end of its answer, each weighing at most `weight`.
    pub async fn turn(self, task: &Task, weight: usize) -> Result<TurnInBrief> {
        let (operation, output) =
            (self.ledger.tasks.operation(task).await?, self.ledger.tasks.tail(task, weight).await?);
        let message = match catalogue().summary(&operation) {
            Some(Summary::Request(request)) => Some(budget::brief(&request, weight)),
            _ => None,
        };
        Ok(TurnInBrief {
            task_id: task.id,
            tool: task.tool.clone(),
            peer_id: task.peer_id,
            status: task.status(),
            created_at: task.created_at,
            message,
            told: budget::fitted(task.progress().told, weight),
            output_cut: ((output.len() as i64) < task.output_length)
                .then_some("Only the end is here; task_status gives it all."),
            output,
            error: brief_error(task, weight),
        })
    }

    async fn heading(self, task: &Task, message_weight: usize) -> Result<(TaskHeading, Option<Arc<Peer>>)> {
        let device = self.ledger.devices.get(task.account_id, task.device_id).await?;
        let peer = match task.peer_id {
            Some(id) => self.ledger.peers.find(task.account_id, id).await?,
            None => None,
        };
        let status = task.status();
        let heading = TaskHeading {
            task_id: task.id,
            status,
            device_id: device.id,
            device_name: device.name.clone(),
            workspace_id: workspace(task),
            ai_session_id: task.ai_session_id,
            cancel_requested: (task.cancel_requested && !status.is_final()).then_some(true),
            started: match status {
                Status::Cancelled => Some(task.has_started()),
                Status::Completed => None,
                _ => task.progress().started,
            },
            start_at: task.held_until,
            expires_at: (status == Status::Queued).then_some(task.expires_at),
            error: brief_error(task, message_weight),
            question: task.pending_approval().and_then(|question| {
                let options = question.options.as_ref()?;
                Some(OpenQuestion {
                    question_id: question.id,
                    text: budget::brief(&question.detail, 2 * message_weight),
                    options: options[..budget::count_within(options, message_weight)].to_vec(),
                    url: approval_url(self.public_url, task.id, question.id),
                })
            }),
            approval: task.pending_approval().filter(|it| it.options.is_none()).map(|approval| {
                PendingApproval {
                    approval_id: approval.id,
                    summary: budget::brief(&approval.summary, message_weight),
                    url: approval_url(self.public_url, task.id, approval.id),
                }
            }),
            peer_id: peer.as_ref().and_then(|peer| peer.id_as(Kind::Agent)),
            session_id: peer.as_ref().and_then(|peer| peer.id_as(Kind::Model)),
            workflow_id: peer.as_ref().and_then(|peer| peer.workflow_id.as_deref().cloned()),
        };
        Ok((heading, peer))
    }
}

fn brief_error(task: &Task, weight: usize) -> Option<Error> {
    task.error.as_ref().map(|error| error.brief(weight))
}

/// The device's fields that fit in a result, and the names of those that do not.
#[derive(Default)]
struct Fitted {
    fields: Fields,
    weight: usize,
    omitted: Vec<String>,
}

impl Fitted {
    fn of(task: &Task, room: usize) -> Self {
        let mut fitted = Self::default();
        let fields = task.details.as_deref().into_iter().flatten();
        for (name, value) in fields.filter(|(name, _)| !TaskView::OWN_FIELDS.contains(&name.as_str())) {
            let weight = budget::weight_of_json(&(name, value));
            if fitted.weight + weight > room {
                fitted.omitted.push(name.clone());
            } else {
                fitted.weight += weight;
                fitted.fields.insert(name.clone(), value.clone());
            }
        }
        fitted
    }
}

pub(crate) fn peer(peer: &Peer) -> ListedPeer {
    let only_for = |kind, text: Option<&String>| text.filter(|_| peer.kind == kind).cloned();
    ListedPeer {
        peer_id: peer.id_as(Kind::Agent),
        session_id: peer.id_as(Kind::Model),
        name: only_for(Kind::Agent, peer.name.as_deref()),
        title: only_for(Kind::Model, peer.name.as_deref()),
        agent: only_for(Kind::Agent, Some(&peer.runtime)),
        model: only_for(Kind::Model, Some(&peer.runtime)),
        device_id: peer.device_id,
        workspace_id: peer.workspace_id,
        ai_session_id: peer.ai_session_id,
        workflow_id: peer.workflow_id.as_deref().cloned(),
        closed: peer.closed.then_some(true),
        created_at: peer.created_at,
        latest: None,
    }
}
