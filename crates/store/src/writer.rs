//! Group commits: a queue of things to store, and one writer that takes many at a time on a connection of its own.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use longarm_protocol::{Result, refuse};
use sqlx::{Connection, PgConnection, PgPool};
use tokio::sync::{Mutex, MutexGuard, mpsc, oneshot};

use crate::db;

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(20);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(250);

/// One plan for each statement, and never a scan: a plan made while the tables were empty would stay as they grew.
const PLANNING: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; \
    SET enable_bitmapscan = off; SET enable_mergejoin = off; SET jit = off; DISCARD PLANS";

/// A `T` to store, and where to say how that went.
pub type Request<T, R> = (T, oneshot::Sender<Result<R>>);

pub struct Queue<T, R> {
    db: PgPool,
    batch_size: usize,
    sender: mpsc::Sender<Request<T, R>>,
    /// Behind a lock, so that a writer that has died can be followed by another.
    receiver: Mutex<mpsc::Receiver<Request<T, R>>>,
    lacks_connection: AtomicBool,
}

impl<T, R> Queue<T, R> {
    pub fn new(db: &PgPool, batch_size: usize) -> Self {
        let (sender, receiver) = mpsc::channel(4 * batch_size);
        Self { db: db.clone(), batch_size, sender, receiver: receiver.into(), lacks_connection: false.into() }
    }

    /// Waits until the writer has dealt with `item`.
    pub async fn submit(&self, item: T) -> Result<R> {
        let (sender, outcome) = oneshot::channel();
        if self.sender.send((item, sender)).await.is_ok()
            && let Ok(outcome) = outcome.await
        {
            return outcome;
        }
        refuse!(
            Unavailable,
            "The gateway could not finish storing this. Repeat the call with the same retry_token."
        )
    }

    /// Whether the writer's last try for a connection worked.
    pub fn can_write(&self) -> bool {
        !self.lacks_connection.load(Relaxed)
    }

    pub async fn writer(&self) -> Writer<'_, T, R> {
        Writer { queue: self, requests: self.receiver.lock().await, idle: None }
    }

    /// It comes out of the pool, so that a busy pool cannot use up all that the server allows.
    async fn connect(&self) -> Result<PgConnection> {
        let connect = async {
            let mut connection = self.db.acquire().await?.detach();
            sqlx::raw_sql(PLANNING).execute(&mut connection).await?;
            Ok(connection)
        };
        let connected = within(db::PATIENCE, connect).await;
        self.lacks_connection.store(connected.is_err(), Relaxed);
        connected
    }
}

pub struct Writer<'a, T, R> {
    queue: &'a Queue<T, R>,
    requests: MutexGuard<'a, mpsc::Receiver<Request<T, R>>>,
    idle: Option<(PgConnection, Instant)>,
}

impl<T, R> Writer<'_, T, R> {
    /// All that waits, up to a batch. While nothing does, a lost connection is made again.
    pub async fn next_batch(&mut self) -> Vec<Request<T, R>> {
        let (queue, mut batch) = (self.queue, Vec::new());
        while batch.is_empty() {
            let reconnect = async {
                tokio::time::sleep(RECONNECT_INTERVAL).await;
                Box::pin(queue.connect()).await
            };
            tokio::select! {
                biased;
                _ = self.requests.recv_many(&mut batch, queue.batch_size) => {}
                made = reconnect, if self.idle.is_none() => made.into_iter().for_each(|made| self.keep(made)),
            }
        }
        batch
    }

    /// A working connection. Give it back with [`Self::keep`] unless its statement failed.
    pub async fn connection(&mut self) -> Result<PgConnection> {
        if let Some((mut connection, since)) = self.idle.take()
            && (since.elapsed() < Duration::from_secs(1)
                || within(db::PATIENCE, connection.ping()).await.is_ok())
        {
            return Ok(connection);
        }
        self.queue.connect().await
    }

    pub fn keep(&mut self, connection: PgConnection) {
        self.idle = Some((connection, Instant::now()));
    }
}

/// Runs a statement, giving up on a database that has stopped answering.
pub async fn bounded<T>(statement: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    within(STATEMENT_TIMEOUT, statement).await
}

async fn within<T>(limit: Duration, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(limit, work).await.map_err(|late| sqlx::Error::Io(late.into()))??)
}
