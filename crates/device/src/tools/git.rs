//! `git_review` and `git_publish`.

use longarm_machine::git::ReviewQuery;
use longarm_protocol::{
    Access, Result,
    tools::{GitPublish, GitReview, Page, Review},
};

use super::{AnswerQuery, Query, RunTask, Task, undo};
use crate::{git, lines::Precedence};

impl AnswerQuery for GitReview {
    async fn answer(self, query: &mut Query<'_>) -> Result<Page<Review>> {
        let review = match self.task_id {
            Some(task) => undo::review(query, task, self).await?,
            None => {
                let repository = git::open(&query.services.device, query.workspace()?, Access::Read).await?;
                let (base, path, cursor) =
                    (self.base.as_deref(), self.path.as_deref(), self.cursor.as_deref());
                repository.review(ReviewQuery { base, path, cursor, weight: None }).await?
            }
        };
        Ok(Page { more: review.cursor.is_some(), content: review })
    }
}

impl RunTask for GitPublish {
    fn precedence(&self) -> Precedence {
        Precedence::WholeFolder
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, workspace) = (task.job, task.workspace()?);
        let repository = git::open(&job.device, workspace, Access::Ask).await?;
        let commit = job
            .unless_stopped(repository.prepare_commit(&self.message, self.branch.as_deref(), &self.paths))
            .await?;
        if self.push {
            let pushed = git::push(job, workspace, &repository, &commit).await;
            let pushed =
                pushed.map_err(|error| error.code.because(format!("Nothing was committed. {error}")))?;
            task.output.edit(|output| output.push = pushed);
        }
        let committed = git::land(&repository, &commit).await.map_err(|error| match self.push {
            true => error
                .code
                .because(format!("{} was pushed, but the local branch is not on it. {error}", commit.id)),
            false => error,
        })?;
        task.output.edit(|output| (output.branch, output.commit) = (Some(commit.branch), committed));
        Ok(())
    }
}
