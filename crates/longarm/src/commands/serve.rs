//! `longarm serve`.

use longarm_gateway::{Gateway, Settings, accounts};
use tokio::net::TcpListener;

use crate::{
    database::{self, Database},
    signals,
};

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    database: database::Choice,
    #[command(flatten)]
    settings: Settings,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        let stop = signals::stop_requested()?;
        let (gateway, listener, database) = self.start().await?;
        println!("Longarm is serving. MCP URL: {}/mcp", gateway.public_url);
        if accounts::list(&gateway.db).await?.is_empty() {
            println!("Next: make an account with `longarm account add NAME`.");
        }
        let outcome = gateway.serve(listener, stop).await;
        database.close().await;
        outcome
    }

    pub async fn start(self) -> anyhow::Result<(Gateway, TcpListener, Database)> {
        let listener = Gateway::listen(&self.settings)?;
        let database = self.database.serve().await?;
        Ok((
            Gateway::start(self.settings, database.pool.clone(), listener.local_addr()?).await?,
            listener,
            database,
        ))
    }
}
