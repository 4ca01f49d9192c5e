//! Tells every gateway on a database, through PostgreSQL, that an account's rights changed.
//!
//! The command line changes them from another process, so this cannot be a function call. The same connection
//! holds the lock that keeps gateways without NATS from sharing a database.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::ensure;
use longarm_protocol::{AccountId, Result, refuse};
use sqlx::{ConnectOptions, PgExecutor, PgPool, postgres::PgListener};

use crate::{Gateway, devices, tasks};

const RETRY: Duration = Duration::from_millis(100);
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
        let listener = Self::try_connect(db, replicated).await?;
        ensure!(listener.is_some(), SECOND_GATEWAY);
        Ok(listener.expect("checked above"))
    }

    async fn try_connect(db: &PgPool, replicated: bool) -> sqlx::Result<Option<Self>> {
        let mut listener = PgListener::connect_with(db).await?;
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
            while let Ok(Some(signal)) = self.listener.try_recv().await {
                let _ = apply(&gateway, signal.payload().parse().ok()).await;
            }
            let mut refusals = 0;
            self = loop {
                // The pool would keep trying for seconds before it admitted that the server is gone.
                let is_down = gateway.db.connect_options().connect().await.is_err();
                gateway.database_is_down.store(is_down, Relaxed);
                if is_down {
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
                match Self::try_connect(&gateway.db, self.replicated).await {
                    Ok(Some(listener)) => break listener,
                    // Our own lost connection may still hold the lock, until its keep-alives fail.
                    Ok(None) if refusals < 15 => refusals += 1,
                    Ok(None) => return gateway.stopping.cancel(),
                    Err(_) => tokio::time::sleep(RETRY).await,
                }
            };
            // Anything may have changed while nobody listened.
            let _ = apply(&gateway, None).await;
        }
    }
}
