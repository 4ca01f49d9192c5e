//! The command that makes a new worktree ready for work, such as `npm ci`.

use std::sync::Arc;

use longarm_protocol::{Result, refuse};

use crate::{
    blocking::blocking,
    commands::{CommandLine, Ends, Mode},
    job::Job,
    journal::Change,
    policy::Workspace,
    worktree_record::Record,
};

/// By the project's path, with the subfolder that was opened.
const COMMANDS: &str = "setup commands";

/// Runs `given`, or else the project's, unless the worktree has had it. Gives the one that it has had.
pub async fn run_once(job: &Arc<Job>, workspace: &Workspace, given: Option<&str>) -> Result<Option<String>> {
    let Some(record) = workspace.worktree.clone() else { return Ok(None) };
    let (device, subfolder) =
        (&job.device, workspace.path.strip_prefix(&workspace.root).unwrap_or(&workspace.path));
    let project = device.policy.rules().project_of(workspace);
    let key = project.join(subfolder).display().to_string();
    let remembered: Option<String> = device.journal.get(COMMANDS, &key).await?;
    let Some(line) = given.map(str::to_owned).or(record.set_up_with.clone()).or(remembered) else {
        return Ok(None);
    };
    if record.set_up_with.as_ref() == Some(&line) {
        return Ok(Some(line));
    }

    job.ask_in(&workspace.path);
    job.release_line();
    job.show_phase("Setting the worktree up".to_owned());
    let ends = Ends::of(CommandLine::new(job, workspace, &line, Mode::for_project(job, workspace))).await?;
    job.show_phase(None);
    if !ends.passed() {
        refuse!(
            Conflict,
            "The worktree is open, but its setup command {}. Mend that, or pass another setup_command.\n$ {}\n{}",
            ends.outcome(),
            longarm_protocol::budget::brief(&line, 400),
            ends.tail()
        );
    }
    device.journal.write(vec![Change::put(COMMANDS, key, &line)]).await;
    let (record, home, top) =
        (Record { set_up_with: Some(line.clone()), ..record }, device.home.clone(), workspace.root.clone());
    blocking(move || record.store(&home, &top)).await.map(|()| Some(line))
}
