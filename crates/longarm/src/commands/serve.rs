//! `longarm serve`.

use std::net::SocketAddr;

use anyhow::anyhow;
use longarm_gateway::{Gateway, Settings};
use longarm_identity::{accounts, codes};
use longarm_protocol::Code;
use tokio::net::TcpListener;

use crate::{
    database::{self, Database},
    public_url, signals, url_argument,
};

#[derive(clap::Args)]
#[command(mut_arg("allow_origin", |origin| origin.value_parser(url_argument::with_scheme)))]
#[command(mut_arg("oidc_issuer", |issuer| issuer.value_parser(url_argument::http)))]
pub struct Serve {
    #[command(flatten)]
    pub(super) database: database::Choice,
    /// If there are no accounts, add this one and print the link that sets its password
    #[arg(long, env = "LONGARM_FIRST_ACCOUNT", value_name = "NAME")]
    first_account: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

/// The ports come first, so that a taken one is reported before a database is started.
pub struct Ports {
    pub mcp: TcpListener,
    metrics: Option<TcpListener>,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        let stop = signals::stop_requested()?;
        let (ports, database) = (self.listen().await?, self.database.serve().await?);
        let (gateway, listener) = self.start(ports, &database).await?;
        // Asked first: once it says that it serves, a database outage must not end it.
        let has_no_account = accounts::list(&gateway.db).await?.is_empty();
        say!("Longarm is serving. MCP URL: {}/mcp", gateway.public_url);
        if has_no_account {
            say!("Next: make an account with `longarm account add NAME`.");
        }
        let outcome = gateway.serve(listener, stop).await;
        database.close().await;
        outcome
    }

    pub async fn listen(&self) -> anyhow::Result<Ports> {
        // Each device holds a socket, and the usual limit is 1,024.
        rlimit::increase_nofile_limit(65_536)?;
        let mcp = Gateway::listen(&self.settings)?;
        let metrics = match self.settings.monitoring.metrics_listen {
            Some(address) => Some(listen_for_scrapes(address).await?),
            None => None,
        };
        Ok(Ports { mcp, metrics })
    }

    pub async fn start(self, ports: Ports, database: &Database) -> anyhow::Result<(Gateway, TcpListener)> {
        let Ports { mcp: listener, metrics } = ports;
        if let Some(name) = &self.first_account {
            check_account_name(database, name).await?;
        }
        let gateway = Gateway::start(self.settings, database.pool.clone(), listener.local_addr()?).await?;
        if let Some(metrics) = metrics {
            tokio::spawn(longarm_gateway::metrics::serve(gateway.clone(), metrics));
        }
        if let Some(name) = &self.first_account {
            offer_first_account(&gateway, name).await?;
        }
        if let Some(obstacle) = public_url::obstacle(&gateway.public_url.parse()?) {
            say!("Note: {obstacle}. {}", public_url::MEND);
        }
        Ok((gateway, listener))
    }
}

async fn listen_for_scrapes(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let bound = TcpListener::bind(address).await;
    bound
        .map_err(|error| anyhow!("cannot listen on {address}: {error}; choose another with --metrics-listen"))
}

/// A gateway that starts records its address, so this is refused before that.
async fn check_account_name(database: &Database, name: &str) -> anyhow::Result<()> {
    match accounts::named(&database.pool, name).await {
        Err(error) if error.code != Code::NotFound => Err(anyhow!(error).context("--first-account")),
        _ => Ok(()),
    }
}

/// Prints a link at every start until the account has a password, since a container's log goes with the container.
async fn offer_first_account(gateway: &Gateway, name: &str) -> anyhow::Result<()> {
    let db = &gateway.db;
    if accounts::list(db).await?.is_empty() {
        // Another replica may be adding it at this moment.
        if let Err(error) = accounts::add(db, name, None).await
            && error.code != Code::Conflict
        {
            return Err(anyhow!(error).context("--first-account"));
        }
    }
    if let [account] = &accounts::list(db).await?[..]
        && !account.has_password
        && accounts::named(db, name).await.is_ok()
    {
        let link = codes::password_link(db, &gateway.public_url, account.id).await?;
        say!("Open this one-use link to set the password of the account `{}`: {link}", account.name);
    }
    Ok(())
}
