//! Asking a person, for any task. The question goes up in the task's reports, so it survives a restart of the gateway.

use std::{path::Path, sync::Arc, time::Duration};

use longarm_protocol::{
    Access, Approval, ApprovalId, Decision, Note, Permission, Question, Result, Status, budget, refuse,
    tools::Refusal,
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Job;
use crate::{
    approvals::{Approvals, Place},
    blocking::blocking,
};

const MAX_SUMMARY_WEIGHT: usize = 600;
const MAX_OPTIONS_WEIGHT: usize = 20_000;

const MOST_LAPSED: usize = 50;

/// A person cannot judge more than this, and must be shown all that they approve.
pub const MAX_DETAIL_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Questions {
    own_workspace: Option<String>,
    /// For a part: the job on which its questions are shown, and what tells them from those of other parts.
    whole: Option<(Arc<Job>, String)>,
    /// Where the job works instead.
    moved_to: Mutex<Option<String>>,
    /// A task shows one question at a time.
    turn: tokio::sync::Mutex<()>,
    open: Mutex<Option<Open>>,
}

struct Open {
    id: ApprovalId,
    /// For an agent's question: whether these words answer it.
    takes: Option<Takes>,
    waiter: oneshot::Sender<Answer>,
}

type Takes = Box<dyn Fn(&str) -> bool + Send>;

enum Answer {
    Decision(Decision),
    Words(String),
}

impl Questions {
    pub fn asked_in(own_workspace: Option<String>) -> Self {
        Self { own_workspace, ..Self::default() }
    }

    pub fn for_part(&self, whole: &Arc<Job>, name: &str) -> Self {
        Self { whole: Some((whole.clone(), name.into())), ..Self::asked_in(self.own_workspace.clone()) }
    }
}

/// Takes the question down however the wait ends.
struct Asking<'a>(&'a Job);

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        *self.0.questions.open.lock() = None;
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
        let (summary, detail) = (one_line(&question.summary()), question.detail());
        if detail.len() > MAX_DETAIL_BYTES {
            refuse!(
                TooLarge,
                "This needs the user's approval, and is over the {MAX_DETAIL_BYTES} bytes that they can be shown. Do it in smaller steps: {summary}"
            );
        }
        let (place, permission) = (self.place(), question.permission());
        let _turn = self.turn_to_ask().await?;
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
            options: None,
        };
        let id = approval.id;
        let decision = match self.ask(approval, None).await? {
            Some(Answer::Decision(decision)) => Some(decision),
            _ => None,
        };

        let (verdict, refusal) = match decision {
            Some(Decision::Allow | Decision::AllowAlways) => ("Allowed", None),
            Some(Decision::Deny) => ("Denied", Some(Refusal::Denied)),
            None => ("Unanswered, so denied", Some(Refusal::Unanswered)),
        };
        self.edit_progress(|progress| progress.refusal = refusal);
        self.asker().edit_progress(|progress| {
            if decision.is_none() && progress.lapsed_approvals.len() < MOST_LAPSED {
                progress.lapsed_approvals.push(id);
            }
        });
        self.note(Note::new(format!("{verdict}: {summary}")));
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

    /// Puts an agent's question to a person. `None` if they skip it or do not answer in time, or the job is stopped.
    pub async fn ask_for_words(
        &self,
        text: &str,
        options: Vec<String>,
        takes: impl Fn(&str) -> bool + Send + 'static,
    ) -> Option<String> {
        let _turn = self.turn_to_ask().await.ok()?;
        let summary = one_line(text.lines().next().unwrap_or_default());
        let question = Approval {
            id: ApprovalId::generate(),
            summary: summary.clone(),
            detail: budget::brief(text, MAX_DETAIL_BYTES),
            always: None,
            workspace: None,
            options: Some(budget::fitted(options, MAX_OPTIONS_WEIGHT)),
        };
        let (verdict, words) = match self.ask(question, Some(Box::new(takes))).await.ok()? {
            Some(Answer::Words(words)) => ("Answered", Some(words)),
            Some(Answer::Decision(_)) => ("Skipped", None),
            None => ("Unanswered, so declined", None),
        };
        let said = budget::brief(words.as_deref().unwrap_or_default(), MAX_OPTIONS_WEIGHT);
        self.note(Note::new(format!("{verdict}: {summary}")).with_output(&said));
        if let Some(words) = &words {
            self.list_as_told(&format!("{} Answer: {words}", budget::brief(&summary, 240)));
        }
        words
    }

    /// `None` if nobody answers in time.
    async fn ask(&self, mut approval: Approval, takes: Option<Takes>) -> Result<Option<Answer>> {
        let (asker, (waiter, decided)) = (self.asker(), oneshot::channel());
        if let Some((_, name)) = &self.questions.whole {
            approval.summary = one_line(&format!("{name}: {}", approval.summary));
        }
        *asker.questions.open.lock() = Some(Open { id: approval.id, takes, waiter });
        asker.edit(|draft| draft.approval = Some(approval));
        let _asking = Asking(asker);
        asker.release_line();
        let patience = Duration::from_secs(self.device.limits().approval_seconds);
        self.unless_stopped(async {
            Ok(tokio::time::timeout(patience, decided).await.ok().and_then(Result::ok))
        })
        .await
    }

    fn asker(&self) -> &Job {
        self.questions.whole.as_ref().map_or(self, |(whole, _)| whole)
    }

    async fn turn_to_ask(&self) -> Result<tokio::sync::MutexGuard<'_, ()>> {
        self.unless_stopped(async { Ok(self.asker().questions.turn.lock().await) }).await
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
            self.note(Note::new(format!("Allowed only this once: {error}")));
        }
    }

    pub fn decide(&self, id: ApprovalId, decision: Decision) {
        if let Some(open) = self.questions.open.lock().take_if(|open| open.id == id) {
            let _ = open.waiter.send(Answer::Decision(decision));
        }
    }

    pub fn answer(&self, id: ApprovalId, words: String) -> Result<()> {
        let mut open = self.questions.open.lock();
        match open.as_ref().filter(|open| open.id == id).and_then(|open| open.takes.as_ref()) {
            None => {
                refuse!(Conflict, "That question is no longer open. task_status shows how the task stands.")
            }
            Some(takes) if !takes(&words) => {
                refuse!(
                    InvalidArgument,
                    "That does not answer the question. Pass one of its options, or the number that it asks for."
                )
            }
            Some(_) => drop(open.take().map(|open| open.waiter.send(Answer::Words(words)))),
        }
        // Now, so that whoever hears that the answer arrived does not find the question still open.
        self.edit(|draft| draft.approval = None);
        self.report(Status::Running, None);
        Ok(())
    }

    pub fn waits_for_person(&self) -> bool {
        self.asker().questions.open.lock().is_some()
    }
}

fn one_line(text: &str) -> String {
    budget::brief(&text.split_whitespace().collect::<Vec<_>>().join(" "), MAX_SUMMARY_WEIGHT)
}
