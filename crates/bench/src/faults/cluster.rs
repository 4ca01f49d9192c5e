//! The processes under test, with a proxy on each link between them.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, ensure};
use longarm_testkit::{
    harness::{ACCOUNT, Client, Database, Device, Gateway, Nats, text, until},
    proxy::Proxy,
};
use tokio::sync::Mutex;

use crate::processes;

/// Short, so that some tasks expire while their device is away.
const QUEUE_SECONDS: &str = "8";

pub struct Cluster {
    pub gateways: Vec<Mutex<Gateway>>,
    /// One for each gateway.
    pub clients: Vec<Client>,
    pub database_link: Proxy,
    pub nats: Option<Mutex<Nats>>,
    pub computers: Vec<Computer>,
}

pub struct Computer {
    /// Held while a fault is under way on it.
    pub device: Mutex<Device>,
    pub link: Proxy,
    /// At `ask`, for agents.
    pub workspace_id: String,
    /// At `full`, for commands.
    pub trusted_workspace_id: String,
    /// Where the work notes that it started and ended.
    pub record: PathBuf,
    /// A small file system that holds the journal.
    pub disk: PathBuf,
    /// The daemon's offset from the real time.
    pub clock: PathBuf,
}

impl Cluster {
    pub async fn start(gateway_count: usize, device_count: usize) -> anyhow::Result<Self> {
        let (database, database_link) = Database::create().await.behind_proxy().await;
        let nats = if gateway_count > 1 { Some(Nats::start().await) } else { None };
        let mut flags = vec!["--queue-seconds", QUEUE_SECONDS];
        flags.extend(nats.iter().flat_map(|nats| ["--nats-url", &nats.url]));
        let mut gateways = Vec::new();
        for _ in 0..gateway_count {
            gateways.push(Gateway::on(database.clone(), &flags).await);
        }
        gateways[0].add_account(ACCOUNT).await;
        let client = gateways[0].client_with(ACCOUNT, "agents,shell,approve").await;
        let mut computers = Vec::new();
        for index in 0..device_count {
            computers.push(Computer::start(&gateways[index % gateway_count], &client, index).await?);
        }
        let clients = gateways.iter().map(|gateway| Client::new(&gateway.url, &client.token)).collect();
        Ok(Self {
            gateways: gateways.into_iter().map(Mutex::new).collect(),
            clients,
            database_link,
            nats: nats.map(Mutex::new),
            computers,
        })
    }

    /// Each device's record.
    pub fn records(&self) -> Vec<String> {
        self.computers
            .iter()
            .map(|computer| std::fs::read_to_string(&computer.record).unwrap_or_default())
            .collect()
    }

    /// Kills what we started, and names whatever outlives that.
    pub async fn stop(self) -> Vec<String> {
        for computer in &self.computers {
            computer.device.lock().await.kill().await;
            let _ = Command::new("umount").arg("--lazy").arg(&computer.disk).status();
        }
        drop(self);
        let left = || {
            // An orphan's parent is the namespace's first process. PostgreSQL, which still runs, is below this one.
            let strangers = processes::all()
                .into_iter()
                .filter(|process| process.parent == 1 && process.id != std::process::id());
            strangers.map(|process| format!("{} ({})", process.name, process.id)).collect::<Vec<_>>()
        };
        let _ = tokio::time::timeout(
            Duration::from_secs(20),
            until("nothing is left", async || left().is_empty()),
        )
        .await;
        left()
    }
}

impl Computer {
    async fn start(gateway: &Gateway, client: &Client, index: usize) -> anyhow::Result<Self> {
        let link = Proxy::to(&gateway.url).await;
        let mut device = Device::pair_through(&link.url, gateway, ACCOUNT, &format!("device {index}")).await;
        let home = device.home.path().to_owned();
        std::fs::create_dir(home.join("trusted"))?;
        device.home.run(&["device", "allow", "trusted", "--access", "full"]).await;

        let disk = device.home.state().join("device");
        let settings = read_settings(&disk)?;
        ensure!(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "size=48m", "tmpfs"])
                .arg(&disk)
                .status()?
                .success(),
            "cannot mount"
        );
        settings.iter().try_for_each(|(name, content)| std::fs::write(disk.join(name), content))?;

        let clock = home.join("clock");
        std::fs::write(&clock, "+0")?;
        let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        std::fs::metadata(&library).context("libfaketime is missing; run .ci/install")?;
        let faked = [
            ("LD_PRELOAD", library.as_str()),
            ("FAKETIME_TIMESTAMP_FILE", clock.to_str().context("a path")?),
            ("FAKETIME_CACHE_DURATION", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
            ("FAKETIME_DISABLE_SHM", "1"),
            ("NO_FAKE_STAT", "1"),
        ];
        device.home.env.extend(faked.map(|(name, value)| (name.into(), value.into())));
        device.start();
        let workspaces = client.wait_until_online(&device.id).await["workspaces"].take();
        let [workspace_id, trusted_workspace_id] =
            [0, 1].map(|index| text(&workspaces[index]["workspace_id"]));
        Ok(Self {
            device: Mutex::new(device),
            link,
            workspace_id,
            trusted_workspace_id,
            record: home.join("record"),
            disk,
            clock,
        })
    }
}

/// A device's credential and config, by file name.
pub fn read_settings(folder: &Path) -> std::io::Result<Vec<(&'static str, Vec<u8>)>> {
    ["identity.json", "config.toml"]
        .into_iter()
        .map(|name| Ok((name, std::fs::read(folder.join(name))?)))
        .collect()
}
