//! Resolves where a call goes, then sends it there as a query or as a task.

use std::sync::Arc;

use longarm_protocol::{
    AiSessionId, Code, Error, Fields, PeerId, Result, WorkspaceId, fields, frames::Operation, refuse,
    tools::Tool,
};

use super::{Call, waiting::Wait};
use crate::{
    db::Json,
    devices::{self, Device, choice},
    peers::{Kind, Peer},
    tasks::{self, Admitted, NewTask},
    workspaces,
};

pub struct Plan {
    pub device: Arc<Device>,
    pub operation: Operation,
    pub workspace_id: Option<WorkspaceId>,
    /// Why it cannot run now. A retry of a call that did run still gets that call's task.
    pub obstacle: Option<Error>,
    /// Whether, with no retry token, the same operation still unfinished stands for it.
    pub joins_twin: bool,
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
        let obstacle = device.removed_at.map(|_| removed());
        Self { device, operation, workspace_id: None, obstacle, joins_twin: true, peer: PeerRole::None }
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
}

impl Call {
    /// Routes to the device of the call's `workspace_id`, or with none to the device that the call chooses.
    pub async fn plan(&self, arguments: &impl Tool) -> Result<Plan> {
        let operation = Operation::new(arguments);
        let Some(id) = self.workspace_id else {
            return Ok(Plan::new(
                Box::pin(choice::choose(&self.gateway, self.account(), self.stated_device())).await?,
                operation,
            ));
        };
        let workspace = workspaces::get(&self.gateway, self.account(), id).await?;
        let device =
            choice::fixed(&self.gateway, self.account(), workspace.device_id, self.stated_device()).await?;
        let mut plan = Plan::new(device, Operation { workspace: Some(workspace.path.clone()), ..operation });
        plan.workspace_id = Some(id);
        if workspace.closed {
            plan.obstacle.get_or_insert(
                Code::NotFound.because("That workspace was closed. Open it again with workspace_open."),
            );
        }
        Ok(plan)
    }

    /// Routes to a peer. Its tasks run one at a time, in the order stored.
    pub async fn plan_on(&self, peer: Arc<Peer>, arguments: &impl Tool) -> Result<Plan> {
        let mut plan = match self.workspace_id {
            Some(_) => self.plan(arguments).await?,
            None => {
                let device =
                    choice::fixed(&self.gateway, self.account(), peer.device_id, self.stated_device())
                        .await?;
                Plan::new(device, Operation::new(arguments))
            }
        };
        plan.workspace_id = peer.workspace_id;
        plan.operation.peer_id = Some(peer.id);
        plan.peer = PeerRole::Uses(peer);
        Ok(plan)
    }

    /// Sends a query straight down the link.
    pub async fn ask(&self, plan: Plan) -> Result<Fields> {
        plan.obstacle.map_or(Ok(()), Err)?;
        let mut answer = devices::ask(&self.gateway, &plan.device, plan.operation).await?;
        answer.extend(fields! { "device_id": plan.device.id, "device_name": plan.device.name });
        Ok(answer)
    }

    /// Stores a task, or finds the one that this call repeats, and waits for it.
    pub async fn run(&self, plan: Plan) -> Result<Fields> {
        let Admitted { task, watch, replayed } = self.admit(plan).await?;
        self.follow(Wait {
            task,
            watch,
            replayed,
            position: 0,
            seconds: self.task.wait_seconds,
            ends_on_full_page: false,
        })
        .await
    }

    async fn admit(&self, plan: Plan) -> Result<Admitted> {
        let mut new = NewTask {
            caller: self.caller.clone(),
            device_id: plan.device.id,
            workspace_id: plan.workspace_id,
            ai_session_id: self.session().await?,
            operation: plan.operation,
            retry_token: self.task.retry_token.clone(),
            new_peer: None,
            joins_twin: plan.joins_twin,
            obstacle: plan.obstacle,
        };
        match plan.peer {
            PeerRole::None => {}
            PeerRole::Opens(peer) => bind_new_peer(&mut new, peer)?,
            PeerRole::Uses(peer) => {
                new.ai_session_id = peer.ai_session_id.or(new.ai_session_id);
                if peer.closed {
                    new.obstacle.get_or_insert(peer.kind.closed());
                }
            }
            PeerRole::Closes(peer) => {
                new.ai_session_id = peer.ai_session_id.or(new.ai_session_id);
                let admitted = tasks::admit(&self.gateway, new).await?;
                crate::peers::close(&self.gateway, peer.device_id, peer.id).await?;
                tasks::cancel_turns(&self.gateway, peer.id, &admitted.task.tool).await?;
                return Ok(admitted);
            }
        }
        tasks::admit(&self.gateway, new).await
    }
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
        account_id: task.caller.account_id,
        device_id: task.device_id,
        kind: peer.kind,
        runtime: Json(peer.runtime),
        name: peer.name.map(Json),
        workspace_id: task.workspace_id,
        ai_session_id: task.ai_session_id.filter(|_| peer.kind == Kind::Agent),
        session_given,
        workflow_id: peer.workflow_id.map(Json),
        closed: false,
        created_at: chrono::Utc::now(),
    });
    Ok(())
}
