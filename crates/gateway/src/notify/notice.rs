//! What a notification says. It is written when it is sent, so one that no longer holds is never sent.

use chrono::{DateTime, Utc};
use longarm_calls::{catalogue, schedule_view, standing, view};
use longarm_ledger::{devices::Device, peers::Kind, tasks::Task};
use longarm_protocol::{
    AiSessionId, ApprovalId, Code, DeviceId, PeerId, Result, ScheduleId, Status, TaskId, WorkspaceId, budget,
    fields_of,
    tools::{AgentAttempt, Standing, Tool},
};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use uuid::Uuid;

use super::{channels::Channel, outbox::Queued};
use crate::{state::Gateway, words};

/// Three of these stay under the 4 KB past which ntfy turns a message into an attachment.
const EXCERPT_WEIGHT: usize = 2_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[sqlx(type_name = "text")]
pub enum Event {
    #[serde(rename = "task.needs_approval")]
    #[sqlx(rename = "task.needs_approval")]
    NeedsApproval,
    #[serde(rename = "task.needs_input")]
    #[sqlx(rename = "task.needs_input")]
    NeedsInput,
    #[serde(rename = "task.ended")]
    #[sqlx(rename = "task.ended")]
    Ended,
    #[serde(rename = "device.offline")]
    #[sqlx(rename = "device.offline")]
    Offline,
    /// Each of a person's channels is told, and no subscription.
    #[serde(rename = "schedule.paused")]
    #[sqlx(rename = "schedule.paused")]
    SchedulePaused,
}

impl Event {
    /// Those that can be chosen.
    pub const ALL: [Self; 4] = [Self::NeedsApproval, Self::NeedsInput, Self::Ended, Self::Offline];
}

/// Serialised, it is what a program gets.
#[derive(Serialize)]
pub struct Notice {
    #[serde(skip)]
    pub id: Uuid,
    /// Absent in a test message.
    #[serde(skip)]
    pub event: Option<Event>,
    #[serde(skip)]
    pub at: DateTime<Utc>,
    /// Our own words only, so it is safe in a header.
    #[serde(skip)]
    pub title: String,
    #[serde(rename = "text")]
    pub sentence: String,
    pub url: String,
    #[serde(flatten)]
    device: Option<AboutDevice>,
    #[serde(flatten)]
    task: Option<AboutTask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schedule_id: Option<ScheduleId>,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
struct AboutDevice {
    device_id: DeviceId,
    device_name: String,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct AboutTask {
    task_id: TaskId,
    tool: String,
    status: Status,
    exit_code: Option<i32>,
    error_code: Option<Code>,
    approval_id: Option<ApprovalId>,
    question_id: Option<ApprovalId>,
    workspace_id: Option<WorkspaceId>,
    ai_session_id: Option<AiSessionId>,
    peer_id: Option<PeerId>,
    session_id: Option<PeerId>,
}

/// Prompts and output, for a channel that asked for them.
#[skip_serializing_none]
#[derive(Default, Serialize)]
struct Content {
    summary: Option<String>,
    request: Option<String>,
    output: Option<String>,
    error: Option<String>,
}

impl Notice {
    pub fn test(gateway: &Gateway) -> Self {
        Self {
            id: Uuid::new_v4(),
            event: None,
            at: Utc::now(),
            title: "Longarm test".into(),
            sentence: "Notifications will arrive here.".into(),
            url: gateway.public_url.clone(),
            device: None,
            task: None,
            schedule_id: None,
            content: Content::default(),
        }
    }

    /// `None` if there is nothing left to tell.
    pub async fn of(gateway: &Gateway, channel: &Channel, queued: &Queued) -> Result<Option<Self>> {
        let device = gateway.ledger.devices.get(channel.account_id, queued.device_id).await?;
        let notice = Self {
            id: queued.id,
            event: Some(queued.event),
            at: queued.created_at,
            device: Some(AboutDevice { device_id: device.id, device_name: device.name.clone() }),
            ..Self::test(gateway)
        };
        if let Some(schedule) = queued.schedule_id {
            return notice.about_schedule(gateway, channel, schedule).await;
        }
        let Some(task) = queued.task_id else { return notice.about_offline(gateway, &device).await };
        let task = match gateway.ledger.tasks.get(channel.account_id, task).await {
            Err(error) if error.code == Code::NotFound => return Ok(None),
            task => task?,
        };
        let approval = task.pending_approval();
        // Such as an answer that arrived, or a background command that ended without a word from the agent.
        let is_routine = catalogue().get(&task.tool).is_some_and(|tool| tool.is_inner)
            && (task.status(), task.output_length) == (Status::Completed, 0);
        let is_known = channel.grant_id.is_none() && standing::was_denied(&task);
        if is_routine
            || task.tool == AgentAttempt::NAME
            || is_known
            || queued.approval.as_ref().map(|asked| asked.id) != approval.map(|pending| pending.id)
        {
            return Ok(None);
        }
        let mut notice = notice.about_task(gateway, &device, &task).await?;
        if channel.with_content {
            notice.content = content(gateway, &task).await?;
        }
        Ok(Some(notice))
    }

    async fn about_schedule(
        mut self,
        gateway: &Gateway,
        channel: &Channel,
        id: ScheduleId,
    ) -> Result<Option<Self>> {
        let schedule = match gateway.ledger.schedules.get(channel.account_id, id).await {
            Err(error) if error.code == Code::NotFound => return Ok(None),
            schedule => schedule?,
        };
        let Some(cause) = schedule_view::pause_in_words(&schedule) else { return Ok(None) };
        let name = schedule.name.as_deref().map_or(catalogue().title(&schedule.tool), String::as_str);
        (self.title, self.sentence) =
            ("Schedule paused".into(), format!("The schedule “{}” is paused. {cause}", words::exact(name)));
        (self.url, self.schedule_id) = (format!("{}/schedules", gateway.public_url), Some(id));
        Ok(Some(self))
    }

    async fn about_offline(mut self, gateway: &Gateway, device: &Device) -> Result<Option<Self>> {
        let count = gateway.ledger.tasks.count_unfinished(device.id).await?;
        let open = count.all - count.held;
        if open == 0 || gateway.ledger.links.is_online(device).await {
            return Ok(None);
        }
        self.title = "Computer offline".into();
        self.sentence = format!("{} is offline with {}.", device.name, words::count(open, "unfinished task"));
        Ok(Some(self))
    }

    async fn about_task(mut self, gateway: &Gateway, device: &Device, task: &Task) -> Result<Self> {
        let peer = match task.peer_id {
            Some(peer) => gateway.ledger.peers.find(task.account_id, peer).await?,
            None => None,
        };
        let worker = match &peer {
            Some(peer) => budget::brief(&peer.runtime, 160),
            None => format!("“{}”", catalogue().title(&task.tool)),
        };
        let highlights = view::highlights(task);
        let (Standing { label, happened, .. }, exit_code) =
            (standing::of(task, &highlights, true), highlights.exit_code);
        let approval = task.pending_approval().map(|approval| approval.id);
        (self.title, self.sentence) = (label.into(), format!("{worker} on {} {happened}.", device.name));
        self.url = match approval {
            Some(approval) => view::approval_url(&gateway.public_url, task.id, approval),
            None => format!("{}/tasks/{}", gateway.public_url, task.id),
        };
        self.task = Some(AboutTask {
            task_id: task.id,
            tool: task.tool.clone(),
            status: task.status(),
            exit_code,
            error_code: task.error.as_ref().map(|error| error.code),
            approval_id: approval.filter(|_| task.status() == Status::NeedsApproval),
            question_id: approval.filter(|_| task.status() == Status::NeedsInput),
            workspace_id: task.workspace_id,
            ai_session_id: task.ai_session_id,
            peer_id: peer.as_ref().and_then(|peer| peer.id_as(Kind::Agent)),
            session_id: peer.and_then(|peer| peer.id_as(Kind::Model)),
        });
        Ok(self)
    }

    pub fn is_urgent(&self) -> bool {
        matches!(self.event, Some(Event::NeedsApproval | Event::NeedsInput))
    }

    /// For people.
    pub fn text(&self) -> String {
        format!("{}\n{}{}", self.sentence, self.url, self.excerpts())
    }

    pub fn excerpts(&self) -> String {
        let content = fields_of(&self.content).into_iter();
        content.map(|(name, text)| format!("\n\n{name}: {}", text.as_str().unwrap_or_default())).collect()
    }
}

async fn content(gateway: &Gateway, task: &Task) -> Result<Content> {
    if let Some(approval) = task.pending_approval() {
        return Ok(Content {
            summary: Some(budget::brief(&words::exact(&approval.summary), EXCERPT_WEIGHT)),
            ..Content::default()
        });
    }
    let turn = gateway.views().turn(task, EXCERPT_WEIGHT).await?;
    let cut = if turn.output_cut.is_some() { "…" } else { "" };
    Ok(Content {
        summary: None,
        request: turn.message,
        output: (!turn.output.is_empty())
            .then(|| format!("{cut}{}", anstream::adapter::strip_str(&turn.output))),
        error: turn.error.map(|error| error.message),
    })
}
