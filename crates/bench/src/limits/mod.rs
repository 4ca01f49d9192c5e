//! Tries every limit below it and just past it, on the default settings and under caps on memory and time.

mod attachments;
mod counts;
mod lifetimes;
mod requests;
mod results;
mod rig;
mod visitors;

use std::panic::AssertUnwindSafe;

use anyhow::{anyhow, ensure};
use clap::ValueEnum;
use futures_util::FutureExt;
use rig::Rig;

const MB: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Limits {
    /// The limits to try [default: all]
    only: Vec<Limit>,
    /// The heap and stacks that the gateway may have, and so may the daemon. The default is what deploy/kubernetes gives
    #[arg(long, default_value_t = 1024)]
    cap_megabytes: u64,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Limit {
    Body,
    DenseBody,
    CallsUnderWay,
    Message,
    FileContent,
    AttachedText,
    AttachedImage,
    TurnOutput,
    CommandOutput,
    ResultSize,
    OpenTasks,
    LiveAgents,
    CallRate,
    SignIn,
    Pairing,
    Registration,
    RetryToken,
    Queue,
    Approval,
    Tokens,
    Retention,
    Wait,
}

impl Limits {
    pub async fn run(self) -> anyhow::Result<()> {
        let limits = if self.only.is_empty() { Limit::value_variants() } else { &self.only };
        let mut missed = Vec::new();
        println!("{:<72}{:>11}{:>12}{:>12}", "Time, and peak growth in memory", "", "gateway", "daemon");
        for limit in limits {
            println!("{limit:?}");
            let mut rig = Rig::start(self.cap_megabytes << 20).await;
            // The harness panics at a malformed or oversized answer, and at a gateway that has died.
            let outcome = AssertUnwindSafe(limit.check(&mut rig)).catch_unwind().await;
            if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("a call failed"))) {
                println!("  MISSED: {:.600}\n{}", format!("{error:#}"), rig.logs());
                missed.push(limit);
            }
        }
        ensure!(missed.is_empty(), "missed: {missed:?}");
        println!("All {} held under a cap of {} MB", limits.len(), self.cap_megabytes);
        Ok(())
    }
}

impl Limit {
    async fn check(self, rig: &mut Rig) -> anyhow::Result<()> {
        match self {
            Self::Body => requests::body(rig).await,
            Self::DenseBody => requests::dense_body(rig).await,
            Self::CallsUnderWay => requests::calls_under_way(rig).await,
            Self::Message => requests::message(rig).await,
            Self::FileContent => requests::file_content(rig).await,
            Self::AttachedText => attachments::text(rig).await,
            Self::AttachedImage => attachments::image(rig).await,
            Self::TurnOutput => results::turn_output(rig).await,
            Self::CommandOutput => results::command_output(rig).await,
            Self::ResultSize => results::result_size(rig).await,
            Self::OpenTasks => counts::open_tasks(rig).await,
            Self::LiveAgents => counts::live_agents(rig).await,
            Self::CallRate => counts::call_rate(rig).await,
            Self::SignIn => visitors::sign_in(rig).await,
            Self::Pairing => visitors::pairing(rig).await,
            Self::Registration => visitors::registration(rig).await,
            Self::RetryToken => lifetimes::retry_token(rig).await,
            Self::Queue => lifetimes::queue(rig).await,
            Self::Approval => lifetimes::approval(rig).await,
            Self::Tokens => lifetimes::tokens(rig).await,
            Self::Retention => lifetimes::retention(rig).await,
            Self::Wait => lifetimes::wait(rig).await,
        }
    }
}

/// A hundredth of a limit, a tenth, and the limit itself.
fn up_to(limit: usize) -> [usize; 3] {
    [limit / 100, limit / 10, limit]
}
