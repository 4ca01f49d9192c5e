//! `agent_run_loop`: work, check and review in rounds, then commit. Each step is one that a tool exposes.

mod delivery;
mod prompts;
mod race;
mod ranking;
mod review;
mod rounds;
mod worktree;

use std::sync::Arc;

use longarm_agents::Prompt;
use longarm_protocol::{
    Fact, PeerId, Result, refuse,
    tools::{AgentRunLoop, LoopRun},
};

use super::{RunTask, Task};
use crate::{
    agents::{Agents, Destination, Message, NewPeer, Peer},
    checkpoints::Reach,
    confined::open_local_ports_for_agent,
    git::{Checkout, PUBLISH_HOOKS},
    job::{Job, Output},
    policy::Workspace,
    services::Services,
    worktree_record::branch_for,
};

/// What a call asks, and where it starts from.
#[derive(Clone, Copy)]
struct Brief<'a> {
    services: &'a Services,
    arguments: &'a AgentRunLoop,
    source: &'a Workspace,
}

/// One agent at work in one worktree.
struct Loop<'a> {
    brief: Brief<'a>,
    job: &'a Arc<Job>,
    output: Output<LoopRun>,
    workspace: Workspace,
    branch: String,
    /// The commit that the branch was on before the agent began.
    start: String,
    /// The commit of the last round that passed, or else `start`.
    tip: String,
    reviewer: Option<PeerId>,
    round: u64,
    /// The end of its agent's last turn.
    said: String,
}

impl RunTask for AgentRunLoop {
    /// Its checkpoint is of its worktree.
    const IS_CHECKPOINTED: bool = false;

    const NEEDS_AGENT_SLOT: bool = true;

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, agents) = (task.job, &task.services.agents);
        let brief = Brief { services: task.services, arguments: &self, source: task.workspace()? };
        let branch = brief.named_branch().unwrap_or_else(|| branch_for(&self.goal, job.id));
        let names = match &self.agents[..] {
            [] => vec![agents.choose(brief.source, self.agent.clone()).await?],
            rivals => rivals.iter().map(|name| name.trim().to_owned()).collect(),
        };
        // These come before any worktree, so that a mistake leaves nothing behind.
        check_runtimes(job, agents, &names, self.reviewer.as_deref()).await?;
        if self.push || self.pull_request {
            Checkout::open(job, brief.source, &[]).await?.repository().push_remote(&branch).await?;
        }
        open_local_ports_for_agent(job, brief.source, &self.local_ports, &self.goal).await?;
        match &names[..] {
            [agent] => Box::pin(alone(brief, job, task.output.clone(), agent, branch)).await,
            rivals => Box::pin(race::run(brief, job, task.output.clone(), rivals, branch)).await,
        }
    }
}

async fn alone(
    brief: Brief<'_>,
    job: &Arc<Job>,
    output: Output<LoopRun>,
    agent: &str,
    branch: String,
) -> Result<()> {
    let mut work = Loop::open(brief, job, output, branch, brief.arguments.branch.is_some()).await?;
    work.open_peers(agent).await?;
    brief.services.agents.remember_choice(&work.workspace, agent).await;
    let workspace = work.workspace.clone();
    let whole = async {
        let commit = work.pass(prompts::first(brief.arguments)).await?;
        work.deliver(commit).await
    };
    brief.services.checkpoints.around(job, &workspace, Reach::Anywhere, whole).await?;
    work.tidy_up_if_idle().await;
    Ok(())
}

impl Brief<'_> {
    /// `None` if the loop is to make a branch up. Several agents cannot work on one, so theirs is always new.
    fn named_branch(&self) -> Option<String> {
        self.arguments
            .branch
            .clone()
            .or(self.source.lasting_branch().filter(|_| self.arguments.agents.is_empty()))
    }
}

impl<'a> Loop<'a> {
    async fn open_peers(&mut self, agent: &str) -> Result<()> {
        self.open_peer(self.job.peer_id()?, agent, false).await?;
        self.open_reviewer().await
    }

    async fn open_reviewer(&mut self) -> Result<()> {
        if let Some(name) = &self.brief.arguments.reviewer {
            let id = *self.reviewer.insert(PeerId::generate());
            self.open_peer(id, name, true).await?;
            self.output.edit(|run| run.reviewer_peer_id = Some(id));
        }
        Ok(())
    }

    async fn open_peer(&self, id: PeerId, name: &str, read_only: bool) -> Result<()> {
        let peer = Peer {
            agent: name.trim().into(),
            workspace: self.workspace.path.clone(),
            read_only,
            ..Peer::default()
        };
        self.brief.services.agents.open(self.job, id, NewPeer { peer, ..NewPeer::default() }).await?;
        self.announce_peer(id, name.trim());
        Ok(())
    }

    fn announce_peer(&self, id: PeerId, agent: &str) {
        let workspace_id = Some(self.workspace.id(self.job.device.id));
        self.job.fact(Fact::PeerOpened { id, agent: agent.into(), workspace_id });
    }

    /// Opened afresh for each step, since the steps between may change its config.
    async fn checkout(&self) -> Result<Checkout<'a>> {
        Checkout::open(self.job, &self.workspace, PUBLISH_HOOKS).await
    }

    async fn ask(&self, peer: PeerId, message: &str) -> Result<String> {
        let mut heard = String::new();
        let message = Message {
            prompt: Prompt { message, ..Prompt::default() },
            outlasts_limits: true,
            ..Message::default()
        };
        self.brief.services.agents.turn(self.job, peer, &message, Destination::Text(&mut heard)).await?;
        Ok(heard)
    }
}

async fn check_runtimes(job: &Job, agents: &Agents, names: &[String], reviewer: Option<&str>) -> Result<()> {
    if let Some(name) = names.iter().find(|name| agents.find(name).is_err()) {
        refuse!(
            AgentUnavailable,
            "{name:?} is no coding agent, and a local model cannot change files. Choose agent from list_devices."
        );
    }
    match reviewer {
        Some(reviewer) => agents.check_runtime(job, reviewer.trim()).await,
        None => Ok(()),
    }
}
