//! `workspace_undo`, and `git_review` of one task.

use std::path::{Component, Path, PathBuf};

use longarm_checkpoints::{Ending, Recorded, Restored, Standing, Summary, Unit};
use longarm_machine::git::add_page;
use longarm_protocol::{
    Access, Question, Result, TaskId, budget, refuse,
    tools::{GitReview, Review, Undone, WorkspaceUndo},
};

use super::{Query, RunTask, Task};
use crate::{
    blocking::blocking,
    checkpoints::{Reach, failure, with_reason},
    job::Job,
    policy::Workspace,
};

/// What each list of paths may weigh.
const LIST_WEIGHT: usize = 4_000;

impl RunTask for WorkspaceUndo {
    /// It begins its own, once a person has answered.
    const IS_CHECKPOINTED: bool = false;

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, workspace, checkpoints) = (task.job, task.workspace()?, &task.services.checkpoints);
        let mut recorded = job.unless_stopped(checkpoints.recorded(workspace, self.task_id)).await?;
        let paths = self.paths.iter().map(|path| relative(workspace, path)).collect::<Result<Vec<_>>>()?;
        check(&recorded, &paths)?;
        recorded.units.retain(|unit| paths.is_empty() || unit.is_needed_for(&paths));
        let is_read_only =
            |unit: &mut Unit| workspace.access_at(&workspace.path.join(&unit.path), Access::Ask).is_err();
        let read_only: Vec<_> = recorded.units.extract_if(.., is_read_only).map(|unit| unit.path).collect();
        ask_about_protected(job, workspace, &recorded.units, self.task_id).await?;

        let mut checkpoint = checkpoints.begin(job, workspace).await?;
        let Some(recording) = checkpoint.recording.take() else {
            refuse!(
                Unavailable,
                "Nothing was undone, since what it would replace cannot be saved. not_undoable says why."
            );
        };
        let undo =
            checkpoints.with(workspace, move |store| Ok((store.undo(&recording, recorded), recording)));
        let (restored, recording) = undo.await.map_err(failure)?;
        checkpoint.recording = Some(recording);
        let notice = restored.as_ref().ok().and_then(notice);
        checkpoint.end(Reach::KeptFiles, Ending { notice, ..Ending::default() }).await;

        let Restored { restored, conflicts, not_undoable } = restored.map_err(failure)?;
        let left = (not_undoable.iter().map(|(path, why)| with_reason(path, why)))
            .chain(read_only.iter().map(|path| with_reason(path, "its access level is read")));
        let left = budget::fitted(left, LIST_WEIGHT);
        let partial = (!left.is_empty() || !conflicts.is_empty()).then_some(true);
        left.into_iter().for_each(|line| job.cannot_undo(line));
        task.output.set(Undone {
            restored: Some(listed(&restored)),
            conflicts: Some(listed(&conflicts)),
            partial,
        });
        Ok(())
    }
}

fn check(recorded: &Recorded, paths: &[PathBuf]) -> Result<()> {
    let changed = || listed(&Summary::of(&recorded.units).changed).join(", ");
    if recorded.standing == Standing::Running {
        refuse!(Conflict, "That task is still running. Wait for it or cancel it, then undo it.");
    }
    if recorded.standing == Standing::Uncertain && paths.is_empty() && !recorded.units.is_empty() {
        refuse!(
            InvalidArgument,
            "That task was interrupted, or another ran beside it, so some of these changes may not be its own. Pass \
             those to undo as paths, or \".\" for all: {}",
            changed()
        );
    }
    let is_unchanged =
        |path: &&PathBuf| *path != "" && !recorded.units.iter().any(|unit| unit.path.starts_with(path));
    if let Some(path) = paths.iter().find(is_unchanged) {
        refuse!(
            NotFound,
            "That task did not change {}, and nothing was undone. It changed: {}",
            path.display(),
            changed()
        );
    }
    Ok(())
}

/// What comes back may be a hook or a setting that the owner has since removed on purpose.
async fn ask_about_protected(job: &Job, workspace: &Workspace, units: &[Unit], task: TaskId) -> Result<()> {
    let coming_back = units.iter().filter(|unit| unit.brings_back() && !unit.is_position());
    let (mut paths, inside): (Vec<_>, _) =
        (coming_back.map(|unit| unit.path.clone()).collect(), workspace.clone());
    paths.retain(|path| {
        workspace.access_at(&workspace.path.join(path), Access::Ask).ok() != Some(Access::Full)
    });
    let protected = blocking(move || {
        let folder = inside.open()?;
        paths.retain(|path| folder.protects_entry(path));
        Result::<_>::Ok(paths)
    });
    let protected = protected.await?;
    let Some(first) = protected.first() else { return Ok(()) };
    let change =
        format!("These go back to what they were before task {task}:\n\n{}", listed(&protected).join("\n"));
    job.approve(Question::ChangeProtectedFile { path: workspace.path.join(first), change }).await
}

fn notice(Restored { restored, .. }: &Restored) -> Option<String> {
    let list = budget::fitted(restored.iter().map(|path| format!("{path:?}")), LIST_WEIGHT / 4).join(", ");
    (!restored.is_empty()).then(|| {
        format!("The user undid earlier work, which put these back as they were before it: {list}. Read them again before you rely on them.")
    })
}

pub(super) async fn review(query: &Query<'_>, task: TaskId, arguments: GitReview) -> Result<Review> {
    if arguments.base.is_some() {
        refuse!(
            InvalidArgument,
            "A task's diff is from its own start. Leave base out, or leave task_id out."
        );
    }
    let (workspace, checkpoints) = (query.workspace()?, &query.services.checkpoints);
    let path = relative(workspace, arguments.path.as_deref().unwrap_or_default())?;
    let recorded = checkpoints.recorded(workspace, task).await?;
    let mut review = Review { base: format!("the start of task {task}"), ..Review::default() };
    let caveats = [
        (recorded.standing == Standing::Running, "The task is still running."),
        (
            recorded.standing == Standing::Uncertain,
            "It was interrupted or overlapped, so some changes may not be its own.",
        ),
        (recorded.units.iter().any(Unit::is_position), "It also moved the branch or the index."),
    ];
    review.caveats.extend(caveats.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.to_owned()));
    let (patch, size) =
        checkpoints.with(workspace, move |store| store.patch(&recorded, &path)).await.map_err(failure)?;
    review.size = size;
    add_page(&mut review, &patch, &format!("{:x}", patch.len()), arguments.cursor.as_deref(), budget::PAGE)?;
    Ok(review)
}

/// By its names alone, since a link or a folder on the way may be just what the task changed.
fn relative(workspace: &Workspace, path: &str) -> Result<PathBuf> {
    let inside = Path::new(path).strip_prefix(&workspace.path).unwrap_or(path.as_ref());
    if !inside.components().all(|name| matches!(name, Component::Normal(_) | Component::CurDir)) {
        refuse!(
            InvalidArgument,
            "{path:?} is no path inside the workspace. Write it as changed_files has it."
        );
    }
    Ok(inside.iter().filter(|name| *name != ".").collect())
}

fn listed(paths: &[PathBuf]) -> Vec<String> {
    budget::fitted(paths.iter().map(|path| path.display().to_string()), LIST_WEIGHT)
}
