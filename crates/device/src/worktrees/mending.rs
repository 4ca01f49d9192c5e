//! Worktrees whose repository has been moved, copied or cloned afresh.

use std::path::{Path, PathBuf};

use longarm_machine::git::{Layout, Repository};
use longarm_protocol::{Access, Result, refuse};

use super::kept;
use crate::{blocking::blocking, git, job::Job, project_search, worktree_record::Record};

/// The folder of the repository that a worktree's `.git` leads to, if that is still there.
pub fn repository_of(top: &Path) -> Option<PathBuf> {
    Layout::at(top, |_| true).map(|layout| layout.common)
}

/// The working tree that has `branch` checked out. With `None`, nothing is in the way of a new one at `usual`.
pub async fn holder_of(
    job: &Job,
    repository: &Repository,
    origin: &Path,
    branch: &str,
    usual: &Path,
) -> Result<Option<PathBuf>> {
    let (home, layout) = (&job.device.home, repository.layout());
    if let Some(holder) = repository.holder_of(branch).await? {
        let is_ours = holder.starts_with(crate::worktree_record::folder(home));
        match repository_of(&holder) {
            None if !is_ours => refuse!(
                Conflict,
                "{branch} is checked out at {}, which is missing or damaged. If it is gone for good, run `git worktree prune`.",
                holder.display()
            ),
            None if holder.exists() => {
                return reattach(job, repository, origin, &holder).await.map(|()| Some(holder));
            }
            Some(common) if !is_ours || common == layout.common => return Ok(Some(holder)),
            // Its folder was deleted, or it belongs to the repository of which this is a copy.
            _ => layout
                .worktrees()
                .into_iter()
                .filter(|(_, top)| *top == holder)
                .for_each(|(own, _)| drop(std::fs::remove_dir_all(own))),
        }
    }
    match repository_of(usual) {
        Some(_) => refuse!(
            Conflict,
            "The worktree for {branch}, {}, has been switched to another branch. Switch it back, or close it.",
            usual.display()
        ),
        None if usual.exists() => {
            let kept = kept::keep(home, usual)?;
            job.advise(format!(
                "An earlier worktree of {branch} had lost its repository. Its files are in {} for a week.",
                kept.display()
            ));
        }
        None => {}
    }
    Ok(None)
}

/// Looks for the repository that still lists a worktree which has lost it. Gives whether it is attached again.
pub async fn follow_move(job: &Job, top: &Path) -> Result<bool> {
    let (rules, lost) = (job.device.policy.rules(), top.to_owned());
    let lists_it = move |main: &PathBuf| {
        Layout::at(main, |_| true).is_some_and(|it| it.worktrees().iter().any(|(_, top)| *top == lost))
    };
    let Some(main) = blocking(move || project_search::tops(&rules).into_iter().find(lists_it)).await else {
        return Ok(false);
    };
    let opened = git::open(&job.device, &job.workspace_at(&main, Access::Ask)?, Access::Ask, false).await?;
    reattach(job, &opened.repository, &main, top).await.map(|()| true)
}

async fn reattach(job: &Job, repository: &Repository, origin: &Path, top: &Path) -> Result<()> {
    repository.repair_worktree(top).await?;
    let home = &job.device.home;
    Record::around(home, top)
        .map_or(Ok(()), |(top, record)| Record { repository: origin.into(), ..record }.store(home, &top))
}
