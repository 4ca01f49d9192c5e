//! `list_projects`. The device knows the folders, and the ledger the work that is open in them.

use std::path::Path;

use longarm_ledger::{
    peers::{self, Kind},
    tasks::history,
};
use longarm_protocol::{
    Result, Scope, WorkspaceId, budget,
    tools::{ListProjects, OnDevice, OpenPeer, OpenTask, Project, Projects},
};

use crate::{call::Call, handlers::Handle};

/// Of each kind. The device leaves room for them.
const MOST_OPEN: i64 = 12;

impl Handle for ListProjects {
    async fn handle(self, call: &Call<'_>) -> Result<OnDevice<Projects>> {
        let mut listed = call.ask::<Self>(call.plan(&self).await?).await?;
        let (ledger, device) = (call.ledger, listed.device_id);
        let filter = history::Filter {
            tools: Some(call.visible_tools()),
            finished: Some(false),
            urgent_first: true,
            ..Default::default()
        };
        let mut tasks = ledger.tasks.list(call.account(), filter, 4 * MOST_OPEN).await?;
        tasks.retain(|task| task.device_id == device);
        tasks.truncate(MOST_OPEN as usize);
        for line in call.views().lines(tasks).await? {
            let task = OpenTask {
                task_id: line.heading.task_id,
                status: line.heading.status,
                summary: budget::brief(&line.summary, 120),
            };
            if let Some(project) =
                project_of(call, &mut listed.reply.projects, line.heading.workspace_id).await
            {
                project.open_tasks.push(task);
            }
        }
        if call.caller.scopes.contains(Scope::Agents) {
            let filter =
                peers::Filter { kind: Some(Kind::Agent), device_id: Some(device), ..Default::default() };
            for peer in ledger.peers.list(call.account(), filter, MOST_OPEN).await? {
                let project = project_of(call, &mut listed.reply.projects, peer.workspace_id).await;
                if let Some((project, workspace_id)) = project.zip(peer.workspace_id) {
                    project.open_peers.push(OpenPeer {
                        peer_id: peer.id,
                        workspace_id,
                        agent: budget::brief(&peer.runtime, 60),
                    });
                }
            }
        }
        Ok(listed)
    }
}

/// The innermost that holds the workspace.
async fn project_of<'a>(
    call: &Call<'_>,
    projects: &'a mut [Project],
    workspace: Option<WorkspaceId>,
) -> Option<&'a mut Project> {
    let workspace = call.ledger.workspaces.get(call.account(), workspace?).await.ok()?;
    let depth = |project: &Project| {
        let tops = project.worktrees.iter().chain([&project.main]).map(|tree| &tree.path);
        tops.filter(|top| Path::new(&workspace.path.replace('\\', "/")).starts_with(top.replace('\\', "/")))
            .map(String::len)
            .max()
    };
    projects.iter_mut().filter(|project| depth(project).is_some()).max_by_key(|project| depth(project))
}
