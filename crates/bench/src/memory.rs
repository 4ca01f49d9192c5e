//! What a daemon holds when idle, what a large turn adds on both ends, and how soon `up` starts.

use std::time::{Duration, Instant};

use anyhow::ensure;
use longarm_testkit::harness::{Home, Stack, free_port};

use crate::processes::megabytes;

#[derive(clap::Args)]
pub struct Memory {
    /// The size of the turn
    #[arg(long, default_value_t = 30)]
    megabytes: usize,
}

impl Memory {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut stack = Stack::start().await;
        let (gateway, daemon) = (stack.gateway.process.id(), stack.device.daemon().id());
        tokio::time::sleep(Duration::from_secs(2)).await;
        let (resident, own) = (megabytes(daemon, "VmRSS"), megabytes(daemon, "RssAnon"));
        println!(
            "An idle daemon has {resident:.1} MB resident, of which {own:.1} MB is not program code that the system can share or drop"
        );

        let peer = stack.peer().await;
        let (before, start) = ([gateway, daemon].map(|id| megabytes(id, "VmRSS")), Instant::now());
        let lines = (self.megabytes << 20) / 64;
        let task = stack.send(&peer, &format!("[[flood {}]]", lines * 64)).await;
        let stored = start.elapsed();
        let output = stack.client.finish(&task).await["output"].take();
        ensure!(
            output == (0..lines).map(|line| format!("{line:063}\n")).collect::<String>(),
            "the output is not whole"
        );
        println!(
            "A turn of {} MB was stored in {stored:.1?} and paged out whole in {:.1?}; at their peaks the gateway had grown by {:.1} MB and the daemon by {:.1} MB",
            self.megabytes,
            start.elapsed() - stored,
            megabytes(gateway, "VmHWM") - before[0],
            megabytes(daemon, "VmHWM") - before[1],
        );

        let (home, address) = (Home::default(), format!("127.0.0.1:{}", free_port()));
        for kind in ["first", "warm"] {
            let (start, mut up) =
                (Instant::now(), home.spawn(&["up", "--listen", &address, "--no-discovery"]));
            ensure!(up.prints("Next:").await, "{}", up.log());
            println!("A {kind} start of `up` took {:.2?}", start.elapsed());
            up.terminate().await;
        }
        Ok(())
    }
}
