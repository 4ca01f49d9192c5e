//! Whether this computer has a sandbox, and what the rules make of it for one workspace.

use std::{path::PathBuf, sync::LazyLock};

use longarm_machine::{
    environment::in_home,
    protected::end_of,
    proxy,
    sandbox::{Confinement, Sandbox, Terms},
};
use longarm_protocol::{Access, Result};
use tokio::sync::OnceCell;

use crate::{
    home::Home,
    options::Options,
    policy::{Rules, Workspace},
};

/// The sandbox, or why there is none.
pub async fn find(home: &Home, options: &Options) -> Result<Sandbox, String> {
    // Trying it out takes several processes, and the inventory asks again and again.
    static PROBED: OnceCell<Result<Sandbox, String>> = OnceCell::const_new();
    if options.no_sandbox {
        return Err("turned off by --no-sandbox".into());
    }
    PROBED.get_or_init(|| Sandbox::probe(home.path())).await.clone()
}

pub async fn describe(home: &Home, options: &Options) -> String {
    match find(home, options).await {
        Ok(_) => "bubblewrap".into(),
        Err(reason) => format!("none ({reason}), so at the level ask a person approves each command"),
    }
}

/// What the rules show a command in the workspace. This blocks briefly.
pub fn confinement(rules: &Rules, workspace: &Workspace, ask: proxy::Ask) -> Result<Confinement> {
    static AGENTS_STATE: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        longarm_agents::state_paths().filter_map(in_home).map(|path| end_of(&path)).collect()
    });
    workspace.open()?;
    let (top, grants) = (rules.top_above(workspace, Access::Read), rules.grants_for(workspace));
    let (writable_top, readable_top) = match top {
        Some(top) if top.access >= Access::Ask => (Some(top), None),
        top => (None, top),
    };
    let root = writable_top.as_ref().unwrap_or(workspace);
    let is_read_only = |(path, access): &&(PathBuf, Access)| *access == Access::Read && path.exists();
    // Its hooks can name programs there, such as those of a virtual environment.
    let main_checkout = workspace.worktree.as_ref().map(|record| record.repository.clone());
    let terms = Terms {
        root: root.path.clone(),
        allowed: root.allowed.clone(),
        project: rules.project_of(workspace),
        readable: grants
            .readable
            .iter()
            .cloned()
            .chain(readable_top.map(|top| top.path))
            .chain(main_checkout)
            .collect(),
        lowered: root.lowered.iter().filter(is_read_only).map(|(path, _)| path.clone()).collect(),
        hidden: AGENTS_STATE.clone(),
        variables: grants.variables.iter().cloned().collect(),
        ..Terms::new(&workspace.path)
    };
    Ok(Confinement { terms, writable: Vec::new(), hosts: grants.destinations(), ask })
}
