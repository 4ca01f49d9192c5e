//! Which agent a call means when it names none.

use longarm_protocol::{Result, refuse};

use super::{Agents, available};
use crate::{journal::Change, policy::Workspace};

/// By project.
const LAST_AGENTS: &str = "last agents";

impl Agents {
    /// `stated`, or else the project's last agent, the owner's default, or the only one.
    pub async fn choose(&self, workspace: &Workspace, stated: Option<String>) -> Result<String> {
        if let Some(stated) = stated {
            return Ok(stated);
        }
        let (rules, journal) = (self.device.policy.rules(), &self.device.journal);
        let last: Option<String> = journal.get(LAST_AGENTS, rules.project_of(workspace).display()).await?;
        let names =
            Vec::from_iter(available(&rules, &self.device.options).into_iter().map(|agent| agent.name));
        let mut wanted = [last.as_ref(), rules.config.default_agent.as_ref()].into_iter().flatten();
        match (wanted.find(|name| names.contains(name)), &names[..]) {
            (Some(name), _) | (None, [name]) => Ok(name.clone()),
            _ => refuse!(
                InvalidArgument,
                "The computer has several agents, and this project has had none. Pass agent as one of: {}. The user can \
                 set a default with `longarm device agent default NAME`.",
                names.join(", ")
            ),
        }
    }

    /// For an agent that has started. A local model does not count.
    pub async fn remember_choice(&self, workspace: &Workspace, name: &str) {
        let (project, journal) = (self.device.policy.rules().project_of(workspace), &self.device.journal);
        let last = journal.get::<String>(LAST_AGENTS, project.display()).await.ok().flatten();
        if last.as_deref() != Some(name) && self.find(name).is_ok() {
            journal.write(vec![Change::put(LAST_AGENTS, project.display(), &name)]).await;
        }
    }
}
