//! The fault run: clients work and retry while a seeded plan breaks things, and a checker then compares what they
//! were told with what the work itself recorded.

mod checker;
mod cluster;
mod history;
mod nemesis;
mod schedules;
mod worker;

use std::{cell::Cell, os::unix::process::CommandExt, process::Command, time::Instant};

use anyhow::{Context, ensure};
use cluster::Cluster;
use futures_util::future::join_all;
use history::History;
use rand::{SeedableRng, rngs::StdRng};
use schedules::Schedules;

const INSIDE: &str = "LONGARM_BENCH_ISOLATED";

#[derive(clap::Args)]
pub struct Faults {
    /// Fixes each client's work and the order of faults; timing still varies
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Half go through one gateway, and half through two
    #[arg(long, default_value_t = 2_000)]
    tasks: usize,
    #[arg(long, default_value_t = 60)]
    faults: usize,
    #[arg(long, default_value_t = 4)]
    devices: usize,
    /// For each device
    #[arg(long, default_value_t = 6)]
    clients: usize,
}

/// How far one half of the run has come. It is over when both its tasks and its faults are done.
pub struct Progress {
    pub wanted_tasks: usize,
    pub tasks: Cell<usize>,
    pub faults_done: Cell<bool>,
}

impl Progress {
    pub fn is_over(&self) -> bool {
        self.tasks.get() >= self.wanted_tasks && self.faults_done.get()
    }
}

impl Faults {
    pub async fn run(self) -> anyhow::Result<()> {
        if std::env::var_os(INSIDE).is_none() {
            return Err(isolate()).context("cannot run unshare");
        }
        let mut violations = 0;
        for gateways in [1, 2] {
            violations += self.half(gateways).await?;
        }
        println!("{} passed, {} failed", usize::from(violations == 0), usize::from(violations > 0));
        ensure!(violations == 0, "{violations} promises were broken; run it again with --seed {}", self.seed);
        Ok(())
    }

    async fn half(&self, gateways: usize) -> anyhow::Result<usize> {
        let (start, cluster, history) =
            (Instant::now(), Cluster::start(gateways, self.devices).await?, History::default());
        let progress =
            Progress { wanted_tasks: self.tasks / 2, tasks: Cell::new(0), faults_done: Cell::new(false) };
        let random =
            |stream: usize| StdRng::seed_from_u64(self.seed << 32 | (gateways << 24 | stream) as u64);
        let workers = (0..self.devices * self.clients)
            .map(|index| worker::run(&cluster, &history, &progress, index % self.devices, random(index + 1)));
        let schedules = Schedules::start(&cluster).await?;
        let (faults, _) = tokio::join!(
            nemesis::run(&cluster, &history, &progress, self.faults / 2, random(0)),
            join_all(workers)
        );
        println!("\n{gateways} gateway(s), seed {}, {:.0?}\nfaults: {faults:?}", self.seed, start.elapsed());
        let (broken, records) = (schedules.check(&cluster).await?, cluster.records());
        let orphans = cluster.stop().await;
        Ok(broken.len() + checker::check(&history, &records, &orphans))
    }
}

/// Runs this command again with its own network, mounts and processes, so that every process in sight is ours.
fn isolate() -> std::io::Error {
    let namespaces = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc"];
    // The shell stays, to reap what is killed.
    let shell = ["sh", "-c", r#"ip link set lo up && "$@"; exit $?"#, "sh"];
    match std::env::current_exe() {
        Ok(own) => Command::new("unshare")
            .args(namespaces)
            .args(shell)
            .arg(own)
            .args(std::env::args_os().skip(1))
            .env(INSIDE, "1")
            .exec(),
        Err(error) => error,
    }
}
