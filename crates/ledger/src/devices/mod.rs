//! The records of paired computers.

pub mod offers;
pub mod pairing;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use longarm_identity::names;
use longarm_protocol::{AccountId, Code, DeviceId, Inventory, Result, refuse};
use longarm_store::{Cache, Json, signals};
use sqlx::PgPool;
use uuid::Uuid;

pub struct Device {
    pub id: DeviceId,
    pub account_id: AccountId,
    pub name: String,
    pub remark: Option<String>,
    pub inventory: Json<Inventory>,
    /// Its newest link, on whichever replica, until that closes.
    pub link_id: Option<Uuid>,
    pub last_seen: Option<DateTime<Utc>>,
    pub removed_at: Option<DateTime<Utc>>,
}

/// What a device is called.
pub struct Names {
    pub id: DeviceId,
    pub name: String,
    pub remark: Option<String>,
    pub is_removed: bool,
}

macro_rules! query_devices {
    ($rest:literal $(, $argument:expr)*) => {
        sqlx::query_as!(
            Device,
            "SELECT id, account_id, name, remark, inventory, link_id, last_seen, removed_at FROM devices " + $rest
            $(, $argument)*
        )
    };
}

pub struct Devices {
    db: PgPool,
    pub(crate) cache: Cache<DeviceId, Device>,
}

impl Devices {
    pub(crate) fn new(db: &PgPool) -> Self {
        Self { db: db.clone(), cache: Cache::default() }
    }

    /// The account's device, even if it was removed: old tasks still name it.
    pub async fn get(&self, account: AccountId, id: DeviceId) -> Result<Arc<Device>> {
        let load = || query_devices!("WHERE id = $1", id.0).fetch_optional(&self.db);
        let device = self.cache.get(id, load).await?.filter(|device| device.account_id == account);
        device.ok_or_else(|| {
            Code::NotFound.because(format!("There is no device {id}. Take one from list_devices."))
        })
    }

    /// The account's paired devices, oldest first.
    pub async fn list(&self, account: AccountId, after: Option<DeviceId>, limit: i64) -> Result<Vec<Device>> {
        let list = query_devices!(
            "WHERE account_id = $1 AND removed_at IS NULL AND id > $2 ORDER BY id LIMIT $3",
            account.0,
            after.map_or(Uuid::nil(), |id| id.0),
            limit
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    /// Of every device that the account ever had, oldest first.
    pub async fn names(&self, account: AccountId) -> Result<Vec<Names>> {
        let list = sqlx::query_as!(
            Names,
            r#"SELECT id, name, remark, removed_at IS NOT NULL AS "is_removed!" FROM devices WHERE account_id = $1 ORDER BY id"#,
            account.0
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    pub async fn set_remark(&self, account: AccountId, id: DeviceId, remark: Option<&str>) -> Result<()> {
        let remark = remark.map(|remark| names::checked("remark", remark)).transpose()?;
        let is_called = |name: &String| remark.is_some_and(|remark| names::key(name) == names::key(remark));
        let mut others =
            self.names(account).await?.into_iter().filter(|other| other.id != id && !other.is_removed);
        if let Some(other) =
            others.find(|other| is_called(&other.name) || other.remark.as_ref().is_some_and(is_called))
        {
            refuse!(
                Conflict,
                "{} is already called that, so a chat could not tell them apart. Choose another remark.",
                other.name
            );
        }
        let set = sqlx::query!(
            "UPDATE devices SET remark = $3 WHERE id = $1 AND account_id = $2",
            id.0,
            account.0,
            remark
        );
        set.execute(&self.db).await?;
        signals::announce(&self.db, account).await?;
        self.cache.forget(&id);
        Ok(())
    }

    pub(crate) async fn mark_removed(&self, account: AccountId, id: DeviceId) -> Result<()> {
        let mut transaction = self.db.begin().await?;
        let remove = sqlx::query!(
            "UPDATE devices SET removed_at = now() WHERE id = $1 AND account_id = $2 AND removed_at IS NULL",
            id.0,
            account.0
        );
        if remove.execute(&mut *transaction).await?.rows_affected() == 0 {
            refuse!(NotFound, "There is no device {id}.");
        }
        signals::announce(&mut *transaction, account).await?;
        Ok(transaction.commit().await?)
    }

    /// Those of `devices` that are no longer paired.
    pub(crate) async fn unpaired_among(&self, devices: &[DeviceId]) -> Result<Vec<DeviceId>> {
        let unpaired = sqlx::query_scalar!(
            r#"SELECT asked AS "id!: DeviceId" FROM unnest($1::uuid[]) asked
               WHERE NOT EXISTS (SELECT FROM devices WHERE id = asked AND removed_at IS NULL)"#,
            devices as _
        );
        Ok(unpaired.fetch_all(&self.db).await?)
    }

    pub(crate) async fn has_inventory(&self, id: DeviceId, inventory: &Inventory) -> Result<bool> {
        let same =
            sqlx::query!("SELECT FROM devices WHERE id = $1 AND inventory = $2", id.0, Json(inventory) as _);
        Ok(same.fetch_optional(&self.db).await?.is_some())
    }

    pub(crate) async fn set_inventory(&self, id: DeviceId, inventory: &Inventory) -> Result<()> {
        sqlx::query!("UPDATE devices SET inventory = $2 WHERE id = $1", id.0, Json(inventory) as _)
            .execute(&self.db)
            .await?;
        self.cache.forget(&id);
        Ok(())
    }
}
