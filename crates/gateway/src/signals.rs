//! Tells every gateway on a database, through PostgreSQL, that an account's rights changed.
//!
//! The command line changes them from another process, so this cannot be a function call. The same connection
//! holds the lock that keeps gateways without NATS from sharing a database.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::Context;
use longarm_protocol::{AccountId, Result, frames::Goodbye, refuse};
use sqlx::{
    ConnectOptions, PgExecutor, PgPool,
    postgres::{PgListener, PgPoolOptions},
};
use tokio::time::timeout;

use crate::{Gateway, devices, tasks};

const RETRY: Duration = Duration::from_millis(100);
const QUIET: Duration = Duration::from_secs(8);
const CHANNEL: &str = "longarm_accounts";
const GATEWAY_LOCK: i64 = i64::from_be_bytes(*b"longarm!");

pub const SECOND_GATEWAY: &str = "another gateway is using this database; stop it, or give every gateway the same --nats-url to run them as replicas";

/// Announces, when `db`'s transaction commits, that a grant or device of the account was revoked or changed.
pub async fn announce(db: impl PgExecutor<'_>, account: AccountId) -> Result<()> {
    sqlx::query("SELECT pg_notify($1, $2::text)").bind(CHANNEL).bind(account).execute(db).await?;
    Ok(())
}

/// Acts on such a change. A gateway that made one calls this itself, so that it holds before it answers.
pub async fn apply(gateway: &Gateway, account: Option<AccountId>) -> Result<()> {
    gateway.caches.clear();
    devices::cut_off_removed(gateway, account).await?;
    tasks::stop_revoked(gateway).await
}

/// Refuses a call at once while the database is known to be down.
pub fn check_database(gateway: &Gateway) -> Result<()> {
    if gateway.database_is_down.load(Relaxed) {
        refuse!(
            Unavailable,
            "The gateway's database is down. Repeat the call in a moment, with the same retry_token if it had one."
        );
    }
    Ok(())
}

pub struct Listener {
    listener: PgListener,
    replicated: bool,
}

impl Listener {
    pub async fn connect(db: &PgPool, replicated: bool) -> anyhow::Result<Self> {
        Self::try_connect(db, replicated).await?.context(SECOND_GATEWAY)
    }

    async fn try_connect(db: &PgPool, replicated: bool) -> sqlx::Result<Option<Self>> {
        // A pool of its own, so that dropping the listener closes its connection and frees the lock.
        let own = PgPoolOptions::new()
            .max_connections(1)
            .acquire_timeout(QUIET)
            .connect_lazy_with((*db.connect_options()).clone());
        let mut listener = PgListener::connect_with(&own).await?;
        listener.eager_reconnect(false);
        listener.listen(CHANNEL).await?;
        // If our host vanishes, PostgreSQL must notice and free the lock for our successor.
        sqlx::raw_sql(
            "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3",
        )
        .execute(&mut listener)
        .await?;
        let lock = if replicated {
            "SELECT pg_try_advisory_lock_shared($1)"
        } else {
            "SELECT pg_try_advisory_lock($1)"
        };
        // A killed gateway's lock takes a moment to go.
        for _ in 0..20 {
            if sqlx::query_scalar(lock).bind(GATEWAY_LOCK).fetch_one(&mut listener).await? {
                return Ok(Some(Self { listener, replicated }));
            }
            tokio::time::sleep(RETRY).await;
        }
        Ok(None)
    }

    pub async fn run(mut self, gateway: Gateway) {
        loop {
            while self.follow(&gateway).await.is_ok() {}
            // Dropped first, since it may still hold the lock.
            drop(self.listener);
            let Some(listener) = Self::reconnect(&gateway, self.replicated).await else {
                return gateway.stopping.cancel();
            };
            self = listener;
        }
    }

    /// Acts on the next signal, or checks on a connection that has been quiet.
    async fn follow(&mut self, gateway: &Gateway) -> anyhow::Result<()> {
        match timeout(QUIET, self.listener.try_recv()).await {
            Ok(signal) => apply(gateway, signal?.context("closed")?.payload().parse().ok()).await?,
            Err(_) => timeout(QUIET, sqlx::raw_sql("SELECT").execute(&mut self.listener)).await?.map(drop)?,
        }
        Ok(())
    }

    /// `None` if another gateway has taken the database meanwhile.
    async fn reconnect(gateway: &Gateway, replicated: bool) -> Option<Self> {
        // Our own lost connection may still hold the lock, until its keep-alives fail.
        let mut refusals = 0;
        while refusals < 15 {
            // The pool would keep trying for seconds before it admitted that the server is gone.
            let is_up = matches!(timeout(QUIET, gateway.db.connect_options().connect()).await, Ok(Ok(_)));
            gateway.database_is_down.store(!is_up, Relaxed);
            if is_up {
                match Self::try_connect(&gateway.db, replicated).await {
                    Ok(Some(listener)) if catch_up(gateway).await.is_ok() => return Some(listener),
                    Ok(None) => refusals += 1,
                    _ => {}
                }
            }
            tokio::time::sleep(RETRY).await;
        }
        None
    }
}

/// Anything may have changed while nobody listened. The database may even have gone back in time, which each
/// device's next hello will show.
async fn catch_up(gateway: &Gateway) -> Result<()> {
    *gateway.database_since.lock() = chrono::Utc::now();
    tasks::settle_after_restore(gateway).await?;
    apply(gateway, None).await?;
    gateway.links.all().iter().for_each(|link| link.close(Goodbye::Restarting));
    Ok(())
}
