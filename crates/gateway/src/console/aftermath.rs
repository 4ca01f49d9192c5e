//! What a task that says little has done, in words.

use longarm_protocol::{
    Status,
    tools::{
        AgentRunLoop, Attempt, Committed, FileEdit, GitMerge, GitPublish, GitSync, LoopRun, Merged,
        Published, PullRequestLink, Pushed, Synced, Tone, Tool, Undone, UpdateKind, WorkspaceUndo,
    },
};
use serde::de::DeserializeOwned;
use url::Url;

use super::{markdown, words, work::Work};

#[derive(Default)]
pub struct Aftermath {
    pub sentences: Vec<String>,
    /// With its words.
    pub link: Option<(String, Url)>,
    /// For an edit, as a unified diff.
    pub diff: Option<String>,
    pub attempts: Vec<Attempt>,
}

impl Aftermath {
    pub fn of(work: &Work) -> Self {
        let (mut all, progress) = (Self::default(), work.task.progress());
        match work.task.tool.as_str() {
            GitPublish::NAME => {
                let Published { push, branch, commit, pull_request } = output(work);
                all.tell_of_commit(commit, push, branch);
                all.lead_to(pull_request);
            }
            AgentRunLoop::NAME => {
                let LoopRun { commit, push, worktree, pull_request, attempts, .. } = output(work);
                all.tell_of_commit(commit, push, worktree.branch);
                all.lead_to(pull_request);
                all.attempts = attempts;
                if work.task.finished_at.is_some() {
                    // Its computer stopped before it could say how they ended.
                    all.attempts
                        .iter_mut()
                        .filter(|it| !it.status.is_final())
                        .for_each(|it| it.status = work.task.status());
                }
            }
            GitMerge::NAME => {
                let Merged { branch, base, merged, pull_request, update, .. } = output(work);
                let names =
                    branch.zip(base).filter(|_| merged == Some(true) && work.highlights.shortfall.is_none());
                all.sentences.extend(names.map(|(branch, base)| format!("Merged {branch} into {base}.")));
                if pull_request.is_some() && merged == Some(true) {
                    all.sentences
                        .push("The project's own folder gets it with “Fetch and update” there.".into());
                }
                all.list("These conflict", update.conflicts);
                all.lead_to(pull_request);
            }
            GitSync::NAME => {
                let Synced { branch, base, update, .. } = output(work);
                all.sentences.extend(update.outcome.zip(branch).map(|(outcome, branch)| match outcome {
                    UpdateKind::UpToDate => format!("{branch} was up to date already."),
                    UpdateKind::Switched => format!("Went back to {branch}."),
                    _ => {
                        format!("Brought {branch} up to date with {}.", base.unwrap_or("its upstream".into()))
                    }
                }));
                all.list("These conflict", update.conflicts);
            }
            WorkspaceUndo::NAME => {
                let Undone { restored, conflicts, .. } = output(work);
                all.list("Restored", restored);
                all.list("Left, since they have changed again", conflicts);
            }
            FileEdit::NAME => all.diff = edit_as_diff(work),
            _ => {}
        }
        all.list("Set aside, since they would run outside the sandbox", Some(progress.set_aside));
        all
    }

    pub fn state_of(attempt: &Attempt) -> (Tone, &'static str) {
        match attempt.status {
            _ if attempt.won.is_some() => (Tone::Good, "Best"),
            Status::Completed => (Tone::Idle, "Passed"),
            Status::Failed => (Tone::Bad, "Failed"),
            status if status.is_final() => (Tone::Idle, "Stopped"),
            _ => (Tone::Busy, "Running"),
        }
    }

    fn tell_of_commit(&mut self, commit: Committed, push: Pushed, branch: Option<String>) {
        let branch = branch.unwrap_or("the branch".into());
        if commit.committed == Some(true) {
            self.sentences.push(format!(
                "Committed {} to {branch}.",
                words::count(commit.files_committed.unwrap_or_default(), "file")
            ));
        }
        let remote = push.remote.filter(|_| push.pushed == Some(true));
        self.sentences.extend(remote.map(|remote| format!("Pushed {branch} to {remote}.")));
        self.list("Held back, as they may be secrets", Some(commit.held_back));
    }

    fn lead_to(&mut self, request: Option<PullRequestLink>) {
        self.link = request.and_then(|PullRequestLink { number, url, .. }| {
            let words =
                number.map_or("Open the pull request".into(), |number| format!("Pull request #{number}"));
            Some((words, markdown::web_address(&url)?))
        });
    }

    fn list(&mut self, what: &str, files: Option<Vec<String>>) {
        self.sentences.extend(
            files.filter(|files| !files.is_empty()).map(|files| format!("{what}: {}.", files.join(", "))),
        );
    }
}

fn output<T: Default + DeserializeOwned>(work: &Work) -> T {
    work.task.details.as_deref().and_then(|details| T::deserialize(details).ok()).unwrap_or_default()
}

fn edit_as_diff(work: &Work) -> Option<String> {
    let edit: FileEdit = serde_json::from_value(work.arguments()?.into()).ok()?;
    Some(format!("--- {0}\n+++ {0}\n{1}", edit.path.replace('\n', " "), edit.as_diff()))
}
