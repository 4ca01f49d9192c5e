//! Resolves where a call goes, then sends it there as a query or as a task.

use std::sync::Arc;

use longarm_ledger::{
    devices::Device,
    peers::{Kind, Peer},
    tasks::{Admitted, NewTask, history::MAX_LISTED_BYTES},
};
use longarm_protocol::{
    AiSessionId, Code, Error, PeerId, Result, Scope, WorkspaceId, budget,
    frames::Operation,
    refuse,
    tools::{
        Answer, OnDevice, Summary, TaskView, Tool,
        kind::{Asks, ReplyTo},
    },
};
use longarm_store::Json;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    call::Call,
    catalogue::catalogue,
    start_time,
    waiting::{Wait, Watched},
};

/// What is kept of a large task's summary.
const STORED_SUMMARY_WEIGHT: usize = 8_000;

pub struct Plan {
    pub device: Arc<Device>,
    pub operation: Operation,
    workspace_id: Option<WorkspaceId>,
    /// Why it cannot run now. A retry of a call that did run still gets that call's task.
    obstacle: Option<Error>,
    /// Whether, with no retry token, the same operation still unfinished may stand for it.
    pub joins_twin: bool,
    /// As in [`NewTask`].
    pub left_to_us: Option<&'static str>,
    /// How long to wait if the caller does not say.
    pub usual_wait_seconds: Option<f64>,
    /// For a tool of the kind `QueryOrTask`: this call is a query.
    pub changes_nothing: bool,
    peer: PeerRole,
}

enum PeerRole {
    None,
    Opens(NewPeer),
    Uses(Arc<Peer>),
    Closes(Arc<Peer>),
}

pub struct NewPeer {
    pub kind: Kind,
    /// The agent's or model's name.
    pub runtime: String,
    pub name: Option<String>,
    pub workflow_id: Option<String>,
}

impl Plan {
    fn new(device: Arc<Device>, operation: Operation) -> Self {
        let removed = || {
            Code::NotFound
                .because(format!("{:?} is no longer paired. Choose from list_devices.", device.name))
        };
        Self {
            obstacle: device.removed_at.map(|_| removed()),
            device,
            operation,
            workspace_id: None,
            joins_twin: true,
            left_to_us: None,
            usual_wait_seconds: None,
            changes_nothing: false,
            peer: PeerRole::None,
        }
    }

    /// The first obstacle is the one that the caller is told.
    pub fn obstructed_by(self, obstacle: Option<Error>) -> Self {
        Self { obstacle: self.obstacle.or(obstacle), ..self }
    }

    /// The task makes a new peer, whose id the device finds in the operation.
    pub fn opening(self, peer: NewPeer) -> Self {
        Self { peer: PeerRole::Opens(peer), ..self }
    }

    /// The task closes the peer that it was planned on. That peer's other tasks are cancelled.
    pub fn closing(self) -> Self {
        let PeerRole::Uses(peer) = self.peer else { return self };
        Self { peer: PeerRole::Closes(peer), ..self }
    }

    /// Its obstacle, if any, once the operation is final.
    pub fn take_obstacle(&mut self) -> Option<Error> {
        let closed = || match &self.peer {
            PeerRole::Uses(peer) if peer.closed => Some(Code::PeerClosed.because(match peer.kind {
                Kind::Agent => "That peer was closed. Start another with agent_create_peer.",
                Kind::Model => "That model session was deleted. Start another with session_start.",
            })),
            _ => None,
        };
        let too_old = || self.device.inventory.features().check(&self.operation).err();
        self.obstacle.take().or_else(closed).or_else(too_old)
    }
}

impl Call<'_> {
    /// Routes to the device of the call's `workspace_id`, or with none to the device that the call chooses.
    pub async fn plan(&self, arguments: &impl Tool) -> Result<Plan> {
        self.plan_in(self.workspace_id, Operation::new(arguments)).await
    }

    pub async fn plan_in(&self, workspace: Option<WorkspaceId>, operation: Operation) -> Result<Plan> {
        let operation = Operation { has_shell: self.caller.scopes.contains(Scope::Shell), ..operation };
        let Some(id) = workspace else {
            return Ok(Plan::new(Box::pin(self.choose_device()).await?, operation));
        };
        let workspace = self.ledger.workspaces.get(self.account(), id).await?;
        let device = self.fixed_device(workspace.device_id).await?;
        let plan = Plan::new(device, Operation { workspace: Some(workspace.path.clone()), ..operation });
        let closed =
            || Code::NotFound.because("That workspace was closed. Open it again with workspace_open.");
        Ok(Plan { workspace_id: Some(id), ..plan }.obstructed_by(workspace.closed.then(closed)))
    }

    /// Routes to a peer. Its tasks run one at a time, in the order stored.
    pub async fn plan_on(&self, peer: Arc<Peer>, arguments: &impl Tool) -> Result<Plan> {
        let mut plan = match self.workspace_id {
            Some(_) => self.plan(arguments).await?,
            None => Plan::new(self.fixed_device(peer.device_id).await?, Operation::new(arguments)),
        };
        plan.workspace_id = peer.workspace_id;
        plan.operation.peer_id = Some(peer.id);
        plan.peer = PeerRole::Uses(peer);
        Ok(plan)
    }

    /// Sends a query straight down the link, and passes its reply on as it came.
    pub async fn forward(&self, plan: Plan) -> Result<Answer> {
        let (device, mut answer) = self.query(plan).await?;
        answer.fields.insert("device_id".into(), device.id.to_string().into());
        answer.fields.insert("device_name".into(), device.name.as_str().into());
        Ok(answer)
    }

    /// Sends a query for the tool `T`, and reads its reply.
    pub async fn ask<T>(&self, plan: Plan) -> Result<OnDevice<ReplyTo<T>>>
    where
        T: Tool<Kind: Asks<T, Reply: DeserializeOwned>>,
    {
        let (device, answer) = self.query(plan).await?;
        let Ok(reply) = Deserialize::deserialize(answer.fields) else {
            refuse!(
                Unavailable,
                "The gateway cannot read the computer's answer. The user should upgrade both."
            );
        };
        Ok(OnDevice { reply, device_id: device.id, device_name: device.name.clone() })
    }

    async fn query(&self, mut plan: Plan) -> Result<(Arc<Device>, Answer)> {
        plan.take_obstacle().map_or(Ok(()), Err)?;
        let answer = self.ledger.ask(&plan.device, plan.operation).await?;
        Ok((plan.device, answer))
    }

    /// Stores a task, or finds the one that this call repeats, and waits for it.
    pub async fn run(&self, plan: Plan) -> Result<TaskView> {
        let usual_wait = plan.usual_wait_seconds;
        let Admitted { task, watch, replayed } = self.admit(plan).await?;
        let seconds = self.task.wait_seconds.or(task.held_until.map(|_| 0.0)).or(usual_wait);
        self.follow(Watched::new(task, watch), Wait { replayed, position: None, seconds }).await
    }

    async fn admit(&self, mut plan: Plan) -> Result<Admitted> {
        let tasks = &self.ledger.tasks;
        let mut new = NewTask {
            account_id: self.account(),
            grant_id: self.caller.grant_id,
            device_id: plan.device.id,
            workspace_id: plan.workspace_id,
            ai_session_id: self.session().await?,
            obstacle: plan.take_obstacle().or_else(|| start_time::obstacle(self.start_at?)),
            start_at: self.start_at,
            summary: summary_if_large(&plan.operation),
            operation: Operation {
                is_unattended: self.host.is_schedule || self.start_at.is_some(),
                ..plan.operation
            },
            retry_token: self.task.retry_token.clone(),
            new_peer: None,
            joins_twin: plan.joins_twin,
            left_to_us: plan.left_to_us,
        };
        if let PeerRole::Uses(peer) | PeerRole::Closes(peer) = &plan.peer {
            new.ai_session_id = peer.ai_session_id.or(new.ai_session_id);
        }
        let closed = match plan.peer {
            PeerRole::Opens(peer) => bind_new_peer(&mut new, peer).map(|()| None)?,
            PeerRole::Closes(peer) => Some(peer),
            PeerRole::None | PeerRole::Uses(_) => None,
        };
        let admitted = tasks.admit(new).await?;
        if !admitted.replayed && !self.ledger.links.is_online(&plan.device).await {
            // The task is stored, so its caller must hear of it whatever becomes of this.
            let _ = Box::pin(tasks.note_absence(self.account(), plan.device.id)).await;
        }
        if let Some(peer) = closed {
            Box::pin(self.ledger.peers.close(peer.device_id, peer.id)).await?;
            Box::pin(tasks.cancel_turns(peer.id, &admitted.task.tool)).await?;
        }
        Ok(admitted)
    }
}

fn summary_if_large(operation: &Operation) -> Option<Summary> {
    let brief = |text: String| budget::brief(&text, STORED_SUMMARY_WEIGHT);
    let large = Some(operation).filter(|operation| operation.arguments.get().len() > MAX_LISTED_BYTES)?;
    Some(match catalogue().summary(large)? {
        Summary::Request(text) => Summary::Request(brief(text)),
        Summary::Object(text) => Summary::Object(brief(text)),
    })
}

fn bind_new_peer(task: &mut NewTask, peer: NewPeer) -> Result<()> {
    if peer.workflow_id.is_some() && task.ai_session_id.is_none() {
        refuse!(
            InvalidArgument,
            "workflow_id needs an AI session. Call start_ai_session and pass its ai_session_id, or leave workflow_id out."
        );
    }
    let session_given = peer.kind == Kind::Agent && task.ai_session_id.is_none();
    if session_given {
        task.ai_session_id = Some(AiSessionId::generate());
    }
    let id = PeerId::generate();
    task.operation.peer_id = Some(id);
    task.new_peer = Some(Peer {
        id,
        account_id: task.account_id,
        device_id: task.device_id,
        kind: peer.kind,
        runtime: Json(peer.runtime),
        name: peer.name.map(Json),
        workspace_id: task.workspace_id,
        ai_session_id: task.ai_session_id.filter(|_| peer.kind == Kind::Agent),
        session_given,
        workflow_id: peer.workflow_id.map(Json),
        opened: false,
        closed: false,
        created_at: chrono::Utc::now(),
    });
    Ok(())
}
