//! Peers: lasting conversations with an agent or a local model on a device.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use longarm_protocol::{AccountId, AiSessionId, DeviceId, PeerId, Result, TaskId, WorkspaceId};
use longarm_store::{Cache, Json};
use sqlx::{PgConnection, PgPool};

use crate::sessions;

#[derive(Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Kind {
    /// Bound to a workspace, an AI session and a workflow. Callers know its id as `peer_id`.
    Agent,
    /// Bound to its account and device only. Callers know its id as `session_id`.
    Model,
}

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
    /// Its device has said that it is ready.
    pub opened: bool,
    pub closed: bool,
    pub created_at: DateTime<Utc>,
}

impl Peer {
    /// Its id, if it is of this kind.
    pub fn id_as(&self, kind: Kind) -> Option<PeerId> {
        (self.kind == kind).then_some(self.id)
    }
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

pub struct Peers {
    db: PgPool,
    pub(crate) cache: Cache<PeerId, Peer>,
}

impl Peers {
    pub(crate) fn new(db: &PgPool) -> Self {
        Self { db: db.clone(), cache: Cache::default() }
    }

    /// The account's peer of either kind.
    pub async fn find(&self, account: AccountId, id: PeerId) -> Result<Option<Arc<Peer>>> {
        let load =
            || sqlx::query_as!(Peer, "SELECT * FROM peers WHERE id = $1", id.0).fetch_optional(&self.db);
        Ok(self.cache.get(id, load).await?.filter(|peer| peer.account_id == account))
    }

    /// Newest first. A peer whose first task ended without opening it is left out.
    pub async fn list(&self, account: AccountId, filter: Filter, limit: i64) -> Result<Vec<Peer>> {
        let list = sqlx::query_as!(
            Peer,
            "SELECT p.* FROM peers p JOIN devices d ON d.id = p.device_id AND d.removed_at IS NULL
             WHERE p.account_id = $1 AND NOT closed
               AND (opened OR EXISTS (SELECT FROM tasks WHERE peer_id = p.id AND finished_at IS NULL))
               AND ($2::text IS NULL OR kind = $2) AND ($3::uuid IS NULL OR device_id = $3)
               AND ($4::uuid IS NULL OR workspace_id = $4) AND ($5::uuid IS NULL OR ai_session_id = $5)
               AND ($6::uuid IS NULL OR p.id < $6)
             ORDER BY p.id DESC LIMIT $7",
            account.0,
            filter.kind as _,
            filter.device_id as _,
            filter.workspace_id as _,
            filter.ai_session_id as _,
            filter.before as _,
            limit
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    /// Records that `task` opened a peer. One that we do not know yet is bound as the task's own peer is.
    pub(crate) async fn record_opened(
        &self,
        device: DeviceId,
        task: TaskId,
        id: PeerId,
        runtime: &str,
        workspace: Option<WorkspaceId>,
    ) -> Result<()> {
        sqlx::query!(
            "INSERT INTO peers (id, account_id, device_id, kind, runtime, workspace_id, ai_session_id, session_given, workflow_id, opened)
             SELECT $3, p.account_id, p.device_id, kind, $4, coalesce(w.id, p.workspace_id), p.ai_session_id, session_given, workflow_id, true
             FROM tasks t JOIN peers p ON p.id = t.peer_id LEFT JOIN workspaces w ON w.id = $5 AND w.device_id = $1
             WHERE t.id = $2 AND t.device_id = $1
             ON CONFLICT (id) DO UPDATE SET opened = true, runtime = $4, workspace_id = excluded.workspace_id
             WHERE peers.device_id = $1",
            device.0,
            task.0,
            id.0,
            Json(runtime) as _,
            workspace as _
        )
        .execute(&self.db)
        .await?;
        self.cache.forget(&id);
        Ok(())
    }

    pub async fn close(&self, device: DeviceId, id: PeerId) -> Result<()> {
        sqlx::query!("UPDATE peers SET closed = true WHERE id = $1 AND device_id = $2", id.0, device.0)
            .execute(&self.db)
            .await?;
        self.cache.forget(&id);
        Ok(())
    }

    /// Deletes the peers from before `time` that nobody can speak to again, once their last task is gone.
    pub(crate) async fn delete_spent(&self, time: DateTime<Utc>) -> Result<()> {
        sqlx::query!(
            "DELETE FROM peers p
             WHERE (closed OR NOT opened OR device_id IN (SELECT id FROM devices WHERE removed_at IS NOT NULL))
               AND created_at < $1 AND NOT EXISTS (SELECT FROM tasks WHERE peer_id = p.id)",
            time
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }
}

pub(crate) async fn insert(db: &mut PgConnection, peer: &Peer) -> Result<()> {
    if let Some(session) = peer.ai_session_id.filter(|_| peer.session_given) {
        sessions::insert(&mut *db, peer.account_id, session).await?;
    }
    sqlx::query!(
        "INSERT INTO peers (id, account_id, device_id, kind, runtime, name, workspace_id, ai_session_id, session_given, workflow_id)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        peer.id.0,
        peer.account_id.0,
        peer.device_id.0,
        peer.kind as _,
        peer.runtime as _,
        peer.name as _,
        peer.workspace_id as _,
        peer.ai_session_id as _,
        peer.session_given,
        peer.workflow_id as _
    )
    .execute(db)
    .await?;
    Ok(())
}
