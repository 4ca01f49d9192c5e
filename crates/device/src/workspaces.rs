//! `workspace_open`.

use std::path::Path;

use longarm_machine::folder::real_path;
use longarm_protocol::{
    Access, Fact, Result, WorkspaceId, fields, frames::Reply, refuse, tools::WorkspaceOpen,
};

use crate::query::Query;

pub async fn open(query: Query, arguments: WorkspaceOpen) -> Result<Reply> {
    let (rules, stated) = (query.daemon.policy.rules(), Path::new(&arguments.path));
    if !stated.is_absolute() {
        refuse!(
            InvalidArgument,
            "path must be absolute. Start it with a workspace's path from list_devices."
        );
    }
    // Whether a folder outside exists is not the caller's to learn, so both get the same refusal.
    let real = real_path(stated).ok().filter(|real| rules.config.root_of(real).is_some());
    let folder = rules.workspace(real.as_deref().unwrap_or(stated), Access::Read)?.open()?;
    let workspace = rules.workspace(folder.path(), Access::Read)?;
    let (path, root) = (workspace.path.display().to_string(), workspace.root.display().to_string());
    Ok(Reply {
        fields: fields! { "workspace_id": WorkspaceId::of(query.daemon.id, &path), "path": path, "access": workspace.access },
        facts: vec![Fact::WorkspaceOpened { path, root, branch: None }],
    })
}
