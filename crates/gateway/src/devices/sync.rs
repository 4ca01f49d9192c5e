//! Brings a device and the ledger into agreement: when it connects, and whenever the ledger has news for it.

use std::{collections::HashMap, sync::Arc};

use chrono::Utc;
use longarm_protocol::{
    AccountId, Code, DeviceId, Error, JournalId, Result, TaskId,
    frames::{self, FromGateway, Hello, JournalState},
    wire::Lane,
};
use uuid::Uuid;

use super::{Link, link::MAX_UNSENT};
use crate::{
    Gateway, secret,
    tasks::{self, Unfinished},
};

/// How many tasks are read from the database at once.
const CLAIM_BATCH: usize = 16;

/// The paired device that a credential belongs to. From now on only the link `id` may speak for it.
pub async fn dial(gateway: &Gateway, credential: &str, id: Uuid) -> Result<Option<(DeviceId, AccountId)>> {
    let dial = sqlx::query_as(
        "UPDATE devices SET dialled = $2 WHERE credential_hash = $1 AND removed_at IS NULL RETURNING id, account_id",
    );
    Ok(dial.bind(secret::hash(credential)).bind(id).fetch_optional(&gateway.db).await?)
}

/// Settles the past, and makes `link` the device's one link.
pub async fn greet(gateway: &Gateway, link: &Arc<Link>, hello: Hello) -> Result<()> {
    // Read first: if the device has still not dialled again afterwards, its hello is no older than these.
    let unfinished = tasks::unfinished(&gateway.db, link.device_id).await?;
    let known = sqlx::query_as("SELECT journal_id, journal_mark FROM devices WHERE id = $1 AND dialled = $2");
    let known: Option<(Option<JournalId>, i64)> =
        known.bind(link.device_id).bind(link.id).fetch_optional(&gateway.db).await?;
    let (known_journal, mark) = known.ok_or_else(superseded)?;
    let journal = hello.journal;
    // Marks say nothing across journals.
    let known_mark = if known_journal == Some(journal.id) { mark } else { journal.acknowledged_mark };

    let in_journal: HashMap<TaskId, i32> = journal.open.iter().copied().collect();
    let (lost, sound): (Vec<_>, Vec<_>) =
        unfinished.into_iter().partition(|task| is_lost(gateway, task, &journal, &in_journal, known_mark));
    tasks::interrupt(gateway, lost.iter().map(|task| task.id).collect()).await?;
    super::store_inventory(gateway, link.device_id, &hello.inventory).await?;

    // Registered before the row is checked, so that a removal at this moment finds one or the other.
    link.send(&FromGateway::Welcome { now: frames::now(), limits: gateway.settings.limits.for_devices() });
    gateway.links.insert(link.clone());
    let linked = sqlx::query(
        "UPDATE devices SET link_id = $2, journal_id = $3, journal_mark = $4, last_seen = now()
         WHERE id = $1 AND dialled = $2 AND removed_at IS NULL",
    );
    let mark = known_mark.min(journal.mark).max(journal.acknowledged_mark);
    let linked =
        linked.bind(link.device_id).bind(link.id).bind(journal.id).bind(mark).execute(&gateway.db).await?;
    gateway.caches.devices.forget(&link.device_id);
    if linked.rows_affected() == 0 {
        return Err(superseded());
    }

    // Work that the ledger has given up on must not go on unseen.
    let mut abandoned = in_journal;
    for task in &sound {
        abandoned.remove(&task.id);
    }
    abandoned.into_keys().for_each(|task| link.send(&FromGateway::Cancel(task)));
    Ok(())
}

fn superseded() -> Error {
    Code::Conflict.because("The device has dialled again, or was removed.")
}

/// Whether the task may have started with nobody left who knows how it ended.
fn is_lost(
    gateway: &Gateway,
    task: &Unfinished,
    journal: &JournalState,
    in_journal: &HashMap<TaskId, i32>,
    known_mark: i64,
) -> bool {
    let ledger_went_back =
        journal.acknowledged_mark > known_mark && task.created_at < *gateway.database_since.lock();
    let journal_went_back =
        task.sent_to.is_some_and(|sent_to| sent_to != journal.id || journal.mark < known_mark);
    let reports_are_missing = match in_journal.get(&task.id) {
        Some(&acknowledged) => acknowledged > task.last_seq,
        None => task.last_seq > 0,
    };
    ledger_went_back || journal_went_back || reports_are_missing
}

pub async fn keep_up(gateway: &Gateway, link: &Link) -> Result<()> {
    let connected_at = Utc::now();
    loop {
        link.sync_requested.notified().await;
        let begun = link.begin_sync();
        Box::pin(send_news(gateway, link, connected_at)).await?;
        link.finish_sync(begun);
    }
}

/// Cancels and answers go first, so that they are settled before anything starts.
async fn send_news(gateway: &Gateway, link: &Link, connected_at: chrono::DateTime<Utc>) -> Result<()> {
    let (mut lost, mut undelivered) = (Vec::new(), Vec::new());
    for task in tasks::unfinished(&gateway.db, link.device_id).await? {
        if task.sent_to.is_some_and(|journal| journal != link.journal_id) {
            lost.push(task.id);
        } else if task.cancel_requested {
            link.send(&FromGateway::Cancel(task.id));
        } else if let (Some(approval_id), Some(decision)) = (task.answered, task.decision) {
            link.send(&FromGateway::Decided { task_id: task.id, approval_id, decision });
        } else if task.last_seq == 0 && !link.has_written(task.id) {
            undelivered.push(task.id);
        }
    }
    tasks::interrupt(gateway, lost).await?;
    for ids in undelivered.chunks(CLAIM_BATCH) {
        link.outbox.drained_to(Lane::Bulk, MAX_UNSENT).await;
        for order in tasks::claim(&gateway.db, ids, link.journal_id, connected_at).await? {
            link.write_from_sync(order);
        }
    }
    Ok(())
}

/// Notes that the link has ended, unless a newer one took its place.
pub async fn part(gateway: &Gateway, link: &Link) -> Result<()> {
    let part =
        sqlx::query("UPDATE devices SET link_id = NULL, last_seen = now() WHERE id = $1 AND link_id = $2");
    part.bind(link.device_id).bind(link.id).execute(&gateway.db).await?;
    gateway.caches.devices.forget(&link.device_id);
    Ok(())
}
