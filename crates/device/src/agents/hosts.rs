//! Asks a person about the hosts that a sandboxed agent wants beside its provider.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use longarm_agents::Agent;
use longarm_protocol::{Question, Registry};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::job::Job;

/// What a person answered about each host, or registry, that a peer wanted as it started.
pub type StartHosts = BTreeMap<String, bool>;

pub struct HostAsker {
    agent: String,
    needless: &'static [&'static str],
    at_start: Mutex<StartHosts>,
    /// Outside these the answer is no.
    occasion: Mutex<Option<Occasion>>,
    start_waits: watch::Sender<bool>,
}

#[derive(Clone)]
struct Occasion {
    job: Weak<Job>,
    over: CancellationToken,
    is_start: bool,
}

impl HostAsker {
    pub fn new(agent: &Agent, at_start: StartHosts) -> Arc<Self> {
        Arc::new(Self {
            agent: agent.name.clone(),
            needless: agent.profile.needless_hosts,
            at_start: at_start.into(),
            occasion: Mutex::default(),
            start_waits: watch::Sender::new(false),
        })
    }

    /// Puts its questions to `job`, until the result is dropped.
    pub fn ask_through(&self, job: &Arc<Job>, is_start: bool) -> DropGuard {
        let over = CancellationToken::new();
        *self.occasion.lock() = Some(Occasion { job: Arc::downgrade(job), over: over.clone(), is_start });
        over.drop_guard()
    }

    /// Whether a question of its start is open.
    pub fn start_waits(&self) -> watch::Receiver<bool> {
        self.start_waits.subscribe()
    }

    pub async fn start_answers(&self) -> StartHosts {
        let _ = self.start_waits().wait_for(|waits| !waits).await;
        self.at_start.lock().clone()
    }

    /// Asked before it starts, since it gives up on a server within seconds.
    pub async fn allows_mcp_server(&self, host: &str) -> bool {
        self.decide(host, "for an MCP server that its settings name").await
    }

    pub async fn allows(self: Arc<Self>, host: String) -> bool {
        let purpose = match Registry::of(&host) {
            Some(_) => "to fetch its plugins or MCP servers",
            None => "for a plugin, an MCP server or a model provider",
        };
        !self.needless.contains(&host.as_str()) && self.decide(&host, purpose).await
    }

    async fn decide(&self, host: &str, purpose_at_start: &str) -> bool {
        let name = Registry::of(host).map_or(host.into(), |registry| format!("registry {}", registry.name));
        let occasion = self.occasion.lock().clone().filter(|occasion| !occasion.over.is_cancelled());
        let is_start = occasion.as_ref().is_some_and(|occasion| occasion.is_start);
        let (earlier, occasion) = (
            self.at_start.lock().get(&name).copied(),
            occasion.and_then(|it| Some((it.job.upgrade()?, it.over))),
        );
        if let (Some(false), Some((job, _))) = (earlier, &occasion) {
            job.advise(format!("The agent was kept from {host}, which the user did not allow as it started. A new peer asks again."));
        }
        let (None, Some((job, over))) = (earlier, occasion) else { return earlier == Some(true) };
        let agent = &self.agent;
        let wanted_by = match is_start {
            true => format!(
                "the agent {agent} as it starts, {purpose_at_start}. The answer holds for this conversation, and \
                 covers the agent's commands too."
            ),
            false => format!("the agent {agent}, or a command that it runs."),
        };
        self.start_waits.send_replace(is_start);
        let _waiting = Waiting(&self.start_waits);
        let answer =
            over.run_until_cancelled(job.approve(Question::Connect { host: host.into(), wanted_by })).await;
        if let Some(answer) = answer.as_ref().filter(|_| is_start && job.check_stop().is_ok()) {
            self.at_start.lock().insert(name, answer.is_ok());
        }
        answer.is_some_and(|answer| answer.is_ok())
    }
}

/// Ends a wait also where its question is dropped.
struct Waiting<'a>(&'a watch::Sender<bool>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.send_replace(false);
    }
}
