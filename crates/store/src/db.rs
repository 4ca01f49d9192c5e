//! The connection to PostgreSQL.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use sqlx::{
    ConnectOptions, Connection, Executor, PgConnection, PgPool, PgTransaction,
    migrate::MigrateError,
    postgres::{PgConnectOptions, PgPoolOptions},
};

/// How long a call waits for a connection before it answers `unavailable`.
pub const PATIENCE: Duration = Duration::from_secs(3);

const POOL_SIZE: i32 = 8;

/// Beside the pool: two writers, the listener for signals, and room for a command such as `token create`.
const OTHER_CONNECTIONS: i32 = 4;

/// What our SQL and our promises rely on, whatever the server's own defaults are. The default compression would be a
/// large part of the time of a large task.
const SESSION: &str = "
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SELECT set_config(name, 'lz4', false) FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)";

/// Connects, and brings the schema up to date.
pub async fn open(url: &str) -> anyhow::Result<PgPool> {
    let options = (url.starts_with("postgres://") || url.starts_with("postgresql://"))
        .then(|| url.parse::<PgConnectOptions>().ok())
        .flatten()
        .context(
            "--database-url is not a PostgreSQL URL; write it as postgres://USER:PASSWORD@HOST/DATABASE",
        )?
        // We store no floats, and pgbouncer refuses this parameter.
        .extra_float_digits(None)
        .disable_statement_logging();
    let mut connection = tokio::time::timeout(Duration::from_secs(10), options.connect())
        .await
        .map_err(anyhow::Error::from)
        .and_then(|connected| Ok(connected?))
        .map_err(|error| {
            anyhow!("cannot connect to the database at {}: {error}; check --database-url", options.get_host())
        })?;
    check_encoding(&mut connection).await?;
    migrate(&mut connection).await?;
    let size = (allowed_connections(&mut connection).await? - OTHER_CONNECTIONS).clamp(2, POOL_SIZE);
    connection.close().await?;
    let pool = PgPoolOptions::new().max_connections(size.unsigned_abs()).acquire_timeout(PATIENCE);
    let pool =
        pool.after_connect(|connection, _| Box::pin(async { connection.execute(SESSION).await.map(drop) }));
    Ok(pool.connect_lazy_with(options))
}

/// `SQL_ASCII` stores bytes as they come, so it holds any text too.
async fn check_encoding(connection: &mut PgConnection) -> anyhow::Result<()> {
    let encoding = sqlx::query_scalar!(r#"SELECT current_setting('server_encoding') AS "name!""#)
        .fetch_one(connection)
        .await?;
    ensure!(
        matches!(encoding.as_str(), "UTF8" | "SQL_ASCII"),
        "this database's encoding is {encoding}, which cannot hold every result; use one made with \
         `createdb --encoding UTF8 --template template0`, and move any data there with pg_dump"
    );
    Ok(())
}

async fn migrate(connection: &mut PgConnection) -> anyhow::Result<()> {
    match sqlx::migrate!("../../migrations").run(connection).await {
        Err(MigrateError::VersionMissing(_)) => {
            bail!(
                "this database was written by a newer Longarm and is untouched; upgrade Longarm, or restore a backup"
            )
        }
        migrated => {
            migrated.map_err(|error| anyhow!("cannot set up the database named by --database-url: {error}"))
        }
    }
}

/// The lowest of the limits on the server, the database and the role.
async fn allowed_connections(connection: &mut PgConnection) -> sqlx::Result<i32> {
    sqlx::query_scalar!(
        r#"SELECT least(
               current_setting('max_connections')::integer - current_setting('superuser_reserved_connections')::integer,
               (SELECT datconnlimit FROM pg_database WHERE datname = current_database() AND datconnlimit >= 0),
               (SELECT rolconnlimit FROM pg_roles WHERE rolname = session_user AND rolconnlimit >= 0)
           ) AS "allowed!""#
    )
    .fetch_one(connection)
    .await
}

/// False for a standby, and for a database that was made read-only.
pub async fn takes_writes(db: &PgPool) -> sqlx::Result<bool> {
    sqlx::query_scalar!(r#"SELECT current_setting('transaction_read_only') = 'off' AS "takes!""#)
        .fetch_one(db)
        .await
}

/// A transaction whose statements are planned for their own values, so that each combination of optional filters
/// gets the index that suits it.
pub async fn for_search(db: &PgPool) -> sqlx::Result<PgTransaction<'static>> {
    db.begin_with("BEGIN READ ONLY; SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off").await
}
