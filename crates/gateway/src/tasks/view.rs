//! A task as callers see it.

use chrono::SecondsFormat;
use longarm_protocol::{Fields, Result, Status, budget, fields, tools::IMAGES_FIELD};

use super::{Snapshot, Task, approvals, output};
use crate::{Gateway, devices, peers};

const TAIL: usize = 4_000;
const SUMMARY: usize = 2_000;
const ERROR: usize = 5_000;

/// Room for `next`, `cursor` and the envelope, which are added after the output is measured.
const RESERVE: usize = 2_000;

/// The device's fields never take the room of a useful page of output.
const MAX_DETAILS: usize = 16_000;

pub struct View<'a> {
    pub snapshot: &'a Snapshot,
    /// Where in the output to start.
    pub position: i64,
    pub replayed: bool,
    pub online: bool,
}

impl View<'_> {
    pub async fn fields(&self, gateway: &Gateway) -> Result<Fields> {
        let task = &self.snapshot.task;
        let mut view = heading(gateway, task).await?;
        view.insert("replayed".into(), self.replayed.into());
        let mut details = task.details.as_deref().cloned().unwrap_or_default();
        let images = details.shift_remove(IMAGES_FIELD);
        let mut room = budget::RESULT - RESERVE - budget::weight_of_json(&view);
        room -= add_details(&mut view, details, if task.output_length > 0 { MAX_DETAILS } else { room });

        let whole =
            self.snapshot.output.as_ref().filter(|whole| self.position == 0 && budget::weight(whole) <= room);
        let (mut output, mut end) = match whole {
            Some(whole) => (whole.clone(), task.output_length),
            None => Box::pin(output::page(&gateway.db, task, self.position, room)).await?,
        };
        let mut tail = None;
        if end < task.output_length && task.status.is_final() {
            let kept = budget::head(&output, room.saturating_sub(TAIL)).len();
            end -= (output.len() - kept) as i64;
            output.truncate(kept);
            tail = Some(Box::pin(output::tail(&gateway.db, task, TAIL)).await?);
        }
        let more = end < task.output_length;
        view.insert("output".into(), output.into());
        view.extend(
            fields! { "cursor": end.to_string(), "more": more, "tail": tail, "next": self.next(more) },
        );
        view.extend(images.filter(|_| self.position == 0).map(|images| (IMAGES_FIELD.into(), images)));
        Ok(view)
    }

    fn next(&self, more: bool) -> String {
        let task = &self.snapshot.task;
        let advice = match task.status() {
            Status::NeedsApproval => {
                "Show the user approval.summary and approval.url, then call task_status with task_id and cursor."
            }
            Status::Queued | Status::Running if !self.online => {
                "The computer is offline; the task is safe and goes on when it returns, so tell the user and check task_status later."
            }
            Status::Queued | Status::Running => {
                "Call task_status with task_id and cursor to wait for it; do not send it again."
            }
            _ if more => {
                "It has ended, and tail is how the output ends; call task_status with task_id and cursor for the rest."
            }
            Status::Completed if task.peer_id.is_some() => {
                "It is done; the conversation keeps its history for your next message."
            }
            Status::Completed => "It is done.",
            Status::Failed => "Mend what error.message names, then call again with a new retry_token.",
            Status::Cancelled if !task.has_started() => "It was cancelled before it started.",
            Status::Cancelled => "It was cancelled; whatever it had already changed stays changed.",
            Status::Expired => {
                "It waited too long and never started; call again with a new retry_token if it is still wanted."
            }
            Status::Interrupted => {
                "It may have run in part; check what changed before calling again with a new retry_token."
            }
        };
        if !self.replayed {
            return advice.into();
        }
        let first = task.created_at.to_rfc3339_opts(SecondsFormat::Secs, true);
        format!(
            "This repeats the call made at {first}, and running it again takes a new retry_token. {advice}"
        )
    }
}

/// What identifies a task and says how it stands.
pub async fn heading(gateway: &Gateway, task: &Task) -> Result<Fields> {
    let device = devices::get(gateway, task.account_id, task.device_id).await?;
    let mut heading = fields! {
        "task_id": task.id,
        "status": task.status(),
        "device_id": device.id,
        "device_name": device.name,
        "workspace_id": task.workspace_id,
        "ai_session_id": task.ai_session_id,
        "cancel_requested": (task.cancel_requested && !task.status.is_final()).then_some(true),
        "started": (task.status == Status::Cancelled).then(|| task.has_started()),
        "expires_at": (task.status == Status::Queued).then_some(task.expires_at),
        "error": task.error.as_ref().map(|error| error.code.because(budget::brief(&error.message, ERROR))),
        "approval": task.pending_approval().map(|approval| fields! {
            "approval_id": approval.id,
            "summary": budget::brief(&approval.summary, SUMMARY),
            "url": approvals::url(gateway, task.id, approval.id),
        }),
    };
    if let Some(id) = task.peer_id
        && let Some(peer) = peers::find(gateway, task.account_id, id).await?
    {
        heading.insert(peer.kind.id_field().into(), id.to_string().into());
        heading.extend(fields! { "workflow_id": peer.workflow_id });
    }
    Ok(heading)
}

/// Adds the device's fields that fit in `room`, names those that do not, and returns the weight added.
fn add_details(view: &mut Fields, details: Fields, room: usize) -> usize {
    let (mut spent, mut omitted) = (0, Vec::new());
    for (name, value) in details {
        let weight = budget::weight_of_json(&(&name, &value));
        if spent + weight > room {
            omitted.push(name);
        } else if name == "workspace_id" || !view.contains_key(&name) {
            // A task may move to a worktree of its own. It may not restate anything else that the ledger knows.
            spent += weight;
            view.insert(name, value);
        }
    }
    if !omitted.is_empty() {
        view.insert("omitted_as_too_large".into(), budget::brief(&omitted.join(", "), 200).into());
    }
    spent
}
