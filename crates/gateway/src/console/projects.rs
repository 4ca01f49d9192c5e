//! The projects on each computer.

use askama::Template;
use axum::extract::{Query, State};
use futures_util::future::join_all;
use longarm_ledger::workspaces::Workspace;
use longarm_protocol::tools::{ListProjects, Projects, WorkingTree};
use serde::Deserialize;
use serde_json::json;

use super::{
    Frame,
    devices::{self, Computer},
    tools, words,
};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn},
};

const MOST_KNOWN: usize = 50;

#[derive(Deserialize)]
pub struct Wanted {
    #[serde(default)]
    q: String,
}

#[derive(Template)]
#[template(path = "console/projects.html")]
struct ProjectsPage {
    frame: Frame,
    search: String,
    groups: Vec<Group>,
}

struct Group {
    computer: Computer,
    /// Each with whether it is a worktree.
    trees: Vec<(WorkingTree, bool)>,
    has_more: bool,
}

pub async fn show(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Query(Wanted { q: search }): Query<Wanted>,
) -> PageResult {
    let known = gateway.ledger.workspaces.by_last_use(person.account_id).await?;
    let computers = devices::list(&gateway, person.account_id).await?;
    let groups =
        join_all(computers.into_iter().map(|computer| group(&gateway, &person, computer, &search, &known)))
            .await;
    Frame::new(&person, "/projects").around(|frame| ProjectsPage { frame, search, groups })
}

/// A computer that cannot be asked has those that it has told us of before.
async fn group(
    gateway: &Gateway,
    person: &SignedIn,
    computer: Computer,
    search: &str,
    known: &[Workspace],
) -> Group {
    let (list, id) = (ListProjects { query: Some(search.into()), cursor: None }, computer.device.id);
    if computer.online
        && let Ok(Projects { projects, paging }) =
            tools::ask(gateway, person, list, json!({ "device_id": id })).await
    {
        let trees = projects.into_iter().flat_map(|project| {
            std::iter::once((project.main, false))
                .chain(project.worktrees.into_iter().map(|tree| (tree, true)))
        });
        return Group { computer, trees: trees.collect(), has_more: paging.more };
    }
    let search = search.to_lowercase();
    let fits = |known: &&Workspace| {
        known.device_id == id
            && search.split_whitespace().all(|word| known.path.to_lowercase().contains(word))
    };
    let mut trees = known.iter().filter(fits).map(|known| {
        let tree = WorkingTree {
            workspace_id: known.id,
            path: known.path.clone(),
            standing: <_>::default(),
            problem: None,
        };
        (tree, known.branch.is_some())
    });
    Group { computer, trees: trees.by_ref().take(MOST_KNOWN).collect(), has_more: trees.next().is_some() }
}
