//! One connection, from hello to its end.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use longarm_protocol::{
    TaskId,
    frames::{self, DEVICE_PATIENCE_SECONDS, FromDevice, FromGateway, Hello, Millis, PING_SECONDS},
    wire::{Inbox, Lane, Outbox},
};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use super::{
    End,
    clock::{Moment, Reading},
    dial::Socket,
};
use crate::{daemon::Daemon, query, status, tasks};

const PATIENCE: Duration = Duration::from_secs(DEVICE_PATIENCE_SECONDS);

pub struct Session {
    pub outbox: Arc<Outbox>,
    /// Tasks that have not started by then are dropped. The next link brings them again, if they are still wanted.
    pub closed: CancellationToken,
    clock: Mutex<Reading>,
    heard: Mutex<Moment>,
    pings: Mutex<Pings>,
}

#[derive(Default)]
struct Pings {
    last_number: u64,
    unanswered: HashMap<u64, (Moment, oneshot::Sender<Millis>)>,
}

impl Session {
    /// The latest that it can be on the gateway.
    pub fn gateway_time(&self) -> Millis {
        self.clock.lock().now()
    }

    /// Asks the gateway's time, and about `task_id`. If that task was cancelled, we know before this answers.
    pub fn ping(&self, task_id: Option<TaskId>) -> oneshot::Receiver<Millis> {
        let (sender, answer) = oneshot::channel();
        let pings = &mut *self.pings.lock();
        pings.last_number += 1;
        pings.unanswered.insert(pings.last_number, (Moment::now(), sender));
        self.outbox.push(Lane::Quick, &FromDevice::Ping { number: pings.last_number, task_id });
        answer
    }
}

pub(super) async fn run(daemon: &Arc<Daemon>, socket: Socket) -> End {
    let mut inventory = daemon.inventory.subscribe();
    let journal = daemon.journal.detach().await;
    let session = Arc::new(Session {
        outbox: Arc::default(),
        closed: CancellationToken::new(),
        clock: Mutex::new(Reading { asked: Moment::now(), answer: 0 }),
        heard: Mutex::new(Moment::now()),
        pings: Mutex::default(),
    });
    let _closes = session.closed.drop_guard_ref();
    let hello = Hello { version: frames::VERSION, inventory: inventory.borrow_and_update().clone(), journal };
    session.outbox.push(Lane::Quick, &FromDevice::Hello(hello));
    let publish_inventory = async {
        while inventory.changed().await.is_ok() {
            session.outbox.push(Lane::Quick, &FromDevice::Inventory(inventory.borrow_and_update().clone()));
        }
    };
    let (sink, stream) = socket.split();
    tokio::select! {
        end = read(daemon, &session, stream) => end,
        end = write(&session, sink) => end,
        end = watch(daemon, &session) => end,
        () = publish_inventory => End::Lost("the daemon is stopping".into()),
    }
}

async fn read(daemon: &Arc<Daemon>, session: &Arc<Session>, mut stream: SplitStream<Socket>) -> End {
    let mut inbox = Inbox::default();
    loop {
        let frames = match stream.next().await {
            Some(Ok(Message::Binary(message))) => inbox.receive(&message),
            Some(Ok(Message::Close(_))) | None => return End::Lost("the gateway closed the link".into()),
            Some(Ok(_)) => continue,
            Some(Err(error)) => return End::Lost(error.to_string()),
        };
        *session.heard.lock() = Moment::now();
        match frames.map(|frames| frames.into_iter().find_map(|(frame, _)| handle(daemon, session, frame))) {
            Ok(None) => {}
            Ok(Some(end)) => return end,
            Err(error) => return End::Lost(error.message),
        }
    }
}

fn handle(daemon: &Arc<Daemon>, session: &Arc<Session>, frame: FromGateway) -> Option<End> {
    match frame {
        FromGateway::Welcome { now, limits } => {
            session.clock.lock().answer = now;
            daemon.set_limits(limits);
            daemon.journal.attach(session.outbox.clone());
            status::set_link(&daemon.home, status::CONNECTED);
            tracing::info!("connected to the gateway");
        }
        FromGateway::Task(order) => tasks::accept(daemon, session, order),
        FromGateway::Cancel(id) => tasks::cancel(daemon, id, session.gateway_time()),
        FromGateway::Decided { task_id, approval_id, decision } => {
            daemon.runner.decide(task_id, approval_id, decision)
        }
        FromGateway::Ack(reports) => daemon.journal.acknowledge(reports),
        FromGateway::Query { number, operation } => query::answer(daemon, session, number, operation),
        FromGateway::Pong { number, now } => {
            let (asked, waiter) = session.pings.lock().unanswered.remove(&number)?;
            *session.clock.lock() = Reading { asked, answer: now };
            let _ = waiter.send(now);
        }
        FromGateway::Goodbye(goodbye) => return Some(End::Told(goodbye)),
    }
    None
}

async fn write(session: &Session, mut sink: SplitSink<Socket, Message>) -> End {
    loop {
        if let Err(error) = sink.send(Message::Binary(session.outbox.next_message().await)).await {
            // The gateway's last words may still be there to read.
            tokio::time::sleep(Duration::from_millis(100)).await;
            return End::Lost(error.to_string());
        }
    }
}

/// Sends heartbeats, and ends a link that has gone silent. Sleep counts as silence, so a wake is noticed at once.
async fn watch(daemon: &Daemon, session: &Session) -> End {
    let (mut pinged, mut pong) = (Moment::now(), None::<oneshot::Receiver<Millis>>);
    while session.heard.lock().elapsed() < PATIENCE {
        if let Some(gateway_time) = pong.as_mut().and_then(|pong| pong.try_recv().ok()) {
            daemon.journal.prune(gateway_time);
        }
        if pinged.elapsed().as_secs() >= PING_SECONDS {
            (pinged, pong) = (Moment::now(), Some(session.ping(None)));
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    End::Lost("the gateway went silent".into())
}
