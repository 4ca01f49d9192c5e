//! What a tool's handler knows about its call.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures_util::{future::BoxFuture, stream::BoxStream};
use longarm_identity::Caller;
use longarm_ledger::{
    Ledger,
    peers::{Kind, Peer},
    tasks::Task,
};
use longarm_protocol::{
    AccountId, AiSessionId, Code, DeviceId, Fields, PeerId, Result, TaskId, WorkspaceId, refuse,
};
use serde::Deserialize;
use sqlx::PgPool;
use tokio_util::sync::CancellationToken;

use crate::{
    audit,
    catalogue::{DeviceArguments, LaterArguments, TaskArguments, catalogue, lacking_scopes},
    start_time,
};

/// What every call can reach.
pub struct Services {
    pub db: PgPool,
    pub ledger: Arc<Ledger>,
    pub audit: Arc<audit::Log>,
    pub limits: Limits,
    pub front: Front,
    /// Ends every wait.
    pub stopping: CancellationToken,
}

/// What calls need of the gateway that serves them.
pub struct Front {
    /// With no trailing slash.
    pub public_url: String,
    pub serves_previews: bool,
    pub fetch: Fetch,
}

/// Gets a file from an address that a caller chose, with its size if that is announced.
pub type Fetch = Box<
    dyn Fn(String) -> BoxFuture<'static, Result<(Option<u64>, BoxStream<'static, Result<Bytes>>)>>
        + Send
        + Sync,
>;

#[derive(Clone, Copy)]
pub struct Limits {
    /// For each account; 0 is unlimited.
    pub calls_a_second: u32,
    pub max_message_bytes: usize,
    /// For each account.
    pub max_schedules: u32,
    pub max_upload_bytes: u64,
    pub max_wait_seconds: u32,
}

/// Sends the host a line on how a wait is going, with the seconds waited.
pub type Progress = Box<dyn Fn(f64, String) -> BoxFuture<'static, ()> + Send + Sync>;

/// What the transport adds to a call.
#[derive(Default)]
pub struct Host {
    /// The host's own id of the chat.
    pub conversation: Option<String>,
    pub progress: Option<Progress>,
    /// Ends a wait, and never a task.
    pub hung_up: CancellationToken,
    /// A schedule makes the call.
    pub is_schedule: bool,
}

/// What a call has got as far as, which is worth knowing even if it then fails.
#[derive(Default)]
pub struct Reached {
    pub device_id: OnceLock<DeviceId>,
    /// The task that it stored or is following.
    pub task_id: OnceLock<TaskId>,
}

pub struct Call<'a> {
    pub services: &'a Services,
    pub ledger: &'a Ledger,
    pub caller: &'a Caller,
    pub host: Host,
    pub reached: &'a Reached,
    pub device: DeviceArguments,
    pub task: TaskArguments,
    pub start_at: Option<DateTime<Utc>>,
    pub workspace_id: Option<WorkspaceId>,
}

impl<'a> Call<'a> {
    /// `arguments` are normalised.
    pub fn new(
        services: &'a Services,
        caller: &'a Caller,
        host: Host,
        reached: &'a Reached,
        arguments: &Fields,
    ) -> Result<Self> {
        #[derive(Deserialize)]
        struct InWorkspace {
            workspace_id: Option<WorkspaceId>,
        }
        let (device, task) = (read(arguments)?, read::<TaskArguments>(arguments)?);
        if task.wait_seconds.is_some_and(|seconds| seconds < 0.0) {
            refuse!(InvalidArgument, "wait_seconds must be 0 or more.");
        }
        let InWorkspace { workspace_id } = read(arguments)?;
        let start_at =
            read::<LaterArguments>(arguments)?.start_at.as_deref().map(start_time::parse).transpose()?;
        Ok(Self {
            services,
            ledger: &services.ledger,
            caller,
            host,
            reached,
            device,
            task,
            start_at,
            workspace_id,
        })
    }

    pub fn account(&self) -> AccountId {
        self.caller.account_id
    }

    /// The AI session of the host's conversation.
    pub fn conversation(&self) -> Option<AiSessionId> {
        let conversation = self.host.conversation.as_ref()?;
        Some(AiSessionId::of_conversation(self.account(), conversation))
    }

    /// The call's AI session: the one stated, or else its conversation's.
    pub async fn session(&self) -> Result<Option<AiSessionId>> {
        let (sessions, account) = (&self.ledger.sessions, self.account());
        match (self.task.ai_session_id, self.conversation()) {
            (Some(stated), _) => sessions.check(account, stated).await.map(|()| Some(stated)),
            (None, Some(own)) => sessions.ensure(account, own).await.map(|()| Some(own)),
            (None, None) => Ok(None),
        }
    }

    /// One of the account's tasks, if the caller's scopes allow its tool.
    pub async fn get_task(&self, id: TaskId) -> Result<Task> {
        let task = self.ledger.tasks.get(self.account(), id).await?;
        let Some(entry) = catalogue().get(&task.tool) else {
            refuse!(NotAllowed, "A newer gateway made that task. Ask again once all are upgraded.");
        };
        match entry.scope.filter(|&scope| !self.caller.scopes.contains(scope)) {
            Some(scope) => Err(lacking_scopes(&[(entry.name, scope)])),
            None => Ok(task),
        }
    }

    pub async fn get_peer(&self, id: PeerId, kind: Kind) -> Result<Arc<Peer>> {
        self.ledger.peers.find(self.account(), id).await?.filter(|peer| peer.kind == kind).ok_or_else(|| {
            Code::NotFound.because(match kind {
                Kind::Agent => format!(
                    "There is no peer {id}. Find it with agent_list_peers, or start one with agent_send."
                ),
                Kind::Model => format!(
                    "There is no model session {id}. Find it with session_get, or call session_start."
                ),
            })
        })
    }

    /// The tools whose tasks the caller may see.
    pub fn visible_tools(&self) -> Vec<&'static str> {
        catalogue().seen_with(self.caller.scopes)
    }
}

/// Reads the arguments that `T` knows.
pub fn read<'de, T: Deserialize<'de>>(
    arguments: impl serde::Deserializer<'de, Error = serde_json::Error>,
) -> Result<T> {
    T::deserialize(arguments)
        .map_err(|error| Code::InvalidArgument.because(format!("Mend the arguments: {error}.")))
}
