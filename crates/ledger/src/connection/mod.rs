//! The life of one device WebSocket.

mod read_ahead;
mod reports;
mod socket;
mod sync;

use std::{sync::Arc, time::Duration};

use hyper::upgrade::OnUpgrade;
use longarm_identity::secret;
use longarm_protocol::{
    AccountId, DeviceId, Result,
    frames::{self, FromDevice, FromGateway, Goodbye, Hello},
    stream::Source,
    wire::{Inbox, Lane, Received},
};
use reports::Reports;
use socket::{Reader, Writer};
use tokio::time::timeout;
use uuid::Uuid;

use crate::{
    drops::{FrameDrop, LinkEnd},
    ledger::Ledger,
    links::{Link, MAX_UNSENT},
};

/// Until its hello a socket is fenced by nothing, so it gets little time and memory.
const HELLO_PATIENCE: Duration = Duration::from_secs(20);
const MAX_HELLO_MESSAGES: usize = 64;

/// A device that has shown its credential.
struct Dialled {
    link_id: Uuid,
    device: DeviceId,
    account: AccountId,
}

/// Takes the socket of the device that `credential` belongs to. False if that is not paired.
pub async fn accept(ledger: Arc<Ledger>, credential: &str, upgrade: OnUpgrade) -> Result<bool> {
    // From now on only this link may speak for the device.
    let dial = sqlx::query_as!(
        Dialled,
        r#"UPDATE devices SET dialled = $2 WHERE credential_hash = $1 AND removed_at IS NULL
           RETURNING dialled AS "link_id!", id AS device, account_id AS account"#,
        secret::hash(credential) as _,
        Uuid::now_v7()
    );
    let Some(dialled) = dial.fetch_optional(&ledger.db).await? else { return Ok(false) };
    ledger.links.connections.clone().spawn(run(ledger, dialled, upgrade));
    Ok(true)
}

async fn run(ledger: Arc<Ledger>, Dialled { link_id, device, account }: Dialled, upgrade: OnUpgrade) {
    let Ok(connection) = upgrade.await else { return };
    let (mut reader, mut writer) = Box::pin(socket::open(connection)).await;
    let hello = ledger.links.lobby.wait(device, link_id, timeout(HELLO_PATIENCE, hello(&mut reader)));
    let Some(Ok(Some(hello))) = Box::pin(hello).await else {
        return ledger.drops.links.count(LinkEnd::NoHello);
    };
    let link = Arc::new(Link::new(link_id, device, account, hello.journal.id));
    let end = serve(&ledger, &link, Box::new(hello), &mut reader, &mut writer).await;
    tracing::debug!(%device, reason = ?end, "link ended");
    ledger.drops.links.count(end);

    link.closing.cancel();
    link.streams.close();
    ledger.links.remove(&link);
    if let Some(&goodbye) = link.goodbye.get() {
        link.send(&FromGateway::Goodbye(goodbye));
        let _ = timeout(Duration::from_secs(1), writer.say_last(&link.outbox)).await;
    }
    drop((reader, writer));
    let _ = Box::pin(sync::part(&ledger, &link)).await;
}

async fn hello(reader: &mut Reader) -> Option<Hello> {
    let mut inbox = Inbox::default();
    for _ in 0..MAX_HELLO_MESSAGES {
        let message = reader.next().await.ok()?;
        if let Some(Received::Frame(FromDevice::Hello(hello), _)) = inbox.receive(&message).ok()?.pop() {
            return Some(hello);
        }
    }
    None
}

async fn serve(
    ledger: &Ledger,
    link: &Arc<Link>,
    hello: Box<Hello>,
    reader: &mut Reader,
    writer: &mut Writer,
) -> LinkEnd {
    if hello.version != frames::VERSION {
        link.close(Goodbye::Incompatible);
        return LinkEnd::Incompatible;
    }
    let linked_at = match Box::pin(async move { sync::greet(ledger, link, *hello).await }).await {
        Ok(Some(linked_at)) => linked_at,
        Ok(None) => return LinkEnd::Replaced,
        Err(_) => return LinkEnd::Database,
    };
    tracing::debug!(device = %link.device_id, "device connected");
    let reports = Reports::default();
    let answer_replicas = async {
        match &ledger.links.relay {
            Some(relay) => Box::pin(relay.answer_for(link)).await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        Err(end) = read(ledger, link, reader, &reports) => end,
        end = writer.write_all(&link.outbox) => end,
        _ = reports.record(ledger, link) => LinkEnd::Database,
        _ = reports.fetch_artifacts(ledger, link) => LinkEnd::Database,
        _ = sync::keep_up(ledger, link, linked_at) => LinkEnd::Database,
        () = answer_replicas => LinkEnd::Relay,
        () = link.closing.cancelled() => match link.goodbye.get() {
            Some(Goodbye::Removed) => LinkEnd::Removed,
            Some(Goodbye::Replaced) => LinkEnd::Replaced,
            _ => LinkEnd::Restarting,
        },
    }
}

async fn read(ledger: &Ledger, link: &Link, reader: &mut Reader, reports: &Reports) -> Result<(), LinkEnd> {
    let mut inbox = Inbox::default();
    loop {
        let message = reader.next().await?;
        for received in inbox.receive(&message).map_err(|_| LinkEnd::Malformed)? {
            match received {
                Received::Frame(FromDevice::Report(report), size) => reports.add(ledger, report, size)?,
                Received::Frame(FromDevice::Reply { number, result }, _) => {
                    if !link.answer(number, result) {
                        ledger.drops.frames.count(FrameDrop::Unexpected);
                    }
                }
                Received::Frame(frame, _) => {
                    Box::pin(handle(ledger, link, frame)).await.map_err(|_| LinkEnd::Database)?
                }
                Received::Unreadable(line) => reports.add_unreadable(ledger, link, &line)?,
                Received::Packet(packet) => {
                    if !link.streams.receive(packet) {
                        ledger.drops.frames.count(FrameDrop::BadPacket);
                    }
                }
            }
        }
        drop(message);
        reports.has_room().await;
        // A device that asks without reading the answers is not read either.
        link.outbox.drained_to(Lane::Quick, 2 * MAX_UNSENT).await;
    }
}

/// The frames that are rare, and may wait for the database.
async fn handle(ledger: &Ledger, link: &Link, frame: FromDevice) -> Result<()> {
    match frame {
        FromDevice::Inventory(inventory) => ledger.store_inventory(link.device_id, &inventory).await?,
        FromDevice::Postpone { task_id, expires_at } => {
            ledger.tasks.postpone(link.device_id, task_id, expires_at).await?
        }
        FromDevice::Ping { number, task_id } => {
            if let Some(task) = task_id
                && !ledger.tasks.may_start(link.device_id, task).await?
            {
                link.send(&FromGateway::Cancel(task));
            }
            link.send(&FromGateway::Pong { number, now: frames::now() });
        }
        FromDevice::WantUpload { number, id, start } => {
            // Without a stream, the device asks again.
            if let Ok(stream) = link.streams.open(&Source::Upload(number)) {
                let (uploads, device, turns) = (ledger.uploads.clone(), link.device_id, link.uploads.clone());
                tokio::spawn(async move {
                    let _turn = turns.acquire().await;
                    stream.end_with(uploads.send(device, id, start, &stream).await);
                });
            }
        }
        _ => ledger.drops.frames.count(FrameDrop::Unexpected),
    }
    Ok(())
}
