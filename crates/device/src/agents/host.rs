//! Starts an agent's process, restricted as tightly as its workspace's access level calls for.

use std::{path::PathBuf, sync::Arc, time::Duration};

use longarm_agents::{Agent, Needs, Patience, Provider, Runtime, Stance, Store};
use longarm_machine::{environment, process::Family, sandbox::Sandbox};
use longarm_protocol::{Access, Code, Error, Result};

use super::{
    hosts::HostAsker,
    sandboxed::{Sandboxed, Tenant},
};
use crate::{
    blocking::blocking,
    device::Device,
    grants::Grants,
    home::Home,
    job::Job,
    listening,
    policy::{Rules, Workspace},
    servers::{Servers, Starter},
};

const START_PATIENCE: Duration = Duration::from_secs(60);

/// What keeps an agent within its access level.
pub struct Restrictions {
    pub workspace: Workspace,
    pub stance: Stance,
    pub read_only: bool,
    /// What it must use, unless the caller chooses a model.
    pub provider: Option<Provider>,
    sandbox: Option<Sandboxed>,
    family: Family,
    /// From when it is ready.
    starter: Option<Arc<Starter>>,
    terms: Terms,
    /// The reading of the config that gave the terms.
    rules: Arc<Rules>,
}

/// What the config says of an agent in a workspace, beside the access level.
#[derive(PartialEq)]
struct Terms {
    agent: String,
    command: Option<Vec<String>>,
    granted: Needs,
    grants: Grants,
    /// The folder that it may write, and those in it that have a lower level.
    reach: (PathBuf, Vec<(PathBuf, Access)>),
}

impl Terms {
    fn of(rules: &Rules, agent: &str, workspace: &Workspace) -> Self {
        let (config, top) = (&rules.config, rules.top_above(workspace, Access::Ask));
        let Workspace { path, lowered, .. } = top.unwrap_or_else(|| workspace.clone());
        Self {
            agent: agent.to_owned(),
            command: config.agents.get(agent).cloned(),
            granted: config.agent_needs.get(agent).cloned().unwrap_or_default(),
            grants: rules.grants_for(workspace),
            reach: (path, lowered),
        }
    }
}

impl Restrictions {
    pub fn is_allowed(&self, rules: &Rules) -> bool {
        let Workspace { path, access, .. } = &self.workspace;
        std::ptr::eq(rules, &*self.rules)
            || rules
                .workspace(path, *access)
                .is_ok_and(|now| Terms::of(rules, &self.terms.agent, &now) == self.terms)
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox.is_some()
    }

    /// Its private store, if it is sandboxed.
    pub fn store(&self) -> Option<Arc<Store>> {
        self.sandbox.as_ref().map(Sandboxed::store)
    }

    /// How many ports its commands listen on. This blocks briefly.
    pub fn count_servers(&self) -> usize {
        self.starter.as_ref().map_or(0, |starter| starter.ports().len())
    }

    /// Whether someone has looked at a server that it started.
    pub fn was_visited_within(&self, time: Duration) -> bool {
        self.starter.as_ref().is_some_and(|starter| starter.was_visited_within(time))
    }

    /// For an agent that has started, and waits for its first turn. The ports that it has now are its own.
    pub async fn note_ready(&mut self, servers: &Servers) {
        let (family, session) = (self.family.clone(), self.sandbox.as_ref().map(Sandboxed::session));
        let own_ports = blocking(move || family.ports()).await;
        self.starter = Some(servers.add(&self.workspace.path, &self.family, session, own_ports));
        if let Some(sandbox) = &self.sandbox {
            sandbox.rest().await;
        }
    }

    pub async fn during_turn<T>(&self, job: &Arc<Job>, turn: impl Future<Output = Result<T>>) -> Result<T> {
        let turn = listening::watch(job, self.starter.as_ref().expect("a turn follows the start"), turn);
        match &self.sandbox {
            Some(sandbox) => Box::pin(sandbox.during_turn(job, turn)).await,
            None => turn.await,
        }
    }

    /// For an agent whose process has ended.
    pub async fn end(self) {
        if let Some(sandbox) = self.sandbox {
            sandbox.end().await;
        }
    }
}

/// This computer, as a place to start agents.
pub struct Host<'a> {
    pub home: &'a Home,
    pub sandbox: Option<&'a Sandbox>,
    pub rules: Arc<Rules>,
}

impl<'a> Host<'a> {
    pub fn of(device: &'a Device) -> Self {
        Self { home: &device.home, sandbox: device.sandbox.as_ref(), rules: device.policy.rules() }
    }

    pub fn support_folder(&self) -> PathBuf {
        self.home.device("agents")
    }

    pub async fn start(
        &self,
        agent: &Agent,
        workspace: Workspace,
        read_only: bool,
        asker: Arc<HostAsker>,
        progress: impl FnMut(String),
    ) -> Result<(Runtime, Restrictions)> {
        let trusted = workspace.access == Access::Full && !read_only;
        let sandbox = self.sandbox.filter(|_| !trusted);
        let stance = match (sandbox, read_only) {
            _ if trusted => Stance::Trusted,
            (Some(_), _) => Stance::Sandboxed,
            (None, true) => Stance::ReadOnly,
            (None, false) => Stance::Asking,
        };
        let (support, folder) = (self.support_folder(), workspace.open()?);
        let rules = self.rules.clone();
        // The rules may have changed since the workspace was looked up.
        let terms = Terms::of(&rules, &agent.name, &rules.workspace(&workspace.path, workspace.access)?);
        let mut needs = agent.needs(&support, terms.granted.clone());
        needs.variables.extend(terms.grants.variables.iter().cloned());
        let env = if trusted { environment::inherited() } else { needs.environment() };
        let env = environment::for_work_in(&workspace.path, env);
        let provider = agent.provider(&workspace.path, &env);
        let patience = Patience { each_step: START_PATIENCE, waits_for_person: asker.start_waits() };
        let launch = agent.launch(env, folder.path(), stance, &support, progress).await?;
        let family = launch.family.clone();
        let (runtime, sandbox) = match sandbox {
            None => (Runtime::start(agent, &launch, stance, patience).await?, None),
            Some(sandbox) => {
                let tenant = Tenant { agent, needs, workspace: &workspace, read_only, asker };
                let (launch, sandboxed) = Sandboxed::prepare(sandbox, &rules, tenant, launch).await?;
                let runtime =
                    Runtime::start(agent, &launch, stance, patience).await.map_err(with_sandbox_hint)?;
                (runtime, Some(sandboxed))
            }
        };
        Ok((
            runtime,
            Restrictions {
                workspace,
                stance,
                read_only,
                provider,
                sandbox,
                family,
                starter: None,
                terms,
                rules,
            },
        ))
    }
}

fn with_sandbox_hint(error: Error) -> Error {
    if error.code == Code::AgentAuthRequired {
        return error;
    }
    error.code.because(format!(
        "{error}\nIt ran in the sandbox. If it needs files of its own there, the user can name them: `longarm device agent add --help`."
    ))
}
