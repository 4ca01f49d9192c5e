//! An agent's sandbox, with a home folder of its own that holds this project's conversations alone.

use std::{
    io,
    sync::{Arc, Weak},
    time::Duration,
};

use longarm_agents::{Agent, Needs, Store};
use longarm_machine::{
    process::Launch,
    proxy,
    sandbox::{Findings, Role, Sandbox, Session},
};
use longarm_protocol::{Code, Error, Question, Result};
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    blocking::blocking,
    confined,
    job::Job,
    policy::{Rules, Workspace},
    sandbox,
};

const LOGIN_SHARING_INTERVAL: Duration = Duration::from_secs(1);

pub struct Sandboxed {
    session: Session,
    asker: Asker,
    store: Arc<Store>,
    _sharing_login: AbortOnDropHandle<()>,
}

/// The turn that the agent's wish for a new host is put to. Outside a turn the answer is no.
type Asker = Arc<Mutex<Option<(Weak<Job>, CancellationToken)>>>;

/// Who is to run where.
pub struct Tenant<'a> {
    pub agent: &'a Agent,
    pub needs: Needs,
    pub workspace: &'a Workspace,
    pub read_only: bool,
}

impl Sandboxed {
    /// Gives the launch that starts the agent inside.
    pub async fn prepare(
        sandbox: &Sandbox,
        rules: &Rules,
        tenant: Tenant<'_>,
        launch: Launch,
    ) -> Result<(Launch, Self)> {
        let (Tenant { agent, needs, workspace, read_only }, asker) = (tenant, Asker::default());
        let mut confinement = sandbox::confinement(rules, workspace, ask_for_hosts(agent, asker.clone()))?;
        let [state, adds_to] =
            [agent.profile.state, agent.profile.adds_to].map(|all| all.iter().map(|&it| it.into()).collect());
        confinement.terms.role = Role::Agent { name: agent.name.clone(), state, adds_to };
        confinement.terms.read_only = read_only;
        confinement.terms.readable.extend(needs.readable);
        confinement.hosts.extend(needs.hosts);
        confinement.writable = needs.writable;

        let home = sandbox.home_of(&confinement.terms).map_err(failure)?;
        let folders = rules.folders_of_project(workspace);
        let store = Arc::new(agent.store(&home, &home.with_added_extension("ledger"), &folders));
        on(&store, Store::bring_in).await;
        let (launch, session) = sandbox.confine(launch, confinement).await.map_err(failure)?;
        let _sharing_login = AbortOnDropHandle::new(tokio::spawn(share_login(store.clone())));
        Ok((launch, Self { session, asker, store, _sharing_login }))
    }

    /// Does one turn of `job`, in which the agent may ask that person for new hosts.
    pub async fn during_turn(&self, job: &Arc<Job>, turn: impl Future<Output = Result<()>>) -> Result<()> {
        let forwarded = confined::forward_local_ports(job, &self.session).await?;
        self.session.resume().await.map_err(failure)?;
        let work = async {
            let turn_over = CancellationToken::new();
            *self.asker.lock() = Some((Arc::downgrade(job), turn_over.clone()));
            let asking = turn_over.drop_guard();
            let outcome = turn.await;
            drop(asking);
            confined::close_local_ports(job, forwarded);
            (outcome, self.rest().await)
        };
        confined::attend(job, &self.session, work).await
    }

    /// For an agent that waits for its next turn.
    pub async fn rest(&self) -> Findings {
        tokio::join!(self.session.rest(), on(&self.store, Store::take_out)).0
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

async fn share_login(store: Arc<Store>) {
    loop {
        tokio::time::sleep(LOGIN_SHARING_INTERVAL).await;
        on(&store, Store::share_login).await;
    }
}

fn failure(error: io::Error) -> Error {
    Code::AgentUnavailable.because(format!("The computer could not run the agent: {error}."))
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
