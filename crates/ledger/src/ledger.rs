//! The parts of the ledger together, and what involves several of them.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use longarm_protocol::{
    AccountId, Artifact, Code, DeviceId, Fact, Inventory, Result, TaskId,
    frames::{Goodbye, Operation},
    refuse,
    tools::Answer,
};
use longarm_store::Workers;
use sqlx::PgPool;

use crate::{
    artifacts,
    devices::{Device, Devices, offers},
    drops::{Drops, FrameDrop},
    links::{Links, Relay},
    peers::Peers,
    previews::Previews,
    schedules::Schedules,
    sessions::Sessions,
    tasks::{Limits, Tasks},
    uploads::Uploads,
    workspaces::Workspaces,
};

pub struct Ledger {
    pub(crate) db: PgPool,
    pub devices: Devices,
    pub workspaces: Workspaces,
    pub sessions: Sessions,
    pub peers: Peers,
    pub previews: Previews,
    pub schedules: Schedules,
    pub uploads: Uploads,
    pub links: Arc<Links>,
    pub tasks: Tasks,
    pub drops: Arc<Drops>,
}

impl Ledger {
    /// With `nats_url`, this gateway is one of several replicas.
    pub async fn start(
        db: &PgPool,
        nats_url: Option<&str>,
        limits: Limits,
        workers: &Workers,
    ) -> anyhow::Result<Arc<Self>> {
        let drops = Arc::<Drops>::default();
        let relay = match nats_url {
            Some(url) => Some(Relay::connect(url, drops.clone()).await?),
            None => None,
        };
        let links = Arc::new(Links::new(relay.clone()));
        let ledger = Arc::new(Self {
            db: db.clone(),
            devices: Devices::new(db),
            workspaces: Workspaces::new(db),
            sessions: Sessions::new(db),
            peers: Peers::new(db),
            previews: Previews::new(db),
            schedules: Schedules::new(db),
            uploads: Uploads::new(db),
            tasks: Tasks::new(db, links.clone(), drops.clone(), limits),
            links,
            drops,
        });
        ledger.tasks.settle_after_restore().await?;
        workers.spawn("admissions", &ledger, |ledger| async move { ledger.tasks.write_admissions().await });
        workers.spawn("reports", &ledger, |ledger| async move { ledger.tasks.write_reports().await });
        if let Some(relay) = relay {
            workers.spawn("relay", &(ledger.clone(), relay), |(ledger, relay)| async move {
                relay.follow_tasks(|task| ledger.tasks.wake(task)).await;
            });
        }
        Ok(ledger)
    }

    /// Runs a query on the device.
    pub async fn ask(&self, device: &Device, operation: Operation) -> Result<Answer> {
        let mut reply = self.links.ask(device, operation).await?;
        self.apply_facts(device.id, None, &reply.facts).await?;
        let size = reply.artifacts.iter().fold(0, |size: u64, artifact| size.saturating_add(artifact.size));
        if size > Artifact::MAX_BYTES || reply.artifacts.len() > Artifact::MAX_COUNT {
            refuse!(
                TooLarge,
                "The answer's images are over the limit of {} bytes. Ask for less.",
                Artifact::MAX_BYTES
            );
        }
        let mut artifacts = artifacts::take_inline(&mut reply.fields);
        for artifact in reply.artifacts {
            artifacts.push(Box::pin(self.links.fetch(device, artifact)).await?);
        }
        Ok(Answer { fields: reply.fields, artifacts, ..Answer::default() })
    }

    /// Unpairs a device. It is cut off and stops its work, and its unfinished tasks end.
    pub async fn remove_device(&self, account: AccountId, id: DeviceId) -> Result<()> {
        self.devices.mark_removed(account, id).await?;
        self.enforce_rights(Some(account)).await
    }

    /// Acts on the revoked grants and removed devices of one account, or of all.
    pub async fn enforce_rights(&self, account: Option<AccountId>) -> Result<()> {
        self.devices.cache.clear();
        self.workspaces.cache.clear();
        self.peers.cache.clear();
        self.sessions.owners.clear();
        let linked = self
            .links
            .all()
            .into_iter()
            .filter(|link| account.is_none_or(|account| link.account_id == account));
        let removed = self.devices.unpaired_among(&Vec::from_iter(linked.map(|link| link.device_id))).await?;
        removed.into_iter().filter_map(|id| self.links.get(id)).for_each(|link| link.close(Goodbye::Removed));
        self.tasks.stop_revoked().await
    }

    /// For a database that was out of sight. It may have gone back in time, which each device's next hello will show.
    pub async fn catch_up(&self) -> Result<()> {
        self.tasks.settle_after_restore().await?;
        self.enforce_rights(None).await?;
        self.links.restart_all();
        Ok(())
    }

    /// Expires what has waited too long, and makes up for any signal or frame that was lost.
    pub async fn mend(&self) -> Result<()> {
        self.tasks.expire_unsent().await?;
        self.tasks.stop_revoked().await?;
        self.tasks.repeat_news().await
    }

    /// Delivers the tasks whose `start_at` has come.
    pub async fn release_held(&self) -> Result<()> {
        while let Some((account, device)) = self.tasks.release_next().await? {
            if !self.links.is_online(&*self.devices.get(account, device).await?).await {
                self.tasks.note_absence(account, device).await?;
            }
        }
        Ok(())
    }

    /// Deletes the tasks that ended before `time`, and whatever was kept only for them.
    pub async fn delete_before(&self, time: DateTime<Utc>) -> Result<()> {
        let sessions = self.tasks.delete_finished_before(time).await?;
        self.peers.delete_spent(time).await?;
        self.sessions.delete_spent(time, &sessions).await?;
        self.previews.delete_before(time).await?;
        self.uploads.delete_spent().await?;
        offers::delete_expired(&self.db).await
    }

    pub(crate) async fn store_inventory(&self, device: DeviceId, inventory: &Inventory) -> Result<()> {
        if self.devices.has_inventory(device, inventory).await? {
            return Ok(());
        }
        // Workspaces first: the stored inventory is what says that they are recorded.
        for path in inventory.folders.iter().map(|folder| &folder.path) {
            let opened = Fact::WorkspaceOpened { path: path.clone(), root: path.clone(), branch: None };
            self.apply_facts(device, None, &[opened]).await?;
        }
        self.devices.set_inventory(device, inventory).await
    }

    /// Follows the changes that a device reports beside its results. Each is confined to that device's own rows.
    pub(crate) async fn apply_facts(
        &self,
        device: DeviceId,
        task: Option<TaskId>,
        facts: &[Fact],
    ) -> Result<()> {
        for fact in facts {
            match Box::pin(self.apply_fact(device, task, fact)).await {
                // The database would refuse it again each time that it was sent.
                Err(error) if error.code == Code::Internal => {
                    self.drops.frames.count(FrameDrop::UnstorableFact)
                }
                applied => applied?,
            }
        }
        Ok(())
    }

    async fn apply_fact(&self, device: DeviceId, task: Option<TaskId>, fact: &Fact) -> Result<()> {
        match (fact, task) {
            (Fact::WorkspaceOpened { path, root, branch }, _) => {
                self.workspaces.record(device, path, root, branch.as_deref()).await
            }
            (Fact::WorkspaceClosed { id }, _) => self.workspaces.close(device, *id).await,
            (Fact::PeerOpened { id, agent, workspace_id }, Some(task)) => {
                self.peers.record_opened(device, task, *id, agent, *workspace_id).await
            }
            (Fact::PeerWentOn { id }, Some(task)) => self.tasks.record_follow_up(device, task, *id).await,
            (Fact::AttemptBegan { of, agent }, Some(task)) => {
                self.tasks.record_attempt(device, task, *of, agent).await
            }
            (Fact::PeerOpened { .. } | Fact::PeerWentOn { .. } | Fact::AttemptBegan { .. }, None) => Ok(()),
            (Fact::PeerClosed { id }, _) => self.peers.close(device, *id).await,
        }
    }
}
