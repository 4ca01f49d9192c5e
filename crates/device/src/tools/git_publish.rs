//! `git_publish`.

use std::{collections::HashSet, path::PathBuf};

use longarm_checkpoints::Summary;
use longarm_machine::git::Selection;
use longarm_protocol::{Result, TaskId, refuse, tools::GitPublish};

use super::{RunTask, Task};
use crate::{
    git::{Checkout, Host, PUBLISH_HOOKS, Request},
    lines::Precedence,
    worktree_record::branch_for,
};

impl RunTask for GitPublish {
    fn precedence(&self) -> Precedence {
        Precedence::WholeFolder
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        if !self.pull_request && (self.title.is_some() || self.base.is_some()) {
            refuse!(
                InvalidArgument,
                "title and base are a pull request's. Pass pull_request: true, or leave them out."
            );
        }
        let (job, pushes) = (task.job, self.push || self.pull_request);
        let hooks = &PUBLISH_HOOKS[..PUBLISH_HOOKS.len() - usize::from(!pushes)];
        let checkout =
            Checkout::open(job, task.workspace()?, if self.skip_hooks { &[] } else { hooks }).await?;
        if self.skip_hooks {
            checkout.approve_skipping(hooks).await?;
        }
        let (subject, rest) = self.message.trim().split_once('\n').unwrap_or((self.message.trim(), ""));
        let (title, body) = self.title.as_deref().map_or((subject, rest), |title| (title, &self.message));
        let request = Request { title: title.trim(), body: body.trim(), base: self.base.as_deref() };

        let mut branch = self.branch.clone();
        if self.pull_request
            && branch.is_none()
            && let Some(current) = checkout.repository().branch().await?
            && (request.base == Some(&current)
                || Host::of(&checkout.opened, &current).await?.is_on_main_branch().await?)
        {
            branch = Some(branch_for(title, job.id));
        }
        let within = match self.task_id {
            Some(id) => Some(files_of(&task, id).await?),
            None => None,
        };
        let commit = Box::pin(checkout.commit(
            &self.message,
            branch.as_deref(),
            Selection { paths: &self.paths, within },
        ))
        .await?;
        let host =
            if self.pull_request { Some(Host::of(&checkout.opened, &commit.branch).await?) } else { None };
        if pushes {
            let push = async {
                let proposal = match &host {
                    Some(host) => checkout.propose(host, &request, &commit.id).await?,
                    None => None,
                };
                checkout.push(&commit, proposal, false).await
            };
            let pushed = Box::pin(push).await;
            let pushed =
                pushed.map_err(|error| error.code.because(format!("Nothing was committed. {error}")))?;
            task.output.edit(|output| output.push = pushed);
        }
        let committed = Box::pin(checkout.land(&commit)).await.map_err(|error| match pushes {
            true => error
                .code
                .because(format!("{} was pushed, but the local branch is not on it. {error}", commit.id)),
            false => error,
        })?;
        task.output.edit(|output| (output.branch, output.commit) = (Some(commit.branch), committed));
        if let Some(host) = host {
            let link = Box::pin(checkout.open_request(&host, &request)).await?;
            task.output.edit(|output| {
                // It says where to open one.
                output.push.remote_said.take_if(|_| link.number.is_some());
                output.pull_request = Some(link)
            });
        }
        Ok(())
    }
}

async fn files_of(task: &Task<'_, GitPublish>, other: TaskId) -> Result<HashSet<PathBuf>> {
    let recorded =
        task.job.unless_stopped(task.services.checkpoints.recorded(task.workspace()?, other)).await?;
    Ok(Summary::of(&recorded.units).changed.into_iter().collect())
}
