//! The connection to PostgreSQL, and the column types that the stores share.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use serde::{Serialize, de::DeserializeOwned};
pub use sqlx::PgPool;
use sqlx::{
    ConnectOptions, Connection, Decode, Encode, Executor, Postgres, Type,
    encode::IsNull,
    error::BoxDynError,
    migrate::MigrateError,
    postgres::{PgArgumentBuffer, PgConnectOptions, PgHasArrayType, PgPoolOptions, PgTypeInfo, PgValueRef},
};

/// How long a call waits for a connection before it answers `unavailable`.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);

/// What our SQL and our promises rely on, whatever the server's own defaults are. The default compression would be a
/// large part of the time of a large task.
pub(crate) const SESSION: &str = "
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
        .disable_statement_logging();
    let mut connection = tokio::time::timeout(Duration::from_secs(10), options.connect())
        .await
        .map_err(anyhow::Error::from)
        .and_then(|connected| Ok(connected?))
        .map_err(|error| {
            anyhow!("cannot connect to the database at {}: {error}; check --database-url", options.get_host())
        })?;
    match sqlx::migrate!("../../migrations").run(&mut connection).await {
        Err(MigrateError::VersionMissing(_)) => {
            bail!(
                "this database was written by a newer Longarm and is untouched; upgrade Longarm, or restore a backup"
            )
        }
        migrated => migrated
            .map_err(|error| anyhow!("cannot set up the database named by --database-url: {error}"))?,
    }
    connection.close().await?;
    let pool = PgPoolOptions::new().max_connections(12).acquire_timeout(PATIENCE);
    let pool =
        pool.after_connect(|connection, _| Box::pin(async { connection.execute(SESSION).await.map(drop) }));
    Ok(pool.connect_lazy_with(options))
}

/// A value stored as JSON in a text column. Unlike `text` and `jsonb`, this takes any string, NUL included.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub(crate) struct Json<T>(pub T);

impl<T> std::ops::Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Type<Postgres> for Json<T> {
    fn type_info() -> PgTypeInfo {
        <&str as Type<Postgres>>::type_info()
    }
}

impl<T> PgHasArrayType for Json<T> {
    fn array_type_info() -> PgTypeInfo {
        <&str>::array_type_info()
    }
}

impl<T: Serialize> Encode<'_, Postgres> for Json<T> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        serde_json::to_writer(&mut **buffer, &self.0)?;
        Ok(IsNull::No)
    }
}

impl<T: DeserializeOwned> Decode<'_, Postgres> for Json<T> {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        Ok(Self(serde_json::from_slice(value.as_bytes()?)?))
    }
}

/// One field of each row, as an array for `unnest`.
pub(crate) fn column<'a, R, T>(rows: &'a [R], field: impl FnMut(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}

/// The lowest id that can be made at `time`. Ids start with their time, so their indexes serve searches by age.
pub(crate) fn first_id_at(time: chrono::DateTime<chrono::Utc>) -> uuid::Uuid {
    uuid::Uuid::from_u128((time.timestamp_millis().max(0) as u128) << 80)
}
