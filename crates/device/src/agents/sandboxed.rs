//! An agent's sandbox, with a home folder of its own that holds this project's conversations alone.

use std::{io, sync::Arc, time::Duration};

use longarm_agents::{Agent, Needs, Store};
use longarm_machine::{
    process::Launch,
    sandbox::{Findings, Role, Sandbox, Session},
};
use longarm_protocol::{Code, Error, Result};
use tokio::{sync::Notify, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::hosts::HostAsker;
use crate::{
    blocking::blocking,
    confined,
    job::Job,
    policy::{Rules, Workspace},
    sandbox,
};

/// An agent writes the end of a turn down only after it has told of it.
const WRITING_DELAY: Duration = Duration::from_millis(250);
const LOGIN_SHARING_INTERVAL: Duration = Duration::from_secs(1);

pub struct Sandboxed {
    session: Session,
    asker: Arc<HostAsker>,
    store: Arc<Store>,
    rested: Arc<Notify>,
    _sharing: AbortOnDropHandle<()>,
}

/// Who is to run where.
pub struct Tenant<'a> {
    pub agent: &'a Agent,
    pub needs: Needs,
    pub workspace: &'a Workspace,
    pub read_only: bool,
    pub asker: Arc<HostAsker>,
}

impl Sandboxed {
    /// Gives the launch that starts the agent inside.
    pub async fn prepare(
        sandbox: &Sandbox,
        rules: &Rules,
        tenant: Tenant<'_>,
        launch: Launch,
    ) -> Result<(Launch, Self)> {
        let Tenant { agent, needs, workspace, read_only, asker } = tenant;
        let for_proxy = asker.clone();
        let ask = Arc::new(move |host| Box::pin(for_proxy.clone().allows(host)) as _);
        let mut confinement = sandbox::confinement(rules, workspace, ask)?;
        let [state, adds_to] =
            [agent.profile.state, agent.profile.adds_to].map(|all| all.iter().map(|&it| it.into()).collect());
        confinement.terms.role = Role::Agent { name: agent.name.clone(), state, adds_to };
        confinement.terms.read_only = read_only;
        confinement.terms.readable.extend(needs.readable);
        confinement.hosts.extend(needs.hosts);
        confinement.writable = needs.writable;
        for host in agent.mcp_hosts() {
            if !confinement.hosts.contains(&host) && asker.allows_mcp_server(&host).await {
                confinement.hosts.push(host);
            }
        }

        let home = sandbox.home_of(&confinement.terms).map_err(failure)?;
        let folders = rules.folders_of_project(workspace);
        let store = Arc::new(agent.store(&home, &home.with_added_extension("ledger"), &folders));
        on(&store, Store::bring_in).await;
        let (launch, session) = sandbox.confine(launch, confinement).await.map_err(failure)?;
        let rested = Arc::new(Notify::new());
        let _sharing = AbortOnDropHandle::new(tokio::spawn(share(store.clone(), rested.clone())));
        Ok((launch, Self { session, asker, store, rested, _sharing }))
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Does one turn of `job`, in which the agent may ask that person for new hosts.
    pub async fn during_turn<T>(&self, job: &Arc<Job>, turn: impl Future<Output = Result<T>>) -> Result<T> {
        let forwarded = confined::forward_local_ports(job, &self.session).await?;
        self.session.resume().await.map_err(failure)?;
        let work = async {
            let asking = self.asker.ask_through(job, false);
            let outcome = turn.await;
            drop(asking);
            confined::close_local_ports(job, forwarded);
            self.rested.notify_one();
            (outcome, tokio::join!(self.rest(), on(&self.store, Store::take_out)).0)
        };
        confined::attend(job, &self.session, work).await
    }

    pub fn store(&self) -> Arc<Store> {
        self.store.clone()
    }

    /// For an agent that waits for its next turn.
    pub async fn rest(&self) -> Findings {
        self.session.rest().await
    }

    /// For one whose process has ended.
    pub async fn end(self) {
        self.session.end().await;
        on(&self.store, Store::take_out).await;
    }
}

async fn on(store: &Arc<Store>, step: fn(&Store)) {
    let store = store.clone();
    blocking(move || step(&store)).await;
}

async fn share(store: Arc<Store>, rested: Arc<Notify>) {
    loop {
        if timeout(LOGIN_SHARING_INTERVAL, rested.notified()).await.is_ok() {
            tokio::time::sleep(WRITING_DELAY).await;
            on(&store, Store::take_out).await;
        } else {
            on(&store, Store::share_login).await;
        }
    }
}

fn failure(error: io::Error) -> Error {
    Code::AgentUnavailable.because(format!("The computer could not run the agent: {error}."))
}
