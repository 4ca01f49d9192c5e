//! One connection, from hello to its end.

use std::{sync::Arc, time::Duration};

use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use longarm_protocol::{
    LinkFeature,
    frames::{self, DEVICE_PATIENCE_SECONDS, FromDevice, FromGateway, Hello, Millis, PING_SECONDS},
    wire::{Inbox, Lane, Outbox, Received},
};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::{End, Link, dial::Socket, transfers};
use crate::{
    journal::Journal,
    queries,
    session::{Moment, Session},
    status,
};

const PATIENCE: Duration = Duration::from_secs(DEVICE_PATIENCE_SECONDS);

/// Closes the session however the connection ends.
struct Closing<'a>(&'a Session);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Link<'_> {
    pub(super) async fn converse(&self, socket: Socket) -> End {
        let (journal, mut inventory) = (&self.services.device.journal, self.inventory.subscribe());
        let state = journal.detach().await;
        let (session, heard) = (Session::begin(), Mutex::new(Moment::now()));
        let _closing = Closing(&session);
        let hello = Hello {
            version: frames::VERSION,
            inventory: inventory.borrow_and_update().clone(),
            journal: state,
            unprompted: self.services.running.unprompted(),
        };
        session.outbox.push(Lane::Quick, &FromDevice::Hello(hello));
        let publish_inventory = async {
            while inventory.changed().await.is_ok() {
                session
                    .outbox
                    .push(Lane::Quick, &FromDevice::Inventory(inventory.borrow_and_update().clone()));
            }
        };
        let (sink, stream) = socket.split();
        tokio::select! {
            end = self.read(&session, stream, &heard) => end,
            end = write(&session, sink) => end,
            end = watch(journal, &session, &heard) => end,
            () = publish_inventory => End::Lost("the daemon is stopping".into()),
        }
    }

    async fn read(
        &self,
        session: &Arc<Session>,
        mut stream: SplitStream<Socket>,
        heard: &Mutex<Moment>,
    ) -> End {
        let (mut inbox, mut unreadable) = (Inbox::default(), 0_u64);
        loop {
            let message = match stream.next().await {
                Some(Ok(Message::Binary(message))) => message,
                Some(Ok(Message::Close(_))) | None => return End::Lost("the gateway closed the link".into()),
                Some(Ok(_)) => continue,
                Some(Err(error)) => return End::Lost(error.to_string()),
            };
            *heard.lock() = Moment::now();
            let completed = match inbox.receive(&message) {
                Ok(completed) => completed,
                Err(error) => return End::Lost(error.message),
            };
            for received in completed {
                match received {
                    Received::Frame(frame, _) => {
                        if let Some(end) = self.handle(session, frame) {
                            return end;
                        }
                    }
                    Received::Packet(packet) => transfers::receive(&self.services.device, session, packet),
                    Received::Unreadable(line) => {
                        unreadable += 1;
                        // A newer gateway may send many.
                        if unreadable.is_power_of_two() {
                            tracing::warn!(
                                count = unreadable,
                                bytes = line.len(),
                                "passed over an unreadable frame from the gateway"
                            );
                        }
                    }
                }
            }
        }
    }

    fn handle(&self, session: &Arc<Session>, frame: FromGateway) -> Option<End> {
        let (device, runner) = (&self.services.device, self.runner);
        match frame {
            FromGateway::Welcome { now, limits, features } => {
                session.welcomed(now, features);
                device.set_limits(limits);
                device.session.send_replace(Some(session.clone()));
                self.services.device.agent_slots.resize(limits.live_agents);
                device.journal.attach(session.outbox.clone(), session.gateway_has(LinkFeature::Streams));
                status::set_link(&device.home, status::CONNECTED);
                tracing::info!("connected to the gateway");
            }
            FromGateway::Task(order) => runner.accept(session, order),
            FromGateway::Cancel(id) => runner.cancel(session, id),
            FromGateway::Decided { task_id, approval_id, decision } => {
                self.services.running.get(task_id).inspect(|job| job.decide(approval_id, decision));
            }
            FromGateway::Ack(reports) => device.journal.acknowledge(reports),
            FromGateway::Query { number, operation } => {
                queries::answer(self.services, session, number, operation)
            }
            FromGateway::Pong { number, now } => session.pong(number, now),
            FromGateway::Goodbye(goodbye) => return Some(End::Told(goodbye)),
        }
        None
    }
}

async fn write(session: &Session, mut sink: SplitSink<Socket, Message>) -> End {
    loop {
        if let Err(error) = write_waiting(&session.outbox, &mut sink).await {
            // The gateway's last words may still be there to read.
            tokio::time::sleep(Duration::from_millis(100)).await;
            return End::Lost(error.to_string());
        }
    }
}

/// Messages that wait together share their system calls.
async fn write_waiting(outbox: &Outbox, sink: &mut SplitSink<Socket, Message>) -> Result<(), Error> {
    let mut next = Some(outbox.next_message().await);
    while let Some(message) = next {
        sink.feed(Message::Binary(message)).await?;
        next = outbox.take_message();
    }
    sink.flush().await
}

/// Sends heartbeats, and ends a link that has gone silent. Sleep counts as silence, so a wake is noticed at once.
async fn watch(journal: &Journal, session: &Session, heard: &Mutex<Moment>) -> End {
    let (mut pinged, mut pong) = (Moment::now(), None::<oneshot::Receiver<Millis>>);
    while heard.lock().elapsed() < PATIENCE {
        if let Some(gateway_time) = pong.as_mut().and_then(|pong| pong.try_recv().ok()) {
            journal.prune(gateway_time);
        }
        if pinged.elapsed().as_secs() >= PING_SECONDS {
            (pinged, pong) = (Moment::now(), Some(session.ping(None)));
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    End::Lost("the gateway went silent".into())
}
