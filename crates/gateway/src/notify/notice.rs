//! What a notification says. It is written when it is sent, so one that no longer holds is never sent.

use chrono::{DateTime, Utc};
use longarm_protocol::{Approval, Code, Fields, Result, Status, budget, fields};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{channels::Channel, outbox::Queued};
use crate::{
    Gateway,
    devices::{self, Device},
    peers,
    tasks::{self, Task, approvals, history, output},
    tools::catalogue,
};

/// Three of these stay under the 4 KB past which ntfy turns a message into an attachment.
const EXCERPT_WEIGHT: usize = 2_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[sqlx(type_name = "text")]
pub enum Event {
    #[serde(rename = "task.needs_approval")]
    #[sqlx(rename = "task.needs_approval")]
    NeedsApproval,
    #[serde(rename = "task.ended")]
    #[sqlx(rename = "task.ended")]
    Ended,
    #[serde(rename = "device.offline")]
    #[sqlx(rename = "device.offline")]
    Offline,
}

impl Event {
    pub const ALL: [Self; 3] = [Self::NeedsApproval, Self::Ended, Self::Offline];
}

pub struct Notice {
    pub id: Uuid,
    /// Absent in a test message.
    pub event: Option<Event>,
    pub at: DateTime<Utc>,
    /// Our own words only, so it is safe in a header.
    pub title: String,
    pub sentence: String,
    pub url: String,
    /// For programs.
    pub facts: Fields,
    /// Prompts and output, if the channel asked for them.
    pub content: Fields,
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
            facts: Fields::new(),
            content: Fields::new(),
        }
    }

    /// `None` if there is nothing left to tell.
    pub async fn of(gateway: &Gateway, channel: &Channel, queued: &Queued) -> Result<Option<Self>> {
        let device = devices::get(gateway, channel.account_id, queued.device_id).await?;
        let notice = Self {
            id: queued.id,
            event: Some(queued.event),
            at: queued.created_at,
            facts: fields! { "device_id": device.id, "device_name": device.name },
            ..Self::test(gateway)
        };
        let Some(task) = queued.task_id else { return notice.about_offline(gateway, &device).await };
        let task = match tasks::get(&gateway.db, channel.account_id, task).await {
            Err(error) if error.code == Code::NotFound => return Ok(None),
            task => task?,
        };
        let approval = task.pending_approval();
        if queued.approval.as_ref().map(|asked| asked.id) != approval.map(|pending| pending.id) {
            return Ok(None);
        }
        let mut notice = notice.about_task(gateway, &device, &task).await?;
        if channel.with_content {
            notice.content = content(gateway, &task, approval).await?;
        }
        Ok(Some(notice))
    }

    async fn about_offline(mut self, gateway: &Gateway, device: &Device) -> Result<Option<Self>> {
        let open = tasks::unfinished(&gateway.db, device.id).await?.len();
        if open == 0 || devices::is_online(gateway, device).await {
            return Ok(None);
        }
        let tasks = if open == 1 { "task" } else { "tasks" };
        self.title = "Computer offline".into();
        self.sentence = format!("{} went offline with {open} unfinished {tasks}.", device.name);
        Ok(Some(self))
    }

    async fn about_task(mut self, gateway: &Gateway, device: &Device, task: &Task) -> Result<Self> {
        let peer = match task.peer_id {
            Some(peer) => peers::find(gateway, task.account_id, peer).await?,
            None => None,
        };
        let worker = match &peer {
            Some(peer) => budget::brief(&peer.runtime, 160),
            None => format!("“{}”", catalogue().title(&task.tool)),
        };
        let exit_code = task.details.as_ref().and_then(|details| details.get("exit_code")?.as_i64());
        let (title, happened) = match (task.status(), exit_code) {
            (Status::NeedsApproval, _) => ("Approval needed".into(), "is waiting for your approval".into()),
            (Status::Completed, Some(code)) if code != 0 => {
                ("Task ended".into(), format!("ended with exit code {code}"))
            }
            (Status::Completed, _) => ("Task completed".into(), "has finished".into()),
            (Status::Expired, _) => ("Task expired".into(), "waited too long and never started".into()),
            (Status::Failed, _) => ("Task failed".into(), "has failed".into()),
            (status, _) => (format!("Task {status}"), format!("was {status}")),
        };
        let approval = task.pending_approval().map(|approval| approval.id);
        (self.title, self.sentence) = (title, format!("{worker} on {} {happened}.", device.name));
        self.url = match approval {
            Some(approval) => approvals::url(gateway, task.id, approval),
            None => format!("{}/tasks/{}", gateway.public_url, task.id),
        };
        self.facts.extend(fields! {
            "task_id": task.id,
            "tool": task.tool,
            "status": task.status(),
            "exit_code": exit_code,
            "error_code": task.error.as_ref().map(|error| error.code),
            "approval_id": approval,
            "workspace_id": task.workspace_id,
            "ai_session_id": task.ai_session_id,
        });
        self.facts.extend(peer.map(|peer| (peer.kind.id_field().into(), peer.id.to_string().into())));
        Ok(self)
    }

    /// For people.
    pub fn text(&self) -> String {
        let content = self
            .content
            .iter()
            .map(|(name, text)| format!("\n\n{name}: {}", text.as_str().unwrap_or_default()));
        format!("{}\n{}{}", self.sentence, self.url, content.collect::<String>())
    }

    pub fn data(&self) -> Fields {
        let mut data = fields! { "text": self.sentence, "url": self.url };
        data.extend(self.facts.clone().into_iter().chain(self.content.clone()));
        data
    }
}

async fn content(gateway: &Gateway, task: &Task, approval: Option<&Approval>) -> Result<Fields> {
    let brief = |text: &str| budget::brief(text, EXCERPT_WEIGHT);
    if let Some(approval) = approval {
        return Ok(fields! { "summary": brief(&approval.summary) });
    }
    let arguments = history::arguments(&gateway.db, task).await?;
    let tail = output::tail(&gateway.db, task, EXCERPT_WEIGHT).await?;
    let cut = if (tail.len() as i64) < task.output_length { "…" } else { "" };
    Ok(fields! {
        "request": history::request_in(&arguments).map(brief),
        "output": (!tail.is_empty()).then(|| format!("{cut}{}", anstream::adapter::strip_str(&tail))),
        "error": task.error.as_ref().map(|error| brief(&error.message)),
    })
}
