//! Starts an agent's process, restricted as tightly as its workspace's access level calls for.

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
    time::Duration,
};

use longarm_agents::{Agent, Needs, Runtime, Stance};
use longarm_machine::{
    environment, proxy,
    sandbox::{Confinement, Guard, Sandbox},
};
use longarm_protocol::{Access, Code, Error, Question, Result};
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    device::Device,
    home::Home,
    job::Job,
    policy::{Rules, Workspace},
    sandbox::read_only_folders,
};

const START_PATIENCE: Duration = Duration::from_secs(60);

/// What keeps an agent within its access level.
pub struct Restrictions {
    pub workspace: Workspace,
    pub stance: Stance,
    sandbox: Option<(Guard, Asker)>,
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
    lowered: Vec<(PathBuf, Access)>,
}

/// The turn that a sandboxed agent's wish for a new host is put to. Outside a turn the answer is no.
type Asker = Arc<Mutex<Option<(Weak<Job>, CancellationToken)>>>;

impl Terms {
    fn of(rules: &Rules, agent: &str, workspace: &Workspace) -> Self {
        let config = &rules.config;
        Self {
            agent: agent.to_owned(),
            command: config.agents.get(agent).cloned(),
            granted: config.agent_needs.get(agent).cloned().unwrap_or_default(),
            lowered: workspace.lowered.clone(),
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

    /// Lets the agent ask `job`'s person for new hosts, until the result is dropped.
    pub fn ask_through(&self, job: &Arc<Job>) -> Option<DropGuard> {
        let (guard, asker) = self.sandbox.as_ref()?;
        let turn_over = CancellationToken::new();
        *asker.lock() = Some((Arc::downgrade(job), turn_over.clone()));
        guard.forget_answers();
        Some(turn_over.drop_guard())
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
        progress: impl FnMut(String),
    ) -> Result<(Runtime, Restrictions)> {
        let trusted = workspace.access == Access::Full && !read_only;
        let sandbox = self.sandbox.filter(|_| !trusted);
        let stance = match (trusted || sandbox.is_some(), read_only) {
            (true, _) => Stance::Unasked,
            (false, true) => Stance::ReadOnly,
            (false, false) => Stance::Asking,
        };
        let (support, folder) = (self.support_folder(), workspace.open()?);
        let rules = self.rules.clone();
        // The rules may have changed since the workspace was looked up.
        let terms = Terms::of(&rules, &agent.name, &rules.workspace(&workspace.path, workspace.access)?);
        let needs = agent.needs(&support, terms.granted.clone());
        let env = if trusted { environment::inherited() } else { needs.environment() };
        let launch = agent.launch(env, folder.path(), stance, &support, progress).await?;
        let Some(sandbox) = sandbox else {
            return Ok((
                Runtime::start(agent, &launch, START_PATIENCE).await?,
                Restrictions { workspace, stance, sandbox: None, terms, rules },
            ));
        };

        agent.prepare(folder.path());
        let asker = Asker::default();
        let Needs { mut readable, writable, hosts, .. } = needs;
        readable.extend(read_only_folders(&terms.lowered));
        let plain = Confinement::new(folder.path(), ask_for_hosts(agent, asker.clone()));
        let confinement =
            Confinement { read_only, readable, protected: agent.scripts(), writable, hosts, ..plain };
        let (launch, guard) = sandbox.confine(launch, confinement).await.map_err(|error| {
            Code::AgentUnavailable.because(format!("The sandbox for {} failed: {error}.", agent.name))
        })?;
        let runtime = Runtime::start(agent, &launch, START_PATIENCE).await.map_err(with_sandbox_hint)?;
        Ok((runtime, Restrictions { workspace, stance, sandbox: Some((guard, asker)), terms, rules }))
    }
}

fn ask_for_hosts(agent: &Agent, asker: Asker) -> proxy::Ask {
    let (needless, wanted_by) =
        (agent.profile.needless_hosts, format!("the agent {}, or a command that it runs.", agent.name));
    Arc::new(move |host| {
        let turn = asker.lock().clone().filter(|_| !needless.contains(&host.as_str()));
        let question = Question::Connect { host, wanted_by: wanted_by.clone() };
        Box::pin(async move {
            let Some((Some(job), turn_over)) = turn.map(|(job, over)| (job.upgrade(), over)) else {
                return false;
            };
            turn_over.run_until_cancelled(job.approve(question)).await.is_some_and(|answer| answer.is_ok())
        })
    })
}

fn with_sandbox_hint(error: Error) -> Error {
    error.code.because(format!(
        "{error}\nIt ran in the sandbox. If it needs files of its own there, the user can name them: `longarm device agent add --help`."
    ))
}
