//! `longarm up`: a gateway, with this computer as its device.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{bail, ensure};
use longarm_device::{Home, config::Config, identity::Identity, status};
use longarm_gateway::Gateway;
use longarm_identity::{
    accounts::{self, Account},
    codes,
};
use longarm_ledger::devices::pairing;
use longarm_protocol::{Access, Code, pairing::Paired};
use longarm_store::PgPool;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{
    device::{self, DaemonFlags},
    ready::from_this_computer,
    serve::Serve,
};
use crate::signals;

const OWNER: &str = "owner";

#[derive(clap::Args)]
pub struct Up {
    /// Folders to allow, beside those allowed before
    #[arg(value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    /// What may be done in them: read, ask or full [default: ask]
    #[arg(long, env = "LONGARM_ACCESS", value_name = "LEVEL")]
    access: Option<Access>,
    #[command(flatten)]
    daemon: DaemonFlags,
    #[command(flatten)]
    serve: Serve,
}

impl Up {
    pub async fn run(self) -> anyhow::Result<()> {
        let (stop, home, options) = (signals::stop_requested()?, crate::home()?, self.daemon.options());
        // Whatever can refuse comes before anything is changed: a running daemon follows the config at once.
        let allow_folders = |config: &mut Config| {
            self.folders.iter().try_for_each(|folder| config.allow(&home, folder, self.access).map(drop))
        };
        allow_folders(&mut Config::load(&home)?)?;
        let ports = self.serve.listen().await?;
        let address = over_loopback(ports.mcp.local_addr()?)?;
        ensure!(
            status::link(&home)?.is_none(),
            "a daemon already runs for {}; stop it first, or change its folders with `longarm device allow`",
            home.path().display()
        );
        let known = Identity::load(&home)?;
        if !self.serve.database.is_set_up() {
            check_replaceable(known.as_ref())?;
        }
        let database = self.serve.database.serve().await?;
        let paired = still_paired(&database.pool, known).await?;
        let (gateway, listener) = self.serve.start(ports, &database).await?;

        let (owner, identity) = pair(&gateway.db, address, paired).await?;
        identity.save(&home)?;
        Config::edit(&home, allow_folders)?;

        // The daemon stops first, so that the gateway can still record what became of its tasks.
        let daemon_stopped = CancellationToken::new();
        let serving = async {
            let _stops_daemon = stop.drop_guard_ref();
            gateway.serve(listener, daemon_stopped.clone()).await
        };
        let running = async {
            let daemon =
                tokio::spawn(longarm_device::run(home.clone(), identity, options.clone(), stop.clone()));
            let _ = stop.run_until_cancelled(connected(&home)).await;
            let greeted = greet(&gateway, &owner, &home, &options).await;
            // Removing this computer in the console leaves the gateway serving the others.
            if let Err(error) = daemon.await? {
                tracing::error!("this computer's daemon stopped: {error:#}");
                stop.cancelled().await;
            }
            daemon_stopped.cancel();
            greeted
        };
        let (served, ran) = tokio::join!(serving, running);
        database.close().await;
        served.and(ran)
    }
}

/// Where this computer's daemon reaches a gateway that listens on `listen`.
fn over_loopback(listen: SocketAddr) -> anyhow::Result<Url> {
    let address = from_this_computer(listen);
    ensure!(
        address.ip().is_loopback(),
        "`longarm up` reaches its gateway over loopback; --listen on 127.0.0.1, or on 0.0.0.0 for every address"
    );
    Ok(Url::parse(&format!("http://{address}"))?)
}

/// This computer's pairing, if it is with the gateway of this database.
async fn still_paired(db: &PgPool, known: Option<Identity>) -> anyhow::Result<Option<Paired>> {
    match known {
        Some(known) if pairing::authenticate(db, &known.paired.credential).await?.is_some() => {
            Ok(Some(known.paired))
        }
        other => check_replaceable(other.as_ref()).map(|()| None),
    }
}

/// A pairing with a gateway elsewhere is only its owner's to end.
fn check_replaceable(known: Option<&Identity>) -> anyhow::Result<()> {
    match known.filter(|known| known.gateway.scheme() == "https") {
        Some(known) => bail!(
            "this computer is paired with {}; run `longarm device unpair`, or set another LONGARM_HOME",
            known.gateway
        ),
        None => Ok(()),
    }
}

/// The owner's account and this computer's pairing, made if they are missing.
async fn pair(db: &PgPool, gateway: Url, paired: Option<Paired>) -> anyhow::Result<(Account, Identity)> {
    let owner = match accounts::named(db, OWNER).await {
        Err(error) if error.code == Code::NotFound => accounts::add(db, OWNER, None).await?,
        found => found?,
    };
    let paired = match paired {
        Some(paired) => paired,
        None => pairing::register(db, owner.id, &device::host_name()).await?,
    };
    Ok((owner, Identity { gateway, paired }))
}

/// Waits a little for the link, so that a first call finds this computer online.
async fn connected(home: &Home) {
    for _ in 0..1000 {
        tokio::time::sleep(Duration::from_millis(10)).await;
        if status::link(home).is_ok_and(|state| state.as_deref() == Some(status::CONNECTED)) {
            return;
        }
    }
}

async fn greet(
    gateway: &Gateway,
    owner: &Account,
    home: &Home,
    options: &longarm_device::Options,
) -> anyhow::Result<()> {
    let mut text = format!("Longarm is up.\n\n  MCP URL   {}/mcp\n", gateway.public_url);
    if !owner.has_password {
        let link = codes::password_link(&gateway.db, &gateway.public_url, owner.id).await?;
        text += &format!(
            "  Password  {link}\n            (a one-use link that sets the password of the account `{OWNER}`)\n"
        );
    }
    text += &device::describe(&longarm_device::inventory(home, options).await);
    say!("{text}\nNext: add the MCP URL to your AI host and sign in as `{OWNER}`.");
    say!("For a script or an MCP gateway, make a token: longarm token create --account {OWNER}");
    Ok(())
}
