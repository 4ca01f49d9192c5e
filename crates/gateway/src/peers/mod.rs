//! Peers: lasting conversations with an agent or a local model on a device.

pub mod binding;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use longarm_protocol::{
    AccountId, AiSessionId, Code, DeviceId, Error, Fields, PeerId, Result, TaskId, WorkspaceId, fields,
};
use sqlx::{PgConnection, PgPool};

use crate::{Gateway, db::Json, sessions};

#[derive(Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Kind {
    /// Bound to a workspace, an AI session and a workflow. Callers know its id as `peer_id`.
    Agent,
    /// Bound to its account and device only. Callers know its id as `session_id`.
    Model,
}

impl Kind {
    pub fn closed(self) -> Error {
        Code::PeerClosed.because(match self {
            Self::Agent => "That peer was closed. Start another with agent_create_peer.",
            Self::Model => "That model session was deleted. Start another with session_start.",
        })
    }

    pub fn id_field(self) -> &'static str {
        match self {
            Self::Agent => "peer_id",
            Self::Model => "session_id",
        }
    }
}

#[derive(sqlx::FromRow)]
pub struct Peer {
    pub id: PeerId,
    pub account_id: AccountId,
    pub device_id: DeviceId,
    pub kind: Kind,
    pub runtime: Json<String>,
    pub name: Option<Json<String>>,
    pub workspace_id: Option<WorkspaceId>,
    pub ai_session_id: Option<AiSessionId>,
    /// Its creator had no AI session, so it was given one.
    pub session_given: bool,
    pub workflow_id: Option<Json<String>>,
    pub closed: bool,
    pub created_at: DateTime<Utc>,
}

impl Peer {
    /// How lists and recaps show it.
    pub fn summary(&self) -> Fields {
        let mut summary = Fields::from_iter([(self.kind.id_field().into(), self.id.to_string().into())]);
        summary.extend(fields! {
            "name": self.name,
            "agent": (self.kind == Kind::Agent).then_some(&self.runtime),
            "model": (self.kind == Kind::Model).then_some(&self.runtime),
            "device_id": self.device_id,
            "workspace_id": self.workspace_id,
            "ai_session_id": self.ai_session_id,
            "workflow_id": self.workflow_id,
            "closed": self.closed.then_some(true),
            "created_at": self.created_at,
        });
        summary
    }
}

/// The account's peer of either kind.
pub async fn find(gateway: &Gateway, account: AccountId, id: PeerId) -> Result<Option<Arc<Peer>>> {
    let load = || sqlx::query_as("SELECT * FROM peers WHERE id = $1").bind(id).fetch_optional(&gateway.db);
    Ok(gateway.caches.peers.get(id, load).await?.filter(|peer| peer.account_id == account))
}

pub async fn get(gateway: &Gateway, account: AccountId, id: PeerId, kind: Kind) -> Result<Arc<Peer>> {
    find(gateway, account, id).await?.filter(|peer| peer.kind == kind).ok_or_else(|| {
        Code::NotFound.because(match kind {
            Kind::Agent => {
                format!("There is no peer {id}. Find it with agent_list_peers, or start one with agent_send.")
            }
            Kind::Model => {
                format!("There is no model session {id}. Find it with session_get, or call session_start.")
            }
        })
    })
}

/// Which open peers to list.
#[derive(Default)]
pub struct Filter {
    pub kind: Option<Kind>,
    pub device_id: Option<DeviceId>,
    pub workspace_id: Option<WorkspaceId>,
    pub ai_session_id: Option<AiSessionId>,
    pub before: Option<PeerId>,
}

/// Newest first. A peer whose first task ended without opening it is left out.
pub async fn list(db: &PgPool, account: AccountId, filter: Filter, limit: i64) -> Result<Vec<Peer>> {
    Ok(sqlx::query_as(
        "SELECT p.* FROM peers p JOIN devices d ON d.id = p.device_id AND d.removed_at IS NULL
         WHERE p.account_id = $1 AND NOT closed
           AND (opened OR EXISTS (SELECT FROM tasks WHERE peer_id = p.id AND finished_at IS NULL))
           AND ($2 IS NULL OR kind = $2) AND ($3 IS NULL OR device_id = $3) AND ($4 IS NULL OR workspace_id = $4)
           AND ($5 IS NULL OR ai_session_id = $5) AND ($6 IS NULL OR p.id < $6)
         ORDER BY p.id DESC LIMIT $7",
    )
    .bind(account)
    .bind(filter.kind)
    .bind(filter.device_id)
    .bind(filter.workspace_id)
    .bind(filter.ai_session_id)
    .bind(filter.before)
    .bind(limit)
    .fetch_all(db)
    .await?)
}

pub async fn insert(db: &mut PgConnection, peer: &Peer) -> Result<()> {
    if let Some(session) = peer.ai_session_id.filter(|_| peer.session_given) {
        sessions::insert(&mut *db, peer.account_id, session).await?;
    }
    sqlx::query(
        "INSERT INTO peers (id, account_id, device_id, kind, runtime, name, workspace_id, ai_session_id, session_given, workflow_id)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
    )
    .bind(peer.id)
    .bind(peer.account_id)
    .bind(peer.device_id)
    .bind(peer.kind)
    .bind(&peer.runtime)
    .bind(&peer.name)
    .bind(peer.workspace_id)
    .bind(peer.ai_session_id)
    .bind(peer.session_given)
    .bind(&peer.workflow_id)
    .execute(db)
    .await?;
    Ok(())
}

/// Records that `task` opened a peer. One that we do not know yet is bound as the task's own peer is.
pub async fn record_opened(
    gateway: &Gateway,
    device: DeviceId,
    task: TaskId,
    id: PeerId,
    runtime: &str,
    workspace: Option<WorkspaceId>,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO peers (id, account_id, device_id, kind, runtime, workspace_id, ai_session_id, session_given, workflow_id, opened)
         SELECT $3, p.account_id, p.device_id, kind, $4, coalesce(w.id, p.workspace_id), p.ai_session_id, session_given, workflow_id, true
         FROM tasks t JOIN peers p ON p.id = t.peer_id LEFT JOIN workspaces w ON w.id = $5 AND w.device_id = $1
         WHERE t.id = $2 AND t.device_id = $1
         ON CONFLICT (id) DO UPDATE SET opened = true, runtime = $4, workspace_id = excluded.workspace_id
         WHERE peers.device_id = $1",
    )
    .bind(device)
    .bind(task)
    .bind(id)
    .bind(Json(runtime))
    .bind(workspace)
    .execute(&gateway.db)
    .await?;
    gateway.caches.peers.forget(&id);
    Ok(())
}

pub async fn close(gateway: &Gateway, device: DeviceId, id: PeerId) -> Result<()> {
    let close = sqlx::query("UPDATE peers SET closed = true WHERE id = $1 AND device_id = $2");
    close.bind(id).bind(device).execute(&gateway.db).await?;
    gateway.caches.peers.forget(&id);
    Ok(())
}
