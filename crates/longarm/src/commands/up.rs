//! `longarm up`: a gateway, with this computer as its device.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::bail;
use longarm_device::{Home, config::Config, identity::Identity, status};
use longarm_gateway::{
    Gateway,
    accounts::{self, Account, codes},
    devices::{self, pairing},
};
use longarm_protocol::{Access, Code};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{
    device::{self, DaemonFlags},
    ready::from_this_computer,
    serve::{self, Serve},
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
        Config::edit(&home, |config| {
            self.folders.iter().try_for_each(|folder| config.allow(&home, folder, self.access).map(drop))
        })?;
        let (gateway, listener, database) = self.serve.start().await?;
        let (owner, identity) = pair(&gateway, &home, listener.local_addr()?).await?;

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
        serve::finish(&gateway, database).await;
        served.and(ran)
    }
}

/// The owner's account and this computer's pairing, made if they are missing.
async fn pair(gateway: &Gateway, home: &Home, listen: SocketAddr) -> anyhow::Result<(Account, Identity)> {
    let db = &gateway.db;
    let owner = match accounts::named(db, OWNER).await {
        Err(error) if error.code == Code::NotFound => accounts::add(db, OWNER, None).await?,
        found => found?,
    };
    let address = from_this_computer(listen);
    if !address.ip().is_loopback() {
        bail!(
            "`longarm up` reaches its gateway over loopback; --listen on 127.0.0.1, or on 0.0.0.0 for every address"
        );
    }
    let paired = match Identity::load(home)? {
        Some(known) if devices::authenticate(db, &known.paired.credential).await?.is_some() => known.paired,
        Some(known) if known.gateway.scheme() == "https" => {
            bail!(
                "this computer is paired with {}; run `longarm device unpair`, or set another LONGARM_HOME",
                known.gateway
            )
        }
        _ => pairing::register(db, owner.id, &device::host_name()).await?,
    };
    let identity = Identity { gateway: Url::parse(&format!("http://{address}"))?, paired };
    identity.save(home)?;
    Ok((owner, identity))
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
    println!("{text}\nNext: add the MCP URL to your AI host and sign in as `{OWNER}`.");
    println!("For a script or an MCP gateway, make a token: longarm token create --account {OWNER}");
    Ok(())
}
