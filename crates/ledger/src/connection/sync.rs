//! Brings a device and the ledger into agreement: when it connects, and whenever the ledger has news for it.

use std::{collections::HashMap, sync::Arc};

use chrono::{DateTime, Utc};
use longarm_protocol::{
    LinkFeature, Result, TaskId,
    frames::{self, FromGateway, Hello, JournalState},
    wire::Lane,
};

use crate::{
    ledger::Ledger,
    links::{Link, MAX_UNSENT},
    tasks::Unfinished,
};

/// How many tasks are read from the database at once.
const CLAIM_BATCH: usize = 16;

/// Settles the past, and makes `link` the device's one link. Gives when that was, by the database's clock, or `None`
/// if the device has dialled again or was removed.
pub async fn greet(ledger: &Ledger, link: &Arc<Link>, hello: Hello) -> Result<Option<DateTime<Utc>>> {
    // Read first: if the device has still not dialled again afterwards, its hello is no older than these.
    let unfinished = ledger.tasks.unfinished(link.device_id).await?;
    let known = sqlx::query!(
        "SELECT journal_id, journal_mark FROM devices WHERE id = $1 AND dialled = $2",
        link.device_id.0,
        link.id
    );
    let Some(known) = known.fetch_optional(&ledger.db).await? else { return Ok(None) };
    let journal = hello.journal;
    // Marks say nothing across journals.
    let known_mark =
        if known.journal_id == Some(journal.id) { known.journal_mark } else { journal.acknowledged_mark };

    let in_journal: HashMap<TaskId, i32> = journal.open.iter().copied().collect();
    let (lost, sound): (Vec<_>, Vec<_>) =
        unfinished.into_iter().partition(|task| is_lost(ledger, task, &journal, &in_journal, known_mark));
    ledger.tasks.interrupt(lost.iter().map(|task| task.id).collect()).await?;
    if journal.acknowledged_mark > known_mark {
        ledger.tasks.note_database_went_back(link.device_id).await?;
    }
    ledger.store_inventory(link.device_id, &hello.inventory).await?;

    // Registered before the row is checked, so that a removal at this moment finds one or the other.
    let (limits, features) = (ledger.tasks.limits.for_devices, LinkFeature::OURS.into());
    link.send(&FromGateway::Welcome { now: frames::now(), limits, features });
    ledger.links.insert(link.clone());
    let linked = sqlx::query_scalar!(
        r#"UPDATE devices SET link_id = $2, journal_id = $3, journal_mark = $4, last_seen = now()
           WHERE id = $1 AND dialled = $2 AND removed_at IS NULL RETURNING now() AS "now!""#,
        link.device_id.0,
        link.id,
        journal.id.0,
        known_mark.min(journal.mark).max(journal.acknowledged_mark)
    );
    let linked_at = linked.fetch_optional(&ledger.db).await?;
    ledger.devices.cache.forget(&link.device_id);
    let Some(linked_at) = linked_at else { return Ok(None) };
    ledger.schedules.wake(link.device_id).await?;

    // Work that the ledger has given up on must not go on unseen.
    let mut abandoned = in_journal;
    for task in &sound {
        abandoned.remove(&task.id);
    }
    abandoned.retain(|task, acknowledged| *acknowledged > 0 || !hello.unprompted.contains(task));
    abandoned.into_keys().for_each(|task| link.send(&FromGateway::Cancel(task)));
    Ok(Some(linked_at))
}

/// Whether the task may have started with nobody left who knows how it ended.
fn is_lost(
    ledger: &Ledger,
    task: &Unfinished,
    journal: &JournalState,
    in_journal: &HashMap<TaskId, i32>,
    known_mark: i64,
) -> bool {
    let ledger_went_back = journal.acknowledged_mark > known_mark && ledger.tasks.may_be_from_a_backup(task);
    let journal_went_back =
        task.sent_to.is_some_and(|sent_to| sent_to != journal.id || journal.mark < known_mark);
    let reports_are_missing = match in_journal.get(&task.id) {
        Some(&acknowledged) => acknowledged > task.last_seq,
        None => task.last_seq > 0,
    };
    ledger_went_back || journal_went_back || reports_are_missing
}

/// Returns only if the database fails.
pub async fn keep_up(ledger: &Ledger, link: &Link, linked_at: DateTime<Utc>) -> Result<()> {
    loop {
        link.sync_requested.notified().await;
        let begun = link.begin_sync();
        Box::pin(send_news(ledger, link, linked_at)).await?;
        link.finish_sync(begun);
    }
}

/// Cancels and answers go first, so that they are settled before anything starts.
async fn send_news(ledger: &Ledger, link: &Link, linked_at: DateTime<Utc>) -> Result<()> {
    let (mut lost, mut undelivered) = (Vec::new(), Vec::new());
    for task in ledger.tasks.unfinished(link.device_id).await? {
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
    ledger.tasks.interrupt(lost).await?;
    for ids in undelivered.chunks(CLAIM_BATCH) {
        link.outbox.drained_to(Lane::Bulk, MAX_UNSENT).await;
        for order in ledger.tasks.claim(ids, link.journal_id, linked_at).await? {
            link.write_from_sync(order);
        }
    }
    Ok(())
}

/// Notes that the link has ended, unless a newer one took its place.
pub async fn part(ledger: &Ledger, link: &Link) -> Result<()> {
    sqlx::query!(
        "UPDATE devices SET link_id = NULL, last_seen = now() WHERE id = $1 AND link_id = $2",
        link.device_id.0,
        link.id
    )
    .execute(&ledger.db)
    .await?;
    ledger.devices.cache.forget(&link.device_id);
    Ok(())
}
