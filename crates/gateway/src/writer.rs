//! A connection kept for one of the ledger's group commits.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use longarm_protocol::Result;
use sqlx::{Connection, PgConnection, PgPool, postgres::PgConnectOptions};

use crate::db;

/// The most rows, or links' batches, in one commit.
pub const BATCH: usize = 256;

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(20);

/// One plan for each statement, and never a scan: a plan made while the tables were empty would stay as they grew.
const PLANNING: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; \
    SET enable_bitmapscan = off; SET enable_mergejoin = off; SET jit = off";

pub struct Writer {
    options: Arc<PgConnectOptions>,
    idle: Option<(PgConnection, Instant)>,
}

impl Writer {
    pub fn new(db: &PgPool) -> Self {
        Self { options: db.connect_options(), idle: None }
    }

    /// A working connection. Give it back with [`Self::keep`] unless its statement failed.
    pub async fn connection(&mut self) -> Result<PgConnection> {
        let idle = self.idle.take();
        let connect = async {
            if let Some((mut connection, since)) = idle
                && (since.elapsed() < Duration::from_secs(1) || connection.ping().await.is_ok())
            {
                return Ok(connection);
            }
            let mut connection = PgConnection::connect_with(&self.options).await?;
            sqlx::raw_sql(db::SESSION).execute(&mut connection).await?;
            sqlx::raw_sql(PLANNING).execute(&mut connection).await?;
            Ok(connection)
        };
        within(db::PATIENCE, connect).await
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
