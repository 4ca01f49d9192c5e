//! Closes a worktree, and keeps its branch and whatever git could not bring back.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use longarm_machine::git::{Leftovers, Repository};
use longarm_protocol::{Access, Result, refuse};

use super::{kept, mending, turn_at};
use crate::{
    agents::Agents,
    git::Checkout,
    job::{Job, Running},
    worktree_record::{Closing, Record},
};

/// Gives where its files are kept, if any were worth that.
pub async fn remove(
    job: &Arc<Job>,
    running: &Running,
    agents: &Agents,
    top: &Path,
    discard: bool,
) -> Result<Option<PathBuf>> {
    let (_turn, home) = (turn_at(job, top).await?, &job.device.home);
    check_idle(job, running, top)?;
    let kept = match top.exists() {
        true if mending::repository_of(top).is_some() || mending::follow_move(job, top).await? => {
            Box::pin(close(job, running, top, discard)).await?
        }
        true => Some(kept::keep(home, top)?),
        false => None,
    };
    Record::delete(home, top);
    agents.sleep_within(top).await;
    Ok(kept)
}

async fn close(job: &Arc<Job>, running: &Running, top: &Path, discard: bool) -> Result<Option<PathBuf>> {
    let (checkout, home) =
        (Checkout::open(job, &job.workspace_at(top, Access::Ask)?, &[]).await?, &job.device.home);
    let repository = checkout.repository();
    check_idle(job, running, top)?;
    let _closing = Closing::begin(top);
    let Leftovers { work, detached_at, ignored, has_submodules } = repository.leftovers().await?;
    if let Some(work) = work.as_ref().filter(|_| !discard) {
        refuse!(
            Conflict,
            "The worktree stays open. {work} Commit the work with git_publish, or pass discard: true."
        );
    }
    if let Some(commit) = detached_at {
        let branch = format!("longarm/discarded-{commit:.8}");
        repository
            .move_branch(&branch, repository.resolve_branch(&branch).await?.as_deref(), &commit, "branch")
            .await?;
        job.advise(format!("Its commits are on the branch {branch}."));
    }
    let (own, modules) = (&repository.layout().own, top.join(".git-modules"));
    if has_submodules && let Err(error) = fs::rename(own.join("modules"), &modules) {
        refuse!(
            Conflict,
            "Its submodules may hold commits, and cannot be moved ({error}). The user can run `git worktree remove --force`."
        );
    }
    let (caches, others): (Vec<_>, Vec<_>) =
        ignored.iter().map(|name| top.join(name)).partition(|path| is_cache(path));
    let kept = if work.is_some() || has_submodules || !others.is_empty() {
        caches.iter().try_for_each(|cache| kept::delete(home, cache))?;
        Some(kept::keep(home, top)?)
    } else {
        kept::delete(home, top).map(|()| None)?
    };
    repository.forget_worktree(top).await.map(|()| kept)
}

/// What a package manager or a build makes again.
fn is_cache(path: &Path) -> bool {
    let is_marked = path.ends_with("node_modules")
        || path.ends_with("__pycache__")
        || path.join("CACHEDIR.TAG").is_file();
    is_marked && path.components().as_path().symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// For one that was never filled. What cannot be taken back here is mended when it is next opened.
pub async fn abandon(job: &Job, repository: &Repository, top: &Path, new_branch: Option<&str>) {
    if kept::delete(&job.device.home, top).is_ok() && repository.forget_worktree(top).await.is_ok() {
        Record::delete(&job.device.home, top);
        if let Some(branch) = new_branch {
            let _ = repository.delete_branch(branch).await;
        }
    }
}

pub fn check_idle(job: &Job, running: &Running, top: &Path) -> Result<()> {
    match running.other_user_of(top, job.id) {
        Some(task) => {
            refuse!(Conflict, "Task {task} is still at work in this worktree. Wait for it, or cancel it.")
        }
        None => Ok(()),
    }
}
