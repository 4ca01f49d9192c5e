//! `list_projects`.

use futures_util::{StreamExt, stream};
use longarm_machine::git::is_top;
use longarm_protocol::{
    Access, Result, budget,
    tools::{BranchStanding, ListProjects, Project, Projects, WorkingTree},
};

use super::{AnswerQuery, Query};
use crate::{
    blocking::blocking,
    device::Device,
    git,
    policy::Workspace,
    project_search::{self, Found},
};

/// The gateway adds the open work.
const WEIGHT: usize = budget::PAGE - 8_000;

const MOST_PROJECTS: usize = 50;
const MOST_WORKTREES: usize = 12;
const AT_ONCE: usize = 8;

impl AnswerQuery for ListProjects {
    async fn answer(self, query: &mut Query<'_>) -> Result<Projects> {
        let (device, has_shell, start) = (
            &*query.services.device,
            query.has_shell,
            budget::parse_cursor(self.cursor.as_deref())?.unwrap_or(0),
        );
        let (rules, words) = (device.policy.rules(), self.query.unwrap_or_default().to_lowercase());
        let mut found = blocking(move || project_search::projects(&rules)).await;
        found.retain(|it| {
            words.split_whitespace().all(|word| it.main.path.to_string_lossy().to_lowercase().contains(word))
        });
        let rest = found.get(start..).unwrap_or_default();

        let described =
            Vec::from_iter(rest.iter().take(MOST_PROJECTS).map(|found| describe(device, found, has_shell)));
        let mut projects: Vec<_> = stream::iter(described).buffered(AT_ONCE).collect().await;
        projects.truncate(budget::count_within(&projects, WEIGHT));
        for Found { main, worktrees, .. } in &rest[..projects.len()] {
            query.facts.extend(worktrees.iter().take(MOST_WORKTREES).chain([main]).map(Workspace::opened));
        }
        let cursor = (projects.len() < rest.len()).then(|| (start + projects.len()).to_string());
        Ok(Projects { projects, paging: cursor.into() })
    }
}

async fn describe(device: &Device, found: &Found, has_shell: bool) -> Project {
    let mut worktrees = Vec::new();
    for worktree in found.worktrees.iter().take(MOST_WORKTREES) {
        worktrees.push(look_at(device, worktree, has_shell).await);
    }
    Project {
        main: look_at(device, &found.main, has_shell).await,
        access: found.main.access,
        worktrees_left_out: found.worktrees.len().checked_sub(MOST_WORKTREES).filter(|&more| more > 0),
        worktrees,
        open_tasks: Vec::new(),
        open_peers: Vec::new(),
    }
}

async fn look_at(device: &Device, workspace: &Workspace, has_shell: bool) -> WorkingTree {
    let standing = async {
        let mut opened = git::open(device, workspace, Access::Read, has_shell).await?;
        // Only a count comes out, and a sandbox for each repository would take many times as long.
        opened.leave_needless_sandbox();
        opened.repository.standing().await
    };
    let standing = if is_top(&workspace.path) { standing.await } else { Ok(BranchStanding::default()) };
    let problem = standing.as_ref().err().map(|error| budget::brief(&error.message, 300));
    let (workspace_id, path) = (workspace.id(device.id), workspace.path.display().to_string());
    WorkingTree { workspace_id, path, standing: standing.unwrap_or_default(), problem }
}
