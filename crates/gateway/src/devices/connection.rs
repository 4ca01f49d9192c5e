//! The life of one device WebSocket.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use longarm_protocol::{
    AccountId, Code, DeviceId, Report, Result,
    frames::{self, FromDevice, FromGateway, GATEWAY_PATIENCE_SECONDS, Goodbye, Hello},
    wire::{Inbox, Lane, MAX_MESSAGE},
};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::timeout};
use uuid::Uuid;

use super::{Link, facts, link::MAX_UNSENT, sync};
use crate::{
    Gateway,
    http::{Refusal, bearer},
    tasks,
};

const PATIENCE: Duration = Duration::from_secs(GATEWAY_PATIENCE_SECONDS);

/// Until its hello a socket is fenced by nothing, so it gets little time and memory.
const HELLO_PATIENCE: Duration = Duration::from_secs(20);
const MAX_HELLO_MESSAGES: usize = 64;

/// Most links are idle, and the default buffers would be most of their cost.
const SOCKET_BUFFER: usize = 2048;

/// With this many bytes of reports waiting for the database, the socket is not read.
const MAX_UNRECORDED: usize = 2 << 20;

pub async fn open(
    State(gateway): State<Gateway>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    if gateway.stopping.is_cancelled() {
        return Ok(StatusCode::SERVICE_UNAVAILABLE.into_response());
    }
    let id = Uuid::now_v7();
    let Some((device, account)) = sync::dial(&gateway, bearer(&headers).unwrap_or_default(), id).await?
    else {
        return Ok(StatusCode::GONE.into_response());
    };
    let upgrade = upgrade
        .read_buffer_size(SOCKET_BUFFER)
        .write_buffer_size(0)
        .max_message_size(MAX_MESSAGE)
        .max_frame_size(MAX_MESSAGE);
    let connections = gateway.links.connections.clone();
    Ok(upgrade.on_upgrade(move |socket| connections.track_future(run(gateway, id, device, account, socket))))
}

async fn run(gateway: Gateway, id: Uuid, device: DeviceId, account: AccountId, socket: WebSocket) {
    let (mut sink, stream) = socket.split();
    let mut frames = Frames { stream, inbox: Inbox::default() };
    let hello = gateway.links.lobby.wait(device, id, timeout(HELLO_PATIENCE, frames.hello()));
    let Some(Ok(Some(hello))) = Box::pin(hello).await else { return };
    let link = Arc::new(Link::new(id, device, account, hello.journal.id));
    let reports = Reports::default();
    if hello.version != frames::VERSION {
        link.close(Goodbye::Incompatible);
    } else if Box::pin(sync::greet(&gateway, &link, hello)).await.is_ok() {
        tracing::debug!(%device, "device connected");
        tokio::select! {
            _ = read(&gateway, &link, &mut frames, &reports) => {}
            _ = record(&gateway, &link, &reports) => {}
            _ = sync::keep_up(&gateway, &link) => {}
            _ = write(&link, &mut sink) => {}
            () = crate::relay::hold(&gateway, &link) => {}
            () = link.closing.cancelled() => {}
        }
    }
    link.closing.cancel();
    gateway.links.remove(&link);
    if let Some(&goodbye) = link.goodbye.get() {
        link.send(&FromGateway::Goodbye(goodbye));
        let _ = timeout(Duration::from_secs(1), say_last(&link, &mut sink)).await;
    }
    drop((sink, frames));
    let _ = Box::pin(sync::part(&gateway, &link)).await;
}

struct Frames {
    stream: SplitStream<WebSocket>,
    inbox: Inbox,
}

impl Frames {
    /// The frames of the next message. `None` once the link is closed, broken or silent.
    async fn next(&mut self) -> Option<Vec<(FromDevice, usize)>> {
        match timeout(PATIENCE, self.stream.next()).await.ok()??.ok()? {
            Message::Binary(message) => self.inbox.receive(&message).ok(),
            Message::Close(_) => None,
            _ => Some(Vec::new()),
        }
    }

    async fn hello(&mut self) -> Option<Hello> {
        for _ in 0..MAX_HELLO_MESSAGES {
            if let Some((FromDevice::Hello(hello), _)) = self.next().await?.pop() {
                return Some(hello);
            }
        }
        None
    }
}

/// Reports on their way from the socket to the database, with their size.
#[derive(Default)]
struct Reports {
    waiting: Mutex<(Vec<Report>, usize)>,
    added: Notify,
    taken: Notify,
}

async fn read(gateway: &Gateway, link: &Link, frames: &mut Frames, reports: &Reports) -> Result<()> {
    while let Some(received) = frames.next().await {
        for (frame, size) in received {
            match frame {
                FromDevice::Report(mut report) => {
                    tasks::confine(gateway, &mut report);
                    let (waiting, bytes) = &mut *reports.waiting.lock();
                    waiting.push(report);
                    *bytes += size;
                    reports.added.notify_one();
                }
                FromDevice::Reply { number, result } => link.answer(number, result),
                FromDevice::Inventory(inventory) => {
                    Box::pin(super::store_inventory(gateway, link.device_id, &inventory)).await?
                }
                FromDevice::Ping { number, task_id } => {
                    if let Some(task) = task_id
                        && !Box::pin(tasks::may_start(&gateway.db, link.device_id, task)).await?
                    {
                        link.send(&FromGateway::Cancel(task));
                    }
                    link.send(&FromGateway::Pong { number, now: frames::now() });
                }
                FromDevice::Hello(_) => {}
            }
        }
        while reports.waiting.lock().1 > MAX_UNRECORDED {
            reports.taken.notified().await;
        }
        // A device that asks without reading the answers is not read either.
        link.outbox.drained_to(Lane::Quick, 2 * MAX_UNSENT).await;
    }
    Ok(())
}

/// Commits one batch at a time, and ends the link if one fails, so that a task's stored reports never have a gap.
async fn record(gateway: &Gateway, link: &Link, reports: &Reports) -> Result<()> {
    loop {
        reports.added.notified().await;
        let (batch, _) = std::mem::take(&mut *reports.waiting.lock());
        reports.taken.notify_one();
        if batch.is_empty() {
            continue;
        }
        for report in &batch {
            facts::apply(gateway, link.device_id, Some(report.task_id), &report.facts).await?;
        }
        let acknowledged = batch.iter().map(|report| (report.task_id, report.seq)).collect();
        let finished: Vec<_> =
            batch.iter().filter(|report| report.status.is_final()).map(|report| report.task_id).collect();
        gateway.recorder.record(link.device_id, link.journal_id, batch).await?;
        finished.into_iter().for_each(|task| link.forget_finished(task));
        link.send(&FromGateway::Ack(acknowledged));
    }
}

async fn write(link: &Link, sink: &mut SplitSink<WebSocket, Message>) -> Result<()> {
    loop {
        let message = Message::Binary(link.outbox.next_message().await);
        let sent = timeout(PATIENCE, sink.send(message)).await;
        sent.ok()
            .and_then(Result::ok)
            .ok_or_else(|| Code::DeviceOffline.because("The device stopped reading."))?;
    }
}

async fn say_last(link: &Link, sink: &mut SplitSink<WebSocket, Message>) -> Result<(), axum::Error> {
    while link.outbox.waiting(Lane::Quick) > 0
        && let Some(message) = link.outbox.take_message()
    {
        sink.send(Message::Binary(message)).await?;
    }
    sink.close().await
}
