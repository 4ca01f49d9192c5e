//! Asking a person, for any task. The question goes up in the task's reports, so it survives a restart of the gateway.

use std::time::Duration;

use longarm_protocol::{Approval, ApprovalId, Decision, Note, Result, budget, refuse};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Job;
use crate::journal::Change;

const MAX_SUMMARY_WEIGHT: usize = 600;

/// A person cannot judge more than this, and must be shown all that they approve.
const MAX_DETAIL_BYTES: usize = 64 * 1024;

pub struct Ask {
    /// One line, such as "Run: cargo test".
    pub summary: String,
    /// The exact operation.
    pub detail: String,
    /// What `allow_always` would cover in this workspace, in words that identify it exactly, such as "the command `make`".
    pub always: Option<String>,
}

#[derive(Default)]
pub struct Approvals {
    /// A task shows one question at a time.
    turn: tokio::sync::Mutex<()>,
    open: Mutex<Option<(ApprovalId, oneshot::Sender<Decision>)>>,
}

/// Takes the question down however the wait ends.
struct Asking<'a>(&'a Job);

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.0.edit(|draft| draft.approval = None);
    }
}

impl Job {
    /// Waits for a person to allow the operation. A denial, or no answer in time, is `not_allowed`.
    pub async fn approve(&self, ask: Ask) -> Result<()> {
        let summary =
            budget::brief(&ask.summary.split_whitespace().collect::<Vec<_>>().join(" "), MAX_SUMMARY_WEIGHT);
        if ask.detail.len() > MAX_DETAIL_BYTES {
            refuse!(
                TooLarge,
                "This needs the user's approval, and is over the {MAX_DETAIL_BYTES} bytes that they can be shown. Do it in smaller steps: {summary}"
            );
        }
        let _turn = self.approvals.turn.lock().await;
        let (journal, standing) = (
            &self.daemon.journal,
            format!("allowed always in {}", self.workspace_path.as_deref().unwrap_or_default()),
        );
        if let Some(always) = &ask.always
            && journal.get::<bool>(&standing, always).await?.is_some()
        {
            return Ok(());
        }

        let (id, (sender, decided)) = (ApprovalId::generate(), oneshot::channel());
        *self.approvals.open.lock() = Some((id, sender));
        self.edit(|draft| {
            draft.approval = Some(Approval {
                id,
                summary: summary.clone(),
                detail: ask.detail,
                always: ask.always.clone(),
            })
        });
        let _asking = Asking(self);
        let patience = Duration::from_secs(self.daemon.limits().approval_seconds);
        let decision = self
            .unless_stopped(async {
                Ok(tokio::time::timeout(patience, decided).await.ok().and_then(Result::ok))
            })
            .await?;

        let verdict = match decision {
            Some(Decision::Allow | Decision::AllowAlways) => "Allowed",
            Some(Decision::Deny) => "Denied",
            None => "Unanswered, so denied",
        };
        self.note(Note { title: format!("{verdict}: {summary}"), diff: None });
        match (decision, ask.always) {
            (Some(Decision::AllowAlways), Some(always)) => {
                journal.write(vec![Change::put(standing, always, &true)]).await
            }
            (Some(Decision::Allow | Decision::AllowAlways), _) => {}
            (Some(Decision::Deny), _) => {
                refuse!(NotAllowed, "The user denied this, so do not try it again unless they ask: {summary}")
            }
            (None, _) => refuse!(
                NotAllowed,
                "The user did not answer in time, which counts as a denial. Ask again when they are there: {summary}"
            ),
        }
        Ok(())
    }

    pub(super) fn decide(&self, id: ApprovalId, decision: Decision) {
        if let Some((_, waiter)) = self.approvals.open.lock().take_if(|(open, _)| *open == id) {
            let _ = waiter.send(decision);
        }
    }
}
