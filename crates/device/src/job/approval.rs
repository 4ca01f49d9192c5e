//! Asking a person, for any task. The question goes up in the task's reports, so it survives a restart of the gateway.

use std::{path::Path, time::Duration};

use longarm_protocol::{
    Access, Approval, ApprovalId, Decision, Note, Permission, Question, Result, budget, refuse,
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Job;
use crate::{
    approvals::{Approvals, Place},
    blocking::blocking,
};

const MAX_SUMMARY_WEIGHT: usize = 600;

/// A person cannot judge more than this, and must be shown all that they approve.
pub const MAX_DETAIL_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Questions {
    own_workspace: Option<String>,
    /// Where the job works instead.
    moved_to: Mutex<Option<String>>,
    /// A task shows one question at a time.
    turn: tokio::sync::Mutex<()>,
    open: Mutex<Option<(ApprovalId, oneshot::Sender<Decision>)>>,
}

impl Questions {
    pub fn asked_in(own_workspace: Option<String>) -> Self {
        Self { own_workspace, ..Self::default() }
    }
}

/// Takes the question down however the wait ends.
struct Asking<'a>(&'a Job);

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.0.edit(|draft| draft.approval = None);
    }
}

impl Job {
    /// Later questions are asked in this workspace, and "always" holds there.
    pub fn ask_in(&self, workspace: &Path) {
        *self.questions.moved_to.lock() = Some(workspace.display().to_string());
    }

    /// Waits for a person to allow the operation. A denial, or no answer in time, is `not_allowed`.
    pub async fn approve(&self, question: Question) -> Result<()> {
        let summary = question.summary().split_whitespace().collect::<Vec<_>>().join(" ");
        let (summary, detail) = (budget::brief(&summary, MAX_SUMMARY_WEIGHT), question.detail());
        if detail.len() > MAX_DETAIL_BYTES {
            refuse!(
                TooLarge,
                "This needs the user's approval, and is over the {MAX_DETAIL_BYTES} bytes that they can be shown. Do it in smaller steps: {summary}"
            );
        }
        let (place, permission) = (self.place(), question.permission());
        let _turn = self.questions.turn.lock().await;
        if self.is_always_allowed(&place, &question).await {
            return Ok(());
        }

        // What cannot be shown whole can be allowed only once.
        let permission = permission.filter(|permission| permission.to_string().len() <= MAX_DETAIL_BYTES);
        let always = permission.as_ref().map(Permission::to_string);
        let shown_place = Some(place.of(permission.as_ref()).to_owned());
        let approval = Approval {
            id: ApprovalId::generate(),
            summary: summary.clone(),
            detail,
            always,
            workspace: shown_place
                .filter(|it| it != self.questions.own_workspace.as_deref().unwrap_or_default()),
        };
        let decision = self.ask(approval).await?;

        let verdict = match decision {
            Some(Decision::Allow | Decision::AllowAlways) => "Allowed",
            Some(Decision::Deny) => "Denied",
            None => "Unanswered, so denied",
        };
        self.note(Note { title: format!("{verdict}: {summary}"), diff: None });
        match (decision, permission) {
            (Some(Decision::AllowAlways), Some(permission)) => self.allow_always(place, permission).await,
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

    /// `None` if nobody answers in time.
    async fn ask(&self, approval: Approval) -> Result<Option<Decision>> {
        let (sender, decided) = oneshot::channel();
        *self.questions.open.lock() = Some((approval.id, sender));
        self.edit(|draft| draft.approval = Some(approval));
        let _asking = Asking(self);
        self.release_line();
        let patience = Duration::from_secs(self.device.limits().approval_seconds);
        self.unless_stopped(async {
            Ok(tokio::time::timeout(patience, decided).await.ok().and_then(Result::ok))
        })
        .await
    }

    fn place(&self) -> Place {
        let workspace = self.questions.moved_to.lock().clone().or(self.questions.own_workspace.clone());
        let (workspace, rules) = (workspace.unwrap_or_default(), self.device.policy.rules());
        let project = rules.workspace(workspace.as_ref(), Access::Read).map(|it| rules.project_of(&it));
        Place { project: project.map_or(workspace.clone(), |path| path.display().to_string()), workspace }
    }

    /// A list that cannot be read allows nothing.
    async fn is_always_allowed(&self, place: &Place, question: &Question) -> bool {
        let (home, mut enough) = (self.device.home.clone(), Vec::from_iter(question.permission()));
        if let Question::Connect { host, .. } = question {
            enough.push(Permission::Host { host: host.clone() });
        }
        let saved = blocking(move || Approvals::load(&home)).await;
        saved.is_ok_and(|saved| enough.iter().any(|permission| saved.allows(place, permission)))
    }

    async fn allow_always(&self, place: Place, permission: Permission) {
        let home = self.device.home.clone();
        let store = move || Approvals::edit(&home, |saved| saved.allow(&place, permission));
        if let Err(error) = blocking(store).await {
            self.note(Note { title: format!("Allowed only this once: {error}"), diff: None });
        }
    }

    pub fn decide(&self, id: ApprovalId, decision: Decision) {
        if let Some((_, waiter)) = self.questions.open.lock().take_if(|(open, _)| *open == id) {
            let _ = waiter.send(decision);
        }
    }
}
