//! Tells every gateway on a database, through PostgreSQL, that an account's rights changed.
//!
//! The command line changes them from another process, so this cannot be a function call. The same connection
//! holds the lock that keeps gateways without NATS from sharing a database.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Context;
use longarm_protocol::{AccountId, Result, refuse};
use parking_lot::Mutex;
use sqlx::{
    ConnectOptions, Connection, PgExecutor, PgPool,
    postgres::{PgListener, PgPoolOptions},
};
use tokio::time::timeout;

const RETRY: Duration = Duration::from_millis(100);
const QUIET: Duration = Duration::from_secs(8);
const CHANNEL: &str = "longarm_accounts";
const GATEWAY_LOCK: i64 = i64::from_be_bytes(*b"longarm!");
const TOO_MANY_CONNECTIONS: &str = "53300";

pub const SECOND_GATEWAY: &str = "another gateway is using this database; stop it, or give every gateway the same --nats-url to run them as replicas";

#[derive(Clone, Copy)]
pub enum Signal {
    /// A grant or device of this account, or of any, was revoked or changed.
    RightsChanged(Option<AccountId>),
    /// Anything may have changed while nobody listened. The database may even have gone back in time.
    Reconnected,
}

/// Announces, when `db`'s transaction commits, that a grant or device of the account was revoked or changed.
pub async fn announce(db: impl PgExecutor<'_>, account: AccountId) -> Result<()> {
    sqlx::query!("SELECT FROM pg_notify($1, $2)", CHANNEL, account.to_string()).execute(db).await?;
    Ok(())
}

pub struct Signals {
    db: PgPool,
    replicated: bool,
    /// The connection made at the start, until [`Self::listen`] takes it.
    first: Mutex<Option<PgListener>>,
    database_is_down: AtomicBool,
}

impl Signals {
    /// Fails if another gateway has the database, unless both are replicas.
    pub async fn connect(db: &PgPool, replicated: bool) -> anyhow::Result<Self> {
        let signals =
            Self { db: db.clone(), replicated, first: Mutex::default(), database_is_down: false.into() };
        let listener = signals.try_connect().await?.context(SECOND_GATEWAY)?;
        *signals.first.lock() = Some(listener);
        Ok(signals)
    }

    /// Refuses a call at once while the database is known to be down.
    pub fn check_database(&self) -> Result<()> {
        if self.database_is_down.load(Relaxed) {
            refuse!(
                Unavailable,
                "The gateway's database is down. Repeat the call in a moment, with the same retry_token if it had one."
            );
        }
        Ok(())
    }

    /// Passes each signal to `act`, through outages. Returns only if another gateway has taken the database.
    pub async fn listen<F: Future<Output = Result<()>>>(&self, act: impl Fn(Signal) -> F) {
        let mut connected = self.first.lock().take();
        loop {
            // It is dropped before the next is made, since it may still hold the lock.
            if let Some(mut listener) = connected.take() {
                while follow(&mut listener, &act).await.is_ok() {}
            }
            let Some(listener) = self.reconnect().await else { return };
            match act(Signal::Reconnected).await {
                Ok(()) => connected = Some(listener),
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    }

    /// `None` if another gateway holds the lock.
    async fn try_connect(&self) -> sqlx::Result<Option<PgListener>> {
        // A pool of its own, so that dropping the listener closes its connection and frees the lock.
        let own = PgPoolOptions::new()
            .max_connections(1)
            .acquire_timeout(QUIET)
            .connect_lazy_with((*self.db.connect_options()).clone());
        let mut listener = PgListener::connect_with(&own).await?;
        listener.eager_reconnect(false);
        listener.listen(CHANNEL).await?;
        // If our host vanishes, PostgreSQL must notice and free the lock for our successor.
        sqlx::raw_sql(
            "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3",
        )
        .execute(&mut listener)
        .await?;
        // A killed gateway's lock takes a moment to go.
        for _ in 0..20 {
            let lock = sqlx::query_scalar!(
                r#"SELECT CASE WHEN $2 THEN pg_try_advisory_lock_shared($1) ELSE pg_try_advisory_lock($1) END AS "locked!""#,
                GATEWAY_LOCK,
                self.replicated
            );
            if lock.fetch_one(&mut listener).await? {
                return Ok(Some(listener));
            }
            tokio::time::sleep(RETRY).await;
        }
        Ok(None)
    }

    /// `None` if another gateway has taken the database meanwhile.
    async fn reconnect(&self) -> Option<PgListener> {
        // Our own lost connection may still hold the lock, until its keep-alives fail.
        let mut refusals = 0;
        while refusals < 15 {
            if self.has_room().await {
                match self.try_connect().await {
                    Ok(Some(listener)) => return Some(listener),
                    Ok(None) => refusals += 1,
                    Err(_) => {}
                }
            }
            tokio::time::sleep(RETRY).await;
        }
        None
    }

    /// Whether the server takes a connection. A pool would keep trying for seconds before it admitted that it does not.
    async fn has_room(&self) -> bool {
        let probe = timeout(QUIET, async { self.db.connect_options().connect().await?.close().await }).await;
        let is_full = matches!(&probe, Ok(Err(sqlx::Error::Database(error))) if error.code().as_deref() == Some(TOO_MANY_CONNECTIONS));
        let has_room = matches!(probe, Ok(Ok(())));
        self.database_is_down.store(!has_room && !is_full, Relaxed);
        // Revocations depend on this connection, so the pool makes way for it.
        if is_full && let Ok(pooled) = self.db.acquire().await {
            return pooled.close().await.is_ok();
        }
        has_room
    }
}

/// Acts on the next signal, or checks on a connection that has been quiet.
async fn follow<F: Future<Output = Result<()>>>(
    listener: &mut PgListener,
    act: &impl Fn(Signal) -> F,
) -> anyhow::Result<()> {
    match timeout(QUIET, listener.try_recv()).await {
        Ok(signal) => act(Signal::RightsChanged(signal?.context("closed")?.payload().parse().ok())).await?,
        Err(_) => timeout(QUIET, sqlx::raw_sql("SELECT").execute(listener)).await?.map(drop)?,
    }
    Ok(())
}
