//! Which database a command uses: the one named, or else the embedded one.

use std::path::{Path, PathBuf};

use longarm_postgres::Embedded;
use longarm_store::{PgPool, db};

#[derive(clap::Args)]
pub struct Choice {
    /// The PostgreSQL database; DATABASE_URL works too [default: one that Longarm runs itself]
    #[arg(long, global = true, env = "LONGARM_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

pub struct Database {
    pub pool: PgPool,
    embedded: Option<Embedded>,
}

impl Choice {
    /// For a gateway, which keeps the embedded server running.
    pub async fn serve(&self) -> anyhow::Result<Database> {
        self.open(async |folder| Embedded::serve(folder).await).await
    }

    /// Does `work` on the database, whether or not a gateway is running on it.
    pub async fn visit<T>(&self, work: impl AsyncFnOnce(&PgPool) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let database = self.open(async |folder| Embedded::visit(folder).await).await?;
        let outcome = work(&database.pool).await;
        database.pool.close().await;
        database.close().await;
        outcome
    }

    /// Whether a database is named, or the embedded one exists.
    pub fn is_set_up(&self) -> bool {
        named(self.database_url.clone()).is_some() || embedded_folder().is_ok_and(|folder| folder.exists())
    }

    async fn open(
        &self,
        embed: impl AsyncFnOnce(&Path) -> anyhow::Result<Embedded>,
    ) -> anyhow::Result<Database> {
        if let Some(url) = named(self.database_url.clone()) {
            return Ok(Database { pool: db::open(&url).await?, embedded: None });
        }
        let embedded = embed(&embedded_folder()?).await?;
        Ok(Database { pool: db::open(embedded.url()).await?, embedded: Some(embedded) })
    }
}

impl Database {
    pub async fn close(self) {
        if let Some(embedded) = self.embedded {
            embedded.stop().await;
        }
    }
}

/// The URL in force, given Longarm's own setting. An empty one chooses the embedded database.
pub fn named(setting: Option<String>) -> Option<String> {
    setting.or_else(|| std::env::var("DATABASE_URL").ok()).filter(|url| !url.is_empty())
}

pub fn embedded_folder() -> anyhow::Result<PathBuf> {
    Ok(crate::home()?.path().join("postgres"))
}
