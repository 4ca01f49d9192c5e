//! Whether this computer has a sandbox, and what the rules make of it for one workspace.

use std::path::PathBuf;

use longarm_machine::{
    proxy,
    sandbox::{Confinement, Sandbox},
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

/// Confines to the workspace. A folder in it that is allowed only for reading stays read-only.
pub fn confinement(workspace: &Workspace, ask: proxy::Ask) -> Result<Confinement> {
    let mut confinement = Confinement::new(workspace.open()?.path(), ask);
    confinement.readable.extend(read_only_folders(&workspace.lowered));
    Ok(confinement)
}

/// Those of a workspace's lowered folders that a sandbox must keep from being written.
pub fn read_only_folders(lowered: &[(PathBuf, Access)]) -> impl Iterator<Item = PathBuf> {
    lowered
        .iter()
        .filter(|(path, access)| *access == Access::Read && path.exists())
        .map(|(path, _)| path.clone())
}

/// Removes what the sandboxes of a killed daemon left in the allowed folders.
pub fn tidy(sandbox: &Sandbox, rules: &Rules) {
    rules.config.folders.keys().for_each(|folder| sandbox.tidy(folder));
}
