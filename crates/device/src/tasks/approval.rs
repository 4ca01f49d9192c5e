//! Asking a person, for any task. The question goes up in the task's reports, so it survives a restart of the gateway.

use std::{path::Path, time::Duration};

use longarm_protocol::{Approval, ApprovalId, Decision, Note, Result, budget, refuse};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Job;
use crate::{blocking::blocking, standing};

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

impl Ask {
    pub fn to_run(line: &str, folder: &Path) -> Self {
        Self {
            summary: format!("Run without a sandbox: {line}"),
            detail: format!("Run in {}, without a sandbox:\n\n{line}", folder.display()),
            always: Some(format!("the command `{line}`, without a sandbox")),
        }
    }

    /// `wanted_by` ends the sentence "It is wanted by …".
    pub fn to_reach(host: &str, wanted_by: &str) -> Self {
        Self {
            summary: format!("Connect to {host}"),
            detail: format!("Let the sandbox send to and receive from {host}. It is wanted by {wanted_by}"),
            always: Some(format!("the host {host}")),
        }
    }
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
        if ask.always.as_ref().is_some_and(|always| self.is_always_allowed(always)) {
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
            (Some(Decision::AllowAlways), Some(always)) => self.allow_always(always).await,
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

    /// A list that cannot be read allows nothing.
    fn is_always_allowed(&self, what: &str) -> bool {
        let workspace = self.workspace_path.as_deref().unwrap_or_default();
        standing::load(&self.daemon.home)
            .is_ok_and(|all| all.get(workspace).is_some_and(|it| it.contains(what)))
    }

    async fn allow_always(&self, what: String) {
        let (home, workspace) = (self.daemon.home.clone(), self.workspace_path.clone().unwrap_or_default());
        let store = move || standing::edit(&home, |all| all.entry(workspace).or_default().insert(what));
        if let Err(error) = blocking(store).await {
            self.note(Note { title: format!("Allowed only this once: {error}"), diff: None });
        }
    }

    pub(super) fn decide(&self, id: ApprovalId, decision: Decision) {
        if let Some((_, waiter)) = self.approvals.open.lock().take_if(|(open, _)| *open == id) {
            let _ = waiter.send(decision);
        }
    }
}
